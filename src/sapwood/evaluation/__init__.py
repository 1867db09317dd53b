"""Judging fitted trees: scores, comparisons, validation and stability."""
