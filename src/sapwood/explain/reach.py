"""Moved to `sapwood.tree.reach`."""

from sapwood.tree.reach import Arrivals, arrivals

__all__ = ["Arrivals", "arrivals"]
