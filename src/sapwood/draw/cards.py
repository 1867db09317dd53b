"""The box of one node, and the label of one branch."""

from typing import NamedTuple

from sapwood.draw.colours import INK, MUTED, RULE, TRACK, WHITE, Palette, ink_on, mix, tint
from sapwood.draw.lettering import Pen
from sapwood.draw.scene import Box, Dots, Line, Measure, Shape
from sapwood.explain import spelling
from sapwood.explain.wording import Wording

PADDING = 9
RADIUS = 6
NARROWEST = 62  # of a card's content
WIDEST_TITLE = 240
WIDEST_ANSWER = 150
WIDEST_TERM = 260
BAR = 7
COUNTS_IN_A_LINE = 4
MOST_TERMS = 9

IMPURITY_NAMES = {
    "gini": "Gini",
    "entropy": "entropy",
    "squared_error": "variance",
    "poisson": "deviance",
    "absolute_error": "mean absolute error",
}


class Card(NamedTuple):
    """Shapes about the middle of a box's top edge."""

    width: float
    height: float
    shapes: list[Shape]


NOTHING = Card(0, 0, [])


class Stack:
    """The content of a card, added from the top down and centred."""

    def __init__(self, top: float) -> None:
        self.shapes: list[Shape] = []
        self.width, self.y = 0.0, top

    def write(self, pen: Pen, lines: list[str], flush_left: bool = False) -> None:
        width = max(map(pen.width, lines))
        x, align = (-width / 2, 0.0) if flush_left else (0.0, 0.5)
        for line in lines:
            self.shapes.append(pen.write(line, x, self.y, align))
            self.y += pen.height
        self.width = max(self.width, width)

    def place(self, card: Card) -> None:
        self.shapes += [moved(shape, 0, self.y) for shape in card.shapes]
        self.width, self.y = max(self.width, card.width), self.y + card.height


def moved(shape: Shape, right: float, down: float) -> Shape:
    if isinstance(shape, Line | Dots):
        return shape._replace(points=[(x + right, y + down) for x, y in shape.points])
    return shape._replace(x=shape.x + right, y=shape.y + down)


def impurity_text(wording: Wording, node: int) -> str:
    impurity, criterion = wording.tree.impurity[node], wording.tree.criterion
    figure = f"{impurity:.3f}" if wording.classes else spelling.rounded(impurity)
    return f"{wording.say(IMPURITY_NAMES.get(criterion, criterion))} {figure}"


