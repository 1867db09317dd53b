"""Edges: as wide as their rows, and striped by class."""

from math import copysign, hypot
from typing import NamedTuple

from sapwood.draw.scene import Line, Point, Shape


class Centreline(NamedTuple):
    """An edge's middle line. It runs straight, bends from ``start`` to ``end``, and runs straight on."""

    start: float  # across the direction of growth
    end: float
    leaves_at: float  # along it
    bends_at: float
    straightens_at: float
    arrives_at: float

    def side(self, offset: float) -> list[Point]:
        """The line that runs ``offset`` beside the middle."""
        across, along = (2 * (self.end - self.start), self.straightens_at - self.bends_at)  # the slope at mid-bend
        # Moving a line sideways alone would pinch the edge where it runs sideways itself.
        lift = copysign(1, across) * offset * abs(across) / (hypot(across, along) + along) / 0.75
        turn = self.bends_at + along / 2 - lift
        start, end = self.start + offset, self.end + offset
        bend = [(start, self.bends_at), (start, turn), (end, turn), (end, self.straightens_at)]
        return [(start, self.leaves_at), *bend, (end, self.arrives_at)]


def striped(centreline: Centreline, stripes: list[tuple[str, float]], sideways: bool) -> list[Shape]:
    """A band for each colour and width. ``sideways`` is for a tree that grows to the right."""
    offset = -sum(width for _, width in stripes) / 2
    shapes: list[Shape] = []
    near = centreline.side(offset)
    for colour, width in stripes:
        offset += width
        far = centreline.side(offset)
        shapes.append(Line("MLCLLLCL", _oriented(near + far[::-1], sideways), colour))
        near = far
    return shapes


def dashed(centreline: Centreline, colour: str, sideways: bool) -> list[Shape]:
    """The edge of a branch that no training row took."""
    return [Line("MLCL", _oriented(centreline.side(0), sideways), stroke=colour, dashed=True)]


def _oriented(points: list[Point], sideways: bool) -> list[Point]:
    return [(along, across) for across, along in points] if sideways else points
