"""The box of one node, and the label of one branch."""

from typing import NamedTuple

from sapwood.draw.colours import INK, MUTED, RULE, TRACK, WHITE, Palette, ink_on, mix, tint
from sapwood.draw.scene import Box, Dots, Line, Measure, Shape
from sapwood.draw.typography import TextStyle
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
BORDER = mix(RULE, INK, 0.25)
TAG = 13  # the height of a node's number, which sits on the top edge of its card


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

    def write(self, style: TextStyle, lines: list[str], flush_left: bool = False) -> None:
        width = max(map(style.width, lines))
        x, align = (-width / 2, 0.0) if flush_left else (0.0, 0.5)
        for line in lines:
            self.shapes.append(style.write(line, x, self.y, align))
            self.y += style.height
        self.width = max(self.width, width)

    def place(self, card: Card) -> None:
        self.shapes += [moved(shape, 0, self.y) for shape in card.shapes]
        self.width, self.y = max(self.width, card.width), self.y + card.height


def moved(shape: Shape, right: float, down: float) -> Shape:
    if isinstance(shape, Line | Dots):
        return shape._replace(points=[(x + right, y + down) for x, y in shape.points])
    return shape._replace(x=shape.x + right, y=shape.y + down)


class Cards:
    """Makes the cards of one picture."""

    def __init__(self, wording: Wording, palette: Palette, measure: Measure, impurity: bool) -> None:
        self.wording, self.tree, self.palette, self.impurity = wording, wording.tree, palette, impurity
        self.title = TextStyle(measure, 13, INK, bold=True)
        self.plain = TextStyle(measure, 11.5)
        self.small = TextStyle(measure, 10.5, MUTED)
        self.answers_differ = len(set(self.tree.decision[self.tree.n_children == 0].tolist())) > 1

    def answer(self, text: str, on_path: bool = False) -> Card:
        """The label on a branch."""
        style = self.plain._replace(colour=WHITE) if on_path else self.plain
        stack = Stack(2)
        stack.write(style, style.wrap(text, WIDEST_ANSWER, 8, is_list=True))
        width, height = stack.width + 14, stack.y + 2.5
        pill = Box(-width / 2, 0, width, height, INK if on_path else WHITE, INK if on_path else RULE, 9, 0.75)
        return Card(width, height, [pill, *stack.shapes])

    def question(self, node: int, chart: Card = NOTHING, value: str | None = None, folded: int = 0) -> Card:
        """An inner node. ``value`` is the highlighted row's, and ``folded`` counts hidden leaves."""
        wording, say = self.wording, self.wording.say
        stack = Stack(8)
        stack.write(self.title, self.title.wrap(say("{}?", wording.names[self.tree.feature[node]]), WIDEST_TITLE))
        if value is not None:
            stack.write(self.plain, self.plain.wrap(say("this row: {}", value), WIDEST_TITLE, 2))
        stack.place(chart)
        if not self.palette.by_class:
            stack.place(self._badge(node))
        self._write_figures(stack, node, self.small, self._size(node))
        ending = [say("{:,} leaves folded", folded)] if folded else []
        if test := wording.test(node):
            ending = [say.joined(", ", test[:2]), test[2], *ending]
        width, height = self._finish(stack, node, ending)
        stroke, line = (BORDER, 1.0) if value is None else (INK, 1.75)
        behind = [Box(-width / 2 + 3, 3, width, height, TRACK, RULE, RADIUS)] if folded else []
        frame = Box(-width / 2, 0, width, height, WHITE, stroke, RADIUS, line)
        return Card(width, height, [*behind, frame, *stack.shapes, *self._number(node, width)])

    def leaf(self, node: int, chart: Card = NOTHING, on_path: bool = False) -> Card:
        colour, empty = self.palette.of(node), self.tree.rows[node] == 0
        band = tint(colour, 0.7) if empty else colour
        style = self.title._replace(colour=ink_on(band))
        stack = Stack(7)
        stack.write(style, style.wrap(self._headline(node), WIDEST_TITLE))
        band_height = stack.y + 3.5
        stack.y = band_height + 4
        if self.tree.equations:
            stack.write(self.plain._replace(size=11), self._equation(node), flush_left=True)
            stack.y += 2
        stack.place(chart)
        self._write_figures(stack, node, self.small._replace(colour=INK), self._leaf_figures(node))
        width, height = self._finish(stack, node, [])
        frame = Box(-width / 2, 0, width, height, tint(colour, 0.92), None, RADIUS)
        head = frame._replace(height=band_height, fill=band)
        square_foot = Box(frame.x, band_height - RADIUS, width, RADIUS, band)
        stroke, line = (INK, 1.75) if on_path else (mix(colour, INK, 0.2), 1.0)
        outline = frame._replace(fill=None, stroke=stroke, line=line, dashed=empty)
        return Card(width, height, [frame, head, square_foot, outline, *stack.shapes, *self._number(node, width)])

    def rest(self, branches: int, rows: float) -> Card:
        """What stands for the branches that a node has no room for."""
        stack = Stack(6)
        stack.write(self.plain, [self.wording.say("{:,} more branches", branches)])
        stack.write(self.small, [self.wording.rows(rows)])
        width, height = stack.width + 2 * PADDING, stack.y + 6
        frame = Box(-width / 2, 0, width, height, TRACK, MUTED, RADIUS, dashed=True)
        return Card(width, height, [frame, *stack.shapes])

    def _number(self, node: int, card_width: float) -> list[Shape]:
        style, number = self.small._replace(size=9), str(self.wording.numbers[node])
        width, left = max(style.width(number) + 7, TAG), RADIUS - card_width / 2
        tag = Box(left, -TAG / 2, width, TAG, WHITE, BORDER, TAG / 2, 0.75)
        return [tag, style.write(number, left + width / 2, -style.height / 2, 0.5)]

    def _observed(self, node: int) -> str:
        """The event's rate among a node's rows, or their mean."""
        wording = self.wording
        return wording.event_rate(node) if wording.by_rate else wording.average(self.tree.observed.item(node, 0))

    def _headline(self, node: int) -> str:
        if self.wording.by_rate and self.tree.rows[node] == 0:
            return self.wording.say("no rows")
        return self._observed(node) if self.wording.by_rate or self.tree.equations else self.wording.answer(node)

    def _badge(self, node: int) -> Card:
        """An inner node's rate or mean, on its colour."""
        colour = self.palette.of(node)
        style = self.plain._replace(colour=ink_on(colour))
        text = style.write(style.wrap(self._observed(node), WIDEST_TITLE, 1)[0], 0, 4.5, 0.5)
        width, height = text.width + 12, style.height + 3
        return Card(width, height + 6, [Box(-width / 2, 3, width, height, colour, None, 3), text])

    def _size(self, node: int) -> list[str]:
        """A node's rows and, unless its classes are counted, their share."""
        size = self.wording.size(node)
        if self.palette.by_class or self.tree.rows[node] == 0:
            return [size]
        return [f"{size} · {self.wording.share(node)}"]

    def _leaf_figures(self, node: int) -> list[str]:
        wording, has_rows = self.wording, self.tree.rows[node] > 0
        if not wording.classes:
            return [*self._size(node), wording.other_average(node) * bool(has_rows)]
        if not wording.by_rate:
            return [
                wording.size(node) if wording.event is not None else wording.agreement(node),
                wording.probability(node),
            ]
        answer = wording.say("answer: {}", wording.answer(node)) * self.answers_differ
        return [wording.lift(node) * bool(has_rows), *self._size(node), wording.probability(node), answer]

    def _write_figures(self, stack: Stack, node: int, style: TextStyle, texts: list[str]) -> None:
        stack.write(style, [line for text in texts if text for line in style.wrap(text, WIDEST_TITLE, 2)])
        if self.impurity and self.tree.rows[node] > 0:
            stack.write(self.small, [self.wording.impurity(node)])

    def _equation(self, node: int) -> list[str]:
        intercept, *terms = self.wording.equation(node)
        if len(terms) > MOST_TERMS:
            terms[MOST_TERMS - 1 :] = [self.wording.say("+ {} more terms", len(terms) - MOST_TERMS + 1)]
        first = f"{self.plain.wrap(self.wording.target, WIDEST_ANSWER, 1)[0]} = {intercept}"
        return [line for term in (first, *terms) for line in self.plain.wrap(term, WIDEST_TERM, 2)]

    def _finish(self, stack: Stack, node: int, ending: list[str]) -> tuple[float, float]:
        """Add the bar and the counts of the classes, and any last lines. Gives the size of the card."""
        bar_top = stack.y + 3
        counts = self.palette.counts(node) if self.palette.by_class else []
        stack.y += (BAR + 6) * bool(counts)
        for first in range(0, len(counts), COUNTS_IN_A_LINE):
            self._counts(stack, counts[first : first + COUNTS_IN_A_LINE])
        if ending:
            stack.write(self.small._replace(colour=INK), ending)
        width = max(stack.width, NARROWEST)
        if counts:
            stack.shapes += class_bar(counts, -width / 2, bar_top, width, BAR)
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


def class_bar(counts: list[tuple[str, float]], x: float, y: float, width: float, height: float) -> list[Shape]:
    scale = width / sum(count for _, count in counts)
    boxes: list[Shape] = []
    for shade, count in counts:
        boxes.append(Box(x, y, count * scale, height, shade))
        x += count * scale
    return boxes