class Cards:
    """Makes the cards of one picture."""

    def __init__(self, wording: Wording, palette: Palette, measure: Measure, impurity: bool) -> None:
        self.wording, self.tree, self.palette, self.impurity = wording, wording.tree, palette, impurity
        self.title = Pen(measure, 13, INK, bold=True)
        self.plain = Pen(measure, 11.5)
        self.small = Pen(measure, 10.5, MUTED)

    def answer(self, text: str, on_path: bool = False) -> Card:
        """The label on a branch."""
        pen = self.plain._replace(colour=WHITE) if on_path else self.plain
        stack = Stack(2)
        stack.write(pen, pen.wrap(text, WIDEST_ANSWER, 8, is_list=True))
        width, height = stack.width + 14, stack.y + 2.5
        pill = Box(-width / 2, 0, width, height, INK if on_path else WHITE, INK if on_path else RULE, 9, 0.75)
        return Card(width, height, [pill, *stack.shapes])

    def question(self, node: int, chart: Card = NOTHING, value: str | None = None, folded: int = 0) -> Card:
        """An inner node. ``value`` is the highlighted row's, and ``folded`` counts hidden leaves."""
        say = self.wording.say
        stack = Stack(6)
        asked = say("{}?", self.wording.names[self.tree.feature[node]])
        stack.write(self.title, self.title.wrap(asked, WIDEST_TITLE))
        if value is not None:
            stack.write(self.plain, self.plain.wrap(say("this row: {}", value), WIDEST_TITLE, 2))
        stack.place(chart)
        about = self.wording.rows(self.tree.rows[node])
        stack.write(self.small, [about if self.palette.shades else f"{about} · {self._mean(node)}"])
        ending = [say("{:,} leaves folded", folded)] if folded else []
        width, height = self._finish(stack, node, ending)
        stroke, line = (mix(RULE, INK, 0.25), 1.0) if value is None else (INK, 1.75)
        behind = [Box(-width / 2 + 3, 3, width, height, TRACK, RULE, RADIUS)] if folded else []
        frame = Box(-width / 2, 0, width, height, WHITE, stroke, RADIUS, line)
        return Card(width, height, [*behind, frame, *stack.shapes])

    def leaf(self, node: int, chart: Card = NOTHING, on_path: bool = False) -> Card:
        wording, colour, empty = self.wording, self.palette.of(node), self.tree.rows[node] == 0
        band = tint(colour, 0.7) if empty else colour
        pen = self.title._replace(colour=ink_on(band))
        stack = Stack(3.5)
        title = self._mean(node) if self.tree.equations else wording.answer(node)
        stack.write(pen, pen.wrap(title, WIDEST_TITLE))
        band_height = stack.y + 3.5
        stack.y = band_height + 4
        if self.tree.equations:
            stack.write(self.plain._replace(size=11), self._equation(node), flush_left=True)
            stack.y += 2
        stack.place(chart)
        stack.write(self.small._replace(colour=INK), [wording.support(node)])
        width, height = self._finish(stack, node, [], bar=bool(self.palette.shades))
        frame = Box(-width / 2, 0, width, height, tint(colour, 0.92), None, RADIUS)
        head = frame._replace(height=band_height, fill=band)
        square_foot = Box(frame.x, band_height - RADIUS, width, RADIUS, band)
        stroke, line = (INK, 1.75) if on_path else (colour, 1.0)
        outline = frame._replace(fill=None, stroke=stroke, line=line, dashed=empty)
        return Card(width, height, [frame, head, square_foot, outline, *stack.shapes])

    def rest(self, branches: int, rows: float) -> Card:
        """What stands for the branches that a node has no room for."""
        stack = Stack(6)
        stack.write(self.plain, [self.wording.say("{:,} more branches", branches)])
        stack.write(self.small, [self.wording.rows(rows)])
        width, height = stack.width + 2 * PADDING, stack.y + 6
        frame = Box(-width / 2, 0, width, height, TRACK, MUTED, RADIUS, dashed=True)
        return Card(width, height, [frame, *stack.shapes])

    def _mean(self, node: int) -> str:
        return self.wording.average(self.tree.value.item(node, 0))

    def _equation(self, node: int) -> list[str]:
        intercept, *terms = self.wording.equation(node)
        if len(terms) > MOST_TERMS:
            terms[MOST_TERMS - 1 :] = [self.wording.say("+ {} more terms", len(terms) - MOST_TERMS + 1)]
        first = f"{self.plain.wrap(self.wording.target, WIDEST_ANSWER, 1)[0]} = {intercept}"
        return [line for term in (first, *terms) for line in self.plain.wrap(term, WIDEST_TERM, 2)]

    def _finish(self, stack: Stack, node: int, ending: list[str], bar: bool = True) -> tuple[float, float]:
        """Add the impurity, the bar, the counts and any last lines. The size of the card."""
        has_rows = self.tree.rows[node] > 0
        if self.impurity and has_rows:
            stack.write(self.small, [impurity_text(self.wording, node)])
        bar_top = stack.y + 3
        counts = self.palette.counts(node) if self.palette.shades else []
        stack.y += (BAR + 6) * (bar and has_rows)
        for first in range(0, len(counts), COUNTS_IN_A_LINE):
            self._counts(stack, counts[first : first + COUNTS_IN_A_LINE])
        if ending:
            stack.write(self.small._replace(colour=INK), ending)
        width = max(stack.width, NARROWEST)
        if counts:
            stack.shapes += class_bar(counts, -width / 2, bar_top, width, BAR)
        elif bar and has_rows:
            stack.shapes += self._gauge(node, bar_top, width)
        return width + 2 * PADDING, stack.y + 5

    def _counts(self, stack: Stack, counts: list[tuple[str, float]]) -> None:
        texts = [spelling.count(count) for _, count in counts]
        width = sum(map(self.small.width, texts)) + 16 * len(texts) - 7
        x = -width / 2
        for (shade, _), text in zip(counts, texts, strict=True):
            written = self.small.write(text, x + 9, stack.y)
            stack.shapes += [Box(x, stack.y + 3.5, 6.5, 6.5, shade, None, 1.5), written]
            x += written.width + 16
        stack.width, stack.y = max(stack.width, width), stack.y + self.small.height

    def _gauge(self, node: int, top: float, width: float) -> list[Shape]:
        """Where a node's mean lies on the legend's scale."""
        x = (self.palette.position(self.tree.value[node, 0]) - 0.5) * (width - 9)
        marker = Box(x - 4.5, top + BAR / 2 - 4.5, 9, 9, self.palette.of(node), MUTED, 4.5, 0.5)
        return [Box(-width / 2, top + 2, width, BAR - 4, TRACK, None, 1.5), marker]


def class_bar(counts: list[tuple[str, float]], x: float, y: float, width: float, height: float) -> list[Shape]:
    scale = width / sum(count for _, count in counts)
    boxes: list[Shape] = []
    for shade, count in counts:
        boxes.append(Box(x, y, count * scale, height, shade))
        x += count * scale
    return boxes
