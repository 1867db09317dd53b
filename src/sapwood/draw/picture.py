"""Composing the scene: which nodes are shown, what each looks like, and the captions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sapwood.data.examples import Examples
from sapwood.draw.arrangement import Arrangement, Item
from sapwood.draw.captions import footnotes, heading
from sapwood.draw.cards import NOTHING, Card, Cards
from sapwood.draw.charts import Charts
from sapwood.draw.colours import OTHER, RULE, Palette, tint
from sapwood.draw.folding import fold
from sapwood.draw.ribbons import Course, ribbon, thread
from sapwood.draw.scene import Box, Group, Line, Measure, Scene, Shape
from sapwood.explain.conditions import Branch, Condition
from sapwood.explain.notes import notes
from sapwood.explain.path import Journey
from sapwood.explain.reach import arrivals
from sapwood.explain.text import leaves_below
from sapwood.explain.wording import Wording
from sapwood.tree.tree import Tree

MARGIN = 20
NARROWEST = 330  # leaves room for the captions
WIDEST_DOWN = 1800  # unless a direction is given, a wider tree grows to the right
CAPTION_GAP = 16
THIN_RIBBON = 3  # up to here a ribbon is not made paler, lest it vanish
FADED = 0.7  # how far what is off a highlighted path moves to white; text moves less


@dataclass(frozen=True)
class Options:
    """What a picture shows. `Seeing.draw` describes the fields."""

    examples: Examples | None = None
    row: Any = None
    direction: str = "auto"
    impurity: bool = False
    max_depth: int | None = None
    max_leaves: int | None = None
    lang: str = "en"

    def __post_init__(self) -> None:
        if self.direction not in ("auto", "down", "right"):
            raise ValueError(f"direction must be 'auto', 'down' or 'right', not {self.direction!r}")


class Picture:
    """The content of one picture, for text of the widths that ``measure`` gives."""

    def __init__(self, tree: Tree, options: Options, measure: Measure) -> None:
        self.tree, self.options = tree, options
        self.journey = None if options.row is None else Journey(tree, options.row, options.lang)
        self.path = {visit.node for visit in self.journey.visits} if self.journey else set()
        self.wording = Wording(tree, options.lang, typeset=True, X=self.journey.X if self.journey else None)
        self.opened = fold(tree, options.max_leaves, options.max_depth, self.path)
        self.shown = np.zeros(tree.n_nodes, bool)
        self.shown[[0] + [child for children in self.opened.values() for child in children]] = True
        self.leaves = None if self.shown.all() else leaves_below(tree)
        self.palette = Palette(tree, self.shown)
        self.cards = Cards(self.wording, self.palette, measure, options.impurity)
        self.charts = {} if options.examples is None else self._charts(options.examples)
        self.items = self._items()

    def _charts(self, examples: Examples) -> dict[int, Card]:
        charts, own = Charts(self.cards, examples), self.journey.X[0] if self.journey else None
        return {
            node: charts.chart(node, here, own if node in self.path else None)
            for node, here in arrivals(self.tree, examples.X, self.shown)
        }

    def _items(self) -> list[Item]:
        items = [Item(0, self.tree.rows.item(0), 0, self._card(0))]
        paths: dict[int, Mapping[int, Condition]] = {0: {}}
        for item in items:  # it grows as children are found
            if item.node is None or item.node not in self.opened:
                continue
            first, hidden = len(items), []
            for branch in self.wording.branches(item.node, paths.pop(item.node)):
                if self.shown[branch.node]:
                    paths[branch.node] = branch.path
                    items.append(self._item(branch, item.level + 1))
                else:
                    hidden.append(self.tree.rows.item(branch.node))
            if hidden:
                items.append(Item(None, sum(hidden), item.level + 1, self.cards.rest(len(hidden), sum(hidden))))
            item.children = list(range(first, len(items)))
        return items

    def _item(self, branch: Branch, level: int) -> Item:
        node, condition = branch.node, self.wording.branch(branch)
        answer = self.cards.answer(self.wording.branch(branch, named=False), node in self.path)
        return Item(node, self.tree.rows.item(node), level, self._card(node), answer, condition)

    def _card(self, node: int) -> Card:
        chart = self.charts.get(node, NOTHING)
        if not self.tree.n_children[node]:
            return self.cards.leaf(node, chart, node in self.path)
        value = self.journey.value(self.tree.feature[node]) if self.journey and node in self.path else None
        folded = 0 if self.leaves is None or node in self.opened else self.leaves[node]
        return self.cards.question(node, chart, value, folded)

    def scene(self) -> Scene:
        places = Arrangement(self.items, sideways=self.options.direction == "right")
        if self.options.direction == "auto" and places.width > WIDEST_DOWN:
            places = Arrangement(self.items, sideways=True)
        inside, root = max(places.width, NARROWEST), self.items[0].card
        above, below = heading(self.cards, inside), footnotes(self.cards, self._notes(), inside)
        left, top = MARGIN + (inside - places.width) / 2, MARGIN + above.height + CAPTION_GAP
        if not places.sideways and left + places.centres[0] - root.width / 2 > 2 * MARGIN + above.width:
            top = max(top - root.height, MARGIN)  # the root stands beside the heading
        bottom = top + places.height + CAPTION_GAP * bool(below.shapes)
        groups = [
            *(group._replace(x=group.x + left, y=group.y + top) for group in self._groups(places)),
            Group("caption", above.shapes, MARGIN, MARGIN),
            Group("caption", below.shapes, MARGIN, bottom),
        ]
        title = self.wording.say("Decision tree for {}", self.wording.target)
        return Scene(inside + 2 * MARGIN, bottom + below.height + MARGIN, groups, title, self.options.lang)

    def _groups(self, places: Arrangement) -> Iterator[Group]:
        for item, course, width in places.edges():
            shapes = self._edge(item, course, width, places.sideways)
            yield Group("edge", self._lit(item, shapes), node=item.node)
        for place, item in enumerate(self.items):
            if item.answer.shapes:
                shapes = self._lit(item, item.answer.shapes)
                yield Group("answer", shapes, *places.answer_at(place), item.node, item.condition)
            shapes = self._lit(item, item.card.shapes)
            yield Group("node", shapes, *places.card_at(place), item.node, self._tip(item.node))

    def _tip(self, node: int | None) -> str:
        """A card's title in full, since the card may have cut it short."""
        if node is None:
            return ""
        feature = self.tree.feature[node]
        return self.wording.answer(node) if feature < 0 else self.wording.names[feature]

    def _edge(self, item: Item, course: Course, width: float, sideways: bool) -> list[Shape]:
        if item.rows == 0:
            return thread(course, OTHER, sideways)
        if item.node is None:
            return ribbon(course, [(RULE, width)], sideways)
        if not self.palette.shades:
            return ribbon(course, [(tint(self.palette.of(item.node), 0.2), width)], sideways)
        paleness = 0.15 if item.node in self.path or width <= THIN_RIBBON else 0.4
        counts = self.palette.counts(item.node)
        scale = width / sum(count for _, count in counts)
        return ribbon(course, [(tint(shade, paleness), count * scale) for shade, count in counts], sideways)

    def _lit(self, item: Item, shapes: list[Shape]) -> list[Shape]:
        """The shapes, faded if a path is highlighted and the item is not on it."""
        return shapes if not self.path or item.node in self.path else [_faded(shape) for shape in shapes]

    def _notes(self) -> list[str]:
        wording, say, found = self.wording, self.wording.say, []
        if self.journey:
            found.append(say("One row's path is highlighted. {}", self.journey.conclusion()))
        if self.leaves is not None:
            seen, total = np.count_nonzero(self.shown & (self.tree.n_children == 0)), self.tree.n_leaves
            found.append(say("The tree is folded: {:,} of its {:,} leaves are shown.", seen, total))
        if self.options.examples is not None:
            given = wording.rows(self.options.examples.n_rows)
            found.append(say("The charts show the {} given; counts are from training.", given))
        inner = np.zeros(self.tree.n_nodes, bool)
        inner[list(self.opened)] = True
        return found + notes(wording, inner)


def _faded(shape: Shape) -> Shape:
    if not isinstance(shape, Box | Line):
        return shape._replace(fill=tint(shape.fill, FADED * 0.75))
    fill, stroke = (colour and tint(colour, FADED) for colour in (shape.fill, shape.stroke))
    return shape._replace(fill=fill, stroke=stroke)
