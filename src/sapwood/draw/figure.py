"""Painting a scene with matplotlib."""

import warnings
from contextlib import nullcontext
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text as MatplotlibText

from sapwood.draw.fonts import Fonts
from sapwood.draw.picture import Options, compose
from sapwood.draw.scene import Box, Dots, Line, Scene, Text
from sapwood.tree.tree import Tree

PIXELS_PER_INCH = 96
SHARPNESS = 2  # a PNG has this many pixels for each of the scene's
MOST_PIXELS, LONGEST_SIDE = 60e6, 30_000  # of a PNG; viewers refuse much more
LONGEST_PAGE = 200  # inches: the limit of PDF readers
WIDEST_FIGURE = 24  # inches, when a figure is made for `plot`

_ENCODING: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 3}}, "pdf": {}}
_CODES = {"M": [Path.MOVETO], "L": [Path.LINETO], "C": [Path.CURVE4] * 3}


def _scale(ax: Any) -> float:
    """How many points one unit of the scene takes, at the present size and zoom of the axes."""
    return abs(ax.transData.get_matrix()[0, 0]) * 72 / ax.figure.dpi


class _ScaledText(MatplotlibText):
    """Text that grows and shrinks with the drawing, so that it fits its box in axes of any size."""

    scene_size: float
    incomplete: bool  # some glyph is lacking; `Fonts` has said so once, with the cure

    def draw(self, renderer: Any) -> None:
        if (size := self.scene_size * _scale(self.axes)) < 1:  # matplotlib has no smaller type
            return
        self.set_fontsize(size)
        with warnings.catch_warnings(action="ignore") if self.incomplete else nullcontext():
            super().draw(renderer)


class _ScaledShapes(PathCollection):
    """Shapes whose lines grow and shrink with the drawing."""

    scene_widths: np.ndarray

    def draw(self, renderer: Any) -> None:
        self.set_linewidth((self.scene_widths * _scale(self.axes)).tolist())
        super().draw(renderer)


def plot(tree: Tree, options: Options, ax: Axes | None = None) -> Axes:
    fonts = Fonts()
    scene = compose(tree, options, fonts.measure)
    fonts.warn_if_lacking()
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=_inches(scene, WIDEST_FIGURE)).add_axes((0, 0, 1, 1))
    paint(scene, fonts, ax)
    return ax


def save(tree: Tree, options: Options, stream: BinaryIO, kind: str) -> None:
    """Write a PNG or a PDF, without pyplot and whatever the user's matplotlib settings."""
    fonts = Fonts()
    scene = compose(tree, options, fonts.measure)
    fonts.warn_if_lacking()
    width, height = _inches(scene, LONGEST_PAGE)
    sharp = SHARPNESS * scene.width / width
    dpi = min(sharp, (MOST_PIXELS / width / height) ** 0.5, LONGEST_SIDE / max(width, height))
    figure = Figure((width, height))
    figure.set_layout_engine("none")
    paint(scene, fonts, figure.add_axes((0, 0, 1, 1)))
    figure.savefig(stream, format=kind, dpi=dpi, bbox_inches=figure.bbox_inches, **_ENCODING[kind])


def _inches(scene: Scene, longest: float) -> tuple[float, float]:
    per_inch = max(PIXELS_PER_INCH, max(scene.width, scene.height) / longest)
    return scene.width / per_inch, scene.height / per_inch


class _Outline(NamedTuple):
    path: Path
    fill: str
    stroke: str = "none"
    width: float = 0
    style: str = "-"


def paint(scene: Scene, fonts: Fonts, ax: Axes) -> None:
    ax.set(xlim=(0, scene.width), ylim=(scene.height, 0), aspect="equal")
    ax.set_axis_off()
    outlines = [_Outline(_box(Box(0, 0, scene.width, scene.height, None)), "white")]
    for group in scene.groups:
        origin = np.array([group.x, group.y])
        for shape in group.shapes:
            if isinstance(shape, Text):
                ax.add_artist(_text(shape, origin, fonts))
            else:
                outlines += _outlines(shape, origin)
    paths, fills, strokes, widths, styles = zip(*outlines, strict=True)
    shapes = _ScaledShapes(paths, facecolors=fills, edgecolors=strokes, linestyles=list(styles), snap=False)
    shapes.scene_widths = np.array(widths)
    ax.add_collection(shapes, autolim=False)


def _outlines(shape: Box | Line | Dots, origin: np.ndarray) -> list[_Outline]:
    if isinstance(shape, Dots):
        fill = f"{shape.fill}{round(shape.opacity * 255):02x}"
        return [_Outline(Path.circle(origin + point, shape.radius), fill) for point in shape.points]
    path = _box(shape) if isinstance(shape, Box) else _line(shape)
    moved, style = Path(path.vertices + origin, path.codes), "--" if shape.dashed else "-"
    return [_Outline(moved, shape.fill or "none", shape.stroke or "none", shape.line, style)]


def _text(text: Text, origin: np.ndarray, fonts: Fonts) -> _ScaledText:
    weight = "bold" if text.bold else "normal"
    style: dict[str, Any] = {"family": fonts.families, "weight": weight, "parse_math": False, "usetex": False}
    x, y = origin + text[:2]
    artist = _ScaledText(x, y, text.text, color=text.fill, clip_on=True, in_layout=False, **style)
    artist.scene_size, artist.incomplete = text.size, not fonts.lacking.keys().isdisjoint(text.text)
    return artist


def _line(line: Line) -> Path:
    return Path(line.points, [code for step in line.steps for code in _CODES[step]])


def _box(box: Box) -> Path:
    left, top, right, bottom = box.x, box.y, box.x + box.width, box.y + box.height
    if not box.radius:
        return Path([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], closed=True)
    r = min(box.radius, box.width / 2, box.height / 2)
    corners = [
        *((left, top + r), (left, top), (left + r, top)),
        *((right - r, top), (right, top), (right, top + r)),
        *((right, bottom - r), (right, bottom), (right - r, bottom)),
        *((left + r, bottom), (left, bottom), (left, bottom - r)),
    ]
    codes = [Path.LINETO, Path.CURVE3, Path.CURVE3] * 4
    return Path([*corners, corners[0]], [Path.MOVETO, *codes[1:], Path.CLOSEPOLY])
