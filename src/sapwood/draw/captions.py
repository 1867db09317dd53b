"""What stands above and below the tree: the title, the legend and the notes."""

from sapwood.draw.cards import Card, Cards
from sapwood.draw.colours import on_scale
from sapwood.draw.scene import Box, Shape, Text

SCALE_STEPS = 30
SCALE_STEP = 4
SPACE = 14
LONGEST_LINE = 900


def heading(cards: Cards, width: float) -> Card:
    """The target, the size of the tree and the legend, from the top left corner."""
    wording, tree = cards.wording, cards.tree
    pen = cards.title._replace(size=16)
    lines = pen.wrap(wording.target, width, 2)
    shapes: list[Shape] = [pen.write(line, 0, k * pen.height) for k, line in enumerate(lines)]
    y = len(lines) * pen.height
    shapes.append(cards.small.write(f"{wording.rows(tree.rows[0])} · {wording.leaves()}", 0, y))
    y += cards.small.height + 6
    legend = _scale(cards, y) if tree.counts is None else _swatches(cards, y, width)
    shapes += legend.shapes
    right = max(shape.x + shape.width for shape in shapes if isinstance(shape, Text))
    return Card(right, legend.height, shapes)


def _swatches(cards: Cards, y: float, width: float) -> Card:
    wording, palette, pen = cards.wording, cards.palette, cards.plain
    names = [wording.classes[k] for k in palette.coloured]
    names.append(wording.say("{:,} rarer classes", len(wording.classes) - len(names)))
    shapes: list[Shape] = []
    x = 0.0
    for shade, name in zip(palette.shades, names, strict=False):
        line = pen.wrap(name.replace("\n", " "), 220, 1)[0]
        if x and x + SPACE + pen.width(line) > min(width, LONGEST_LINE):
            x, y = 0.0, y + pen.height + 2
        shapes += [Box(x, y + 2.5, 10, 10, shade, None, 2), pen.write(line, x + SPACE, y)]
        x += pen.width(line) + 2 * SPACE
    return Card(width, y + pen.height, shapes)


def _scale(cards: Cards, y: float) -> Card:
    pen, palette = cards.small, cards.palette
    if palette.low == palette.high:
        return Card(0, y, [])
    low = pen.write(cards.wording.average(palette.low), 0, y)
    x = low.width + 6
    steps = [
        Box(x + k * SCALE_STEP, y + 2.5, SCALE_STEP + 0.5, 9, on_scale(k / (SCALE_STEPS - 1)))
        for k in range(SCALE_STEPS)
    ]
    high = pen.write(cards.wording.amount(palette.high), x + SCALE_STEPS * SCALE_STEP + 6, y)
    return Card(high.x + high.width, y + pen.height, [low, *steps, high])


def footnotes(cards: Cards, notes: list[str], width: float) -> Card:
    pen = cards.small._replace(size=10)
    lines = [line for note in notes for line in pen.wrap(note, min(width, LONGEST_LINE))]
    shapes: list[Shape] = [pen.write(line, 0, k * pen.height) for k, line in enumerate(lines)]
    return Card(width, len(lines) * pen.height, shapes)
