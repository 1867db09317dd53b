"""Tidy positions for the boxes of a tree, after Reingold and Tilford (1981)."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class _Outline:
    """How far a subtree extends on each level, deepest first, about a root at ``-shift``."""

    low: list[float]
    high: list[float]
    shift: float = 0.0


def tidy(children: Sequence[Sequence[int]], sizes: Sequence[float], spacing: float) -> list[float]:
    """The centre of each box across the direction of growth, with the nearest edge of any box at 0.

    Box 0 is the root, and a child comes after its parent. Subtrees are pushed together until some level is
    ``spacing`` apart, and a parent is centred on its outer children. Joining two subtrees costs the height of the
    lower one, so the whole takes linear time.
    """
    offset = [0.0] * len(sizes)
    outlines: dict[int, _Outline] = {}
    for box in range(len(sizes) - 1, -1, -1):
        own = children[box]
        outline = outlines.pop(own[0]) if own else _Outline([], [])
        for child in own[1:]:
            outline, offset[child] = _join(outline, outlines.pop(child), spacing)
        middle = offset[own[-1]] / 2 if own else 0.0
        for child in own:
            offset[child] -= middle
        outline.shift -= middle
        outline.low.append(-sizes[box] / 2 - outline.shift)
        outline.high.append(sizes[box] / 2 - outline.shift)
        outlines[box] = outline
    offset[0] = -min(outlines[0].low) - outlines[0].shift
    for box, own in enumerate(children):
        for child in own:
            offset[child] += offset[box]
    return offset


def _join(first: _Outline, second: _Outline, spacing: float) -> tuple[_Outline, float]:
    """The outline of two side by side, and how far the second had to move."""
    shared = range(-min(len(first.low), len(second.low)), 0)
    overlap = max(first.high[level] - second.low[level] for level in shared) + first.shift - second.shift
    second.shift += overlap + spacing
    if len(first.low) >= len(second.low):
        first.high[shared.start :] = [second.high[level] + second.shift - first.shift for level in shared]
        return first, overlap + spacing
    second.low[shared.start :] = [first.low[level] + first.shift - second.shift for level in shared]
    return second, overlap + spacing
