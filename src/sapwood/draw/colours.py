"""Colours that stay apart for colour-blind readers."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from sapwood.explain.wording import Wording, per_class

WHITE, INK, MUTED, RULE, TRACK, OTHER = "#ffffff", "#1c2430", "#5b6675", "#c3cad4", "#e6e9ee", "#8f98a5"

# Okabe and Ito's palette, and then colours from Paul Tol's "muted" one.
CLASSES = "#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #332288 #ddcc77 #882255 #117733 #999933".split()  # noqa: SIM905

# From low to high. Lightness falls all the way, so the order survives any colour vision and a grey print.
SCALE = ("#f6e39b", "#9bd3ae", "#3fa7bf", "#2467a8", "#23306f")
EVENT = "#d55e00"
NO_EVENT = "#b9c3d0"


def _channels(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])


@lru_cache(4096)
def mix(colour: str, other: str, share: float) -> str:
    """``colour`` moved that share of the way to ``other``."""
    pairs = zip(_channels(colour), _channels(other), strict=True)
    return "#" + bytes(round(start + (end - start) * share) for start, end in pairs).hex()


def tint(colour: str, share: float) -> str:
    return mix(colour, WHITE, share)


@lru_cache(4096)
def ink_on(colour: str) -> str:
    """The text colour that reads best on a fill."""
    red, green, blue = _channels(colour)
    return INK if 0.299 * red + 0.587 * green + 0.114 * blue > 135 else WHITE


def _hex(colour: Any) -> str:
    from matplotlib.colors import is_color_like, to_hex

    if not is_color_like(colour):
        raise ValueError(f"colors has {colour!r}, which is not a colour: give a name such as 'teal', or '#0072b2'")
    return to_hex(colour)


def _up_to(colour: str) -> Sequence[str]:
    """A scale from nearly white to a dark form of the colour."""
    return tint(colour, 0.93), tint(colour, 0.6), tint(colour, 0.25), colour, mix(colour, INK, 0.4)


class Palette:
    """The colours of one tree.

    Nodes are coloured by their class, or else on a ``scale`` from ``low`` to ``high``: by the event's rate or by the
    predicted number. Each class has a *shade*, which is a position in ``shades``. Beside an event, all other classes
    share a shade; without one, the rarest do if there are too few colours.

    Parameters
    ----------
    wording : Wording
    nodes : ndarray
        The nodes that the scale must cover.
    colors : dict, list or str, optional
        The user's: for some classes, for all classes in order, or a scale from low to high.
    """

    def __init__(self, wording: Wording, nodes: np.ndarray, colors: Any = None) -> None:
        self.tree = tree = wording.tree
        self.by_class = bool(wording.classes) and not wording.by_rate
        totals = np.zeros(0) if tree.counts is None else tree.counts[0]
        self.shade_of = np.zeros(len(totals), np.int64)
        self.shades: list[str] = []
        self.scale: Sequence[str] = SCALE
        self.measure = tree.value[:, 0]
        self.diverging = False  # the middle of the scale is then the root's
        listed = (
            [] if colors is None or isinstance(colors, Mapping) else [colors] if isinstance(colors, str) else colors
        )
        own = {} if len(listed) and not self.by_class else per_class(wording.labels, colors, "colors")
        own = {k: _hex(colour) for k, colour in own.items()}
        if self.by_class:
            self._colour_classes(totals, own, wording.event)
        elif wording.event is not None:
            self._colour_event(own, wording.event)
        if len(listed) and not self.by_class:
            self.scale = [_hex(colour) for colour in listed] if len(listed) > 1 else _up_to(_hex(listed[0]))
            self.shades[1:] = [_hex(listed[-1])] if self.shades else []
        self.low, self.high = float(self.measure[nodes].min()), float(self.measure[nodes].max())

    def _colour_classes(self, totals: np.ndarray, own: dict[int, str], event: int | None) -> None:
        commonest = np.argsort(-totals, kind="stable")[: len(CLASSES)].tolist()
        self.coloured = sorted({*commonest, *own})
        unused = [colour for colour in CLASSES if colour not in own.values()]
        if len(totals) == 2 and event == 0 and not own:  # the event gets the warm colour
            unused = unused[1::-1]
        self.shades = [own[k] if k in own else (unused or [OTHER]).pop(0) for k in self.coloured]
        self.shades += [OTHER] * (len(totals) > len(self.coloured))
        self.shade_of[:] = len(self.coloured)
        self.shade_of[self.coloured] = np.arange(len(self.coloured))

    def _colour_event(self, own: dict[int, str], event: int) -> None:
        colour = own.pop(event, EVENT)
        self.shades, self.shade_of[event] = [next(iter(own.values()), NO_EVENT), colour], 1
        self.diverging = bool(own)
        self.scale = (self.shades[0], TRACK, colour) if own else _up_to(colour)
        self.measure = self.tree.observed[:, event]

    def position(self, node: int) -> float:
        """A node's place on the scale, from 0 to 1. Rates go by their square roots, which keeps low ones apart."""
        power = 0.5 if self.shades else 1
        low, overall, own, high = (
            x**power for x in (self.low, self.measure.item(0), self.measure.item(node), self.high)
        )
        if self.diverging and low < overall < high:
            return float(np.interp(own, [low, overall, high], [0, 0.5, 1]))
        return (own - low) / (high - low) if high > low else 0.5

    def on_scale(self, position: float) -> str:
        step, share = divmod(min(max(position, 0), 0.9999) * (len(self.scale) - 1), 1)
        return mix(self.scale[int(step)], self.scale[int(step) + 1], round(share, 2))

    def of(self, node: int) -> str:
        if self.by_class:
            return self.shades[self.shade_of[self.tree.decision[node]]]
        return self.on_scale(self.position(node))

    def counts(self, node: int) -> list[tuple[str, float]]:
        """Each shade that a node's rows have, with its count."""
        assert self.tree.counts is not None
        counts = np.bincount(self.shade_of, self.tree.counts[node]).tolist()
        return [(shade, count) for shade, count in zip(self.shades, counts, strict=True) if count > 0]
