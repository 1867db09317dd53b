"""Painting a scene as SVG."""

from functools import cache
from html import escape

from sapwood.draw.picture import Options, compose
from sapwood.draw.scene import Box, Dots, Group, Line, Scene, Shape, Text
from sapwood.draw.typography import HELVETICA
from sapwood.tree.tree import Tree

FONTS = "Helvetica, Arial, 'Liberation Sans', 'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"


def to_svg(tree: Tree, options: Options) -> str:
    return paint(compose(tree, options))


def paint(scene: Scene) -> str:
    """A document that needs no style sheet, so it can also stand inside a page."""
    width, height = round(scene.width), round(scene.height)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{FONTS}" '
            f'xml:lang="{scene.lang}" xml:space="preserve" role="img">',
            f"<title>{_escaped(scene.title)}</title>",
            f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
            *map(_group, scene.groups),
            "</svg>\n",
        ]
    )


def _escaped(text: str) -> str:
    return escape(text, quote=False)


def _group(group: Group) -> str:
    node = "" if group.node is None else f' data-node="{group.node}"'
    tip = f"<title>{_escaped(group.tip)}</title>" if group.tip else ""
    shapes = "".join(map(_shape, group.shapes))
    return f'<g class="{group.role}"{node} transform="translate({group.x:.1f} {group.y:.1f})">{tip}{shapes}</g>'


def _shape(shape: Shape) -> str:
    if isinstance(shape, Text):
        return _text(shape)
    if isinstance(shape, Box):
        radius = f' rx="{shape.radius}"' if shape.radius else ""
        size = f'width="{shape.width:.1f}" height="{shape.height:.1f}"'
        return f'<rect x="{shape.x:.1f}" y="{shape.y:.1f}" {size}{radius} {_style(shape)}/>'
    if isinstance(shape, Dots):  # a line of no length with round ends is a dot
        dots = "".join(f'<path d="M{x:.1f} {y:.1f}h0"/>' for x, y in shape.points)
        style = f'stroke-width="{2 * shape.radius}" stroke-opacity="{shape.opacity}" stroke-linecap="round"'
        return f'<g stroke="{shape.fill}" {style}>{dots}</g>'
    course = _template(shape.steps).format(*[number for point in shape.points for number in point])
    return f'<path d="{course}" {_style(shape)}/>'


def _text(text: Text) -> str:
    x, style = text.x, ' font-weight="bold"' * text.bold
    if text.text and HELVETICA.keys() >= set(text.text):
        # With its length stated, the text fits its box even if the reader has only a wider font.
        style += f' textLength="{text.width:.1f}" lengthAdjust="spacingAndGlyphs"'
    elif text.centred:
        x, style = x + text.width / 2, style + ' text-anchor="middle"'
    place = f'x="{x:.1f}" y="{text.y:.1f}"'
    return f'<text {place} font-size="{text.size}" fill="{text.fill}"{style}>{_escaped(text.text)}</text>'


@cache
def _template(steps: str) -> str:
    return "".join(step + " ".join(["{:.1f}"] * (6 if step == "C" else 2)) for step in steps)


def _style(shape: Box | Line) -> str:
    style = f'fill="{shape.fill or "none"}"'
    if shape.stroke:
        style += f' stroke="{shape.stroke}" stroke-width="{shape.line}"' + ' stroke-dasharray="3 2"' * bool(
            shape.dashed
        )
    return style
