"""A picture as plain shapes. Lengths are CSS pixels, and y grows downwards."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

Point = tuple[float, float]
Measure = Callable[[str, float, bool], float]  # the width of one line of text, given its size and if it is bold


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str | None
    stroke: str | None = None
    radius: float = 0
    line: float = 1
    dashed: bool = False


class Line(NamedTuple):
    """Straight and curved pieces: an ``M`` or ``L`` in ``steps`` takes one point, and a ``C`` three."""

    steps: str
    points: Sequence[Point]
    fill: str | None = None
    stroke: str | None = None
    line: float = 1
    dashed: bool = False


class Dots(NamedTuple):
    points: Sequence[Point]
    radius: float
    fill: str
    opacity: float = 1


class Text(NamedTuple):
    """One line, starting at ``x`` on the baseline ``y``."""

    x: float
    y: float
    text: str
    width: float
    size: float
    fill: str
    bold: bool = False
    centred: bool = False  # if it turns out narrower than `width`, it keeps its middle


Shape = Box | Line | Dots | Text


class Group(NamedTuple):
    """Shapes that belong together, drawn from the origin ``x, y``."""

    role: str  # "edge", "answer", "node" or "caption"
    shapes: Sequence[Shape]
    x: float = 0
    y: float = 0
    node: int | None = None
    tip: str = ""  # shown on hovering


class Scene(NamedTuple):
    width: float
    height: float
    groups: Sequence[Group]  # from the back to the front
    title: str
    lang: str
