"""What stands above and below the tree: the title, the legend and the notes."""

from sapwood.draw.cards import WIDEST_ANSWER, Card, Cards
from sapwood.draw.scene import Box, Shape, Text
from sapwood.explain import spelling

SCALE_STEPS = 30
SCALE_STEP = 4
SPACE = 14
LONGEST_LINE = 900


def heading(cards: Cards, title: str, width: float) -> Card:
    """The title, the size of the tree and the legend, from the top left corner."""
    wording = cards.wording
    style = cards.title._replace(size=round(min(max(width / 50, 16), 26)))
    lines = style.wrap(title, width, 3) if title else []
    shapes: list[Shape] = [style.write(line, 0, k * style.height) for k, line in enumerate(lines)]
    y = len(lines) * style.height
    shapes.append(cards.small.write(cards.small.wrap(f"{wording.size(0)} · {wording.leaves()}", width, 1)[0], 0, y))
    y += cards.small.height + 6
    legend = _swatches(cards, y, width) if cards.palette.by_class else _scale(cards, y)
    shapes += legend.shapes
    right = max(shape.x + shape.width for shape in shapes if isinstance(shape, Text))
    return Card(right, legend.height, shapes)


def _swatches(cards: Cards, y: float, width: float) -> Card:
    wording, palette, style = cards.wording, cards.palette, cards.plain
    names = [wording.classes[k] for k in palette.coloured]
    n_rarer = len(wording.classes) - len(names)
    names.append(wording.say("1 rarer class") if n_rarer == 1 else wording.say("{:,} rarer classes", n_rarer))
    shapes: list[Shape] = []
    x = 0.0
    for shade, name in zip(palette.shades, names, strict=False):
        line = style.wrap(name.replace("\n", " "), 220, 1)[0]
        if x and x + SPACE + style.width(line) > min(width, LONGEST_LINE):
            x, y = 0.0, y + style.height + 2
        shapes += [Box(x, y + 2.5, 10, 10, shade, None, 2), style.write(line, x + SPACE, y)]
        x += style.width(line) + 2 * SPACE
    return Card(width, y + style.height, shapes)


def _scale(cards: Cards, y: float) -> Card:
    style, palette = cards.small, cards.palette
    if palette.low == palette.high:
        return Card(0, y, [])
    wording = cards.wording
    if wording.event is None:
        ends = wording.amount(palette.low), wording.amount(palette.high)
    else:
        ends = spelling.rate(palette.low), wording.rate_of(wording.event, palette.high)
    low = style.write(ends[0], 0, y)
    x = low.width + 6
    steps = [
        Box(x + k * SCALE_STEP, y + 2.5, SCALE_STEP + 0.5, 9, palette.on_scale(k / (SCALE_STEPS - 1)))
        for k in range(SCALE_STEPS)
    ]
    high = style.write(style.wrap(ends[1], WIDEST_ANSWER, 1)[0], x + SCALE_STEPS * SCALE_STEP + 6, y)
    return Card(high.x + high.width, y + style.height, [low, *steps, high])


def footnotes(cards: Cards, notes: list[str], width: float) -> Card:
    style = cards.small._replace(size=10)
    lines = [line for note in notes for line in style.wrap(note, min(width, LONGEST_LINE))]
    shapes: list[Shape] = [style.write(line, 0, k * style.height) for k, line in enumerate(lines)]
    return Card(width, len(lines) * style.height, shapes)
