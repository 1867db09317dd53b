"""Colours that stay apart for colour-blind readers."""

from functools import lru_cache

import numpy as np

from sapwood.tree.tree import Tree

WHITE, INK, MUTED, RULE, TRACK, OTHER = "#ffffff", "#1c2430", "#5b6675", "#c3cad4", "#e6e9ee", "#8f98a5"

# Okabe and Ito's palette, and then colours from Paul Tol's "muted" one.
CLASSES = "#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #332288 #ddcc77 #882255 #117733 #999933".split()  # noqa: SIM905

# From low to high. Lightness falls all the way, so the order survives any colour vision and a grey print.
SCALE = ("#f6e39b", "#9bd3ae", "#3fa7bf", "#2467a8", "#23306f")


def _channels(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])


@lru_cache(4096)
def mix(colour: str, other: str, share: float) -> str:
    """``colour`` moved that share of the way to ``other``."""
    pairs = zip(_channels(colour), _channels(other), strict=True)
    return "#" + bytes(round(start + (end - start) * share) for start, end in pairs).hex()


def tint(colour: str, share: float) -> str:
    return mix(colour, WHITE, share)


def ink_on(colour: str) -> str:
    """The text colour that reads best on a fill."""
    red, green, blue = _channels(colour)
    return INK if 0.299 * red + 0.587 * green + 0.114 * blue > 135 else WHITE


def on_scale(position: float) -> str:
    """The colour at a position from 0 to 1."""
    step, share = divmod(min(max(position, 0), 0.9999) * (len(SCALE) - 1), 1)
    return mix(SCALE[int(step)], SCALE[int(step) + 1], round(share, 2))


class Palette:
    """The colours of one tree.

    Each class has a *shade*, which is a position in ``shades``. Where there are more classes than colours,
    the rarest share a grey one. Regression nodes are coloured by their means, from ``low`` to ``high``.
    """

    def __init__(self, tree: Tree, nodes: np.ndarray) -> None:
        self.tree = tree
        totals = np.zeros(0) if tree.counts is None else tree.counts[0]
        self.coloured = np.sort(np.argsort(-totals, kind="stable")[: len(CLASSES)])
        self.shades = [*CLASSES, OTHER][: len(totals)]
        if len(totals) == 2 and totals[0] < totals[1]:  # the rarer of two classes gets the warm colour
            self.shades.reverse()
        self.shade_of = np.full(len(totals), len(CLASSES))
        self.shade_of[self.coloured] = np.arange(len(self.coloured))
        self.low, self.high = float(tree.value[nodes, 0].min()), float(tree.value[nodes, 0].max())

    def position(self, mean: float) -> float:
        return (mean - self.low) / (self.high - self.low) if self.high > self.low else 0.5

    def of(self, node: int) -> str:
        """The colour of a node's answer."""
        if self.shades:
            return self.shades[self.shade_of[self.tree.decision[node]]]
        return on_scale(self.position(self.tree.value.item(node, 0)))

    def counts(self, node: int) -> list[tuple[str, float]]:
        """Each shade that a node's rows have, with its count."""
        assert self.tree.counts is not None
        counts = np.bincount(self.shade_of, self.tree.counts[node]).tolist()
        return [(shade, count) for shade, count in zip(self.shades, counts, strict=True) if count > 0]
