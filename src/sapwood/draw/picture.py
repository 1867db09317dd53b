"""Composing the scene: which nodes are shown, what each looks like and where it stands."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sapwood.data.examples import Examples
from sapwood.draw.captions import footnotes, heading
from sapwood.draw.cards import NOTHING, Card, Cards
from sapwood.draw.charts import Charts
from sapwood.draw.colours import OTHER, RULE, Palette, tint
from sapwood.draw.folding import fold
from sapwood.draw.layout import tidy
from sapwood.draw.ribbons import Course, ribbon, thread
from sapwood.draw.scene import Box, Group, Line, Measure, Scene, Shape
from sapwood.explain.conditions import Branch
from sapwood.explain.notes import notes
from sapwood.explain.path import Journey
from sapwood.explain.reach import arrivals
from sapwood.explain.text import leaves_below
from sapwood.explain.wording import Wording
from sapwood.tree.tree import Tree

MARGIN = 20
NARROWEST = 330  # leaves room for the captions
WIDEST_DOWN = 1700  # unless a direction is given, a wider tree grows to the right
WIDEST_RIBBON, THINNEST_RIBBON = 38, 1.3
SHORTEST_BEND, LONGEST_BEND = 30, 130
STUB = 7  # of ribbon between an answer and its card
FADED = 0.7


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


@dataclass
class Item:
    """A card with the answer that leads to it."""

    node: int | None  # None if it stands for several branches
    rows: float
    level: int
    card: Card
    answer: Card = NOTHING
    tip: str = ""
    children: list[int] = field(default_factory=list)


class Picture:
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
        tree = self.tree
        items = [Item(0, tree.rows.item(0), 0, self._card(0))]
        into: dict[int, Branch] = {}
        for item in items:  # it grows as children are found
            if item.node is None or item.node not in self.opened:
                continue
            branches = self.wording.branches(item.node, into[item.node].path if item.node else {})
            shown = [branch for branch in branches if self.shown[branch.node]]
            into.update((branch.node, branch) for branch in shown)
            children = [self._item(branch, item.level + 1) for branch in shown]
            if len(shown) < len(branches):
                rows = sum(tree.rows.item(branch.node) for branch in branches if not self.shown[branch.node])
                children.append(
                    Item(None, rows, item.level + 1, self.cards.rest(len(branches) - len(shown), rows))
                )
            item.children = list(range(len(items), len(items) + len(children)))
            items += children
        return items

    def _item(self, branch: Branch, level: int) -> Item:
        node = branch.node
        answer = self.cards.answer(self.wording.branch(branch, named=False), node in self.path)
        return Item(
            node, self.tree.rows.item(node), level, self._card(node), answer, self.wording.branch(branch)
        )

    def _card(self, node: int) -> Card:
        chart = self.charts.get(node, NOTHING)
        if not self.tree.n_children[node]:
            return self.cards.leaf(node, chart, node in self.path)
        value = self.journey.value(self.tree.feature[node]) if self.journey and node in self.path else None
        folded = 0 if self.leaves is None or node in self.opened else self.leaves[node]
        return self.cards.question(node, chart, value, folded)

    def scene(self) -> Scene:
        sideways = self.options.direction == "right"
        across = self._across(sideways)
        if self.options.direction == "auto" and max(across) > WIDEST_DOWN:
            sideways, across = True, self._across(True)
        levels = Levels(self.items, across, sideways)
        breadth = max(
            centre + _breadth(item, sideways) / 2 for centre, item in zip(across, self.items, strict=True)
        )
        width, height = (levels.length, breadth) if sideways else (breadth, levels.length)
        inside = max(width, NARROWEST)
        above, below = heading(self.cards, inside), footnotes(self.cards, self._notes(), inside)
        left, top = MARGIN + (inside - width) / 2, MARGIN + above.height + 14
        root = self.items[0].card
        if not sideways and left + across[0] - root.width / 2 > 2 * MARGIN + above.width:
            top = max(top - root.height, MARGIN)  # the root stands beside the heading
        groups = [group._replace(x=group.x + left, y=group.y + top) for group in self._groups(across, levels)]
        bottom = top + height + 18 * bool(below.shapes)
        groups += [
            Group("caption", above.shapes, MARGIN, MARGIN),
            Group("caption", below.shapes, MARGIN, bottom),
        ]
        title = self.wording.say("Decision tree for {}", self.wording.target)
        return Scene(inside + 2 * MARGIN, bottom + below.height + MARGIN, groups, title, self.options.lang)

    def _across(self, sideways: bool) -> list[float]:
        sizes = [_breadth(item, sideways) for item in self.items]
        return tidy([item.children for item in self.items], sizes, 9 if sideways else 14)

    def _groups(self, across: list[float], levels: "Levels") -> list[Group]:
        edges, boxes = [], []
        for item, centre in zip(self.items, across, strict=True):
            start = levels.card[item.level]
            for role, card in (("answer", item.answer), ("node", item.card)):
                along = start if role == "node" else start - STUB - levels.depth(card)
                x, y = (
                    (along + card.width / 2, centre - card.height / 2) if levels.sideways else (centre, along)
                )
                if card.shapes:
                    boxes.append(Group(role, self._lit(item, card.shapes), x, y, item.node, item.tip))
            children = [self.items[child] for child in item.children]
            widths = [
                max(WIDEST_RIBBON * child.rows / self.items[0].rows, THINNEST_RIBBON) for child in children
            ]
            squeeze = (
                min(1, WIDEST_RIBBON / sum(widths)) if widths else 1
            )  # many thin ribbons overlap at their start
            taken = -sum(widths) / 2
            for place, child, width in zip(item.children, children, widths, strict=True):
                course = Course(
                    centre + (taken + width / 2) * squeeze,
                    across[place],
                    start + levels.depth(item.card) - 1,
                    levels.end[item.level],
                    levels.answer[child.level],
                    levels.card[child.level] + 1,
                )
                edges.append(
                    Group(
                        "edge",
                        self._lit(child, self._edge(child, course, width, levels.sideways)),
                        node=child.node,
                    )
                )
                taken += width
        return edges + boxes

    def _edge(self, item: Item, course: Course, width: float, sideways: bool) -> list[Shape]:
        if item.rows == 0:
            return thread(course, OTHER, sideways)
        if item.node is None:
            return ribbon(course, [(RULE, width)], sideways)
        counts = (
            self.palette.counts(item.node) if self.palette.shades else [(self.palette.of(item.node), 1.0)]
        )
        paleness = 0.15 if item.node in self.path else 0.4 if self.palette.shades and width > 3 else 0.2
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


class Levels:
    """Where each level's answers start, and its cards start and end, along the direction of growth."""

    def __init__(self, items: list[Item], across: list[float], sideways: bool) -> None:
        self.sideways = sideways
        bend, answer, card = np.zeros((3, items[-1].level + 1)).tolist()
        for item, centre in zip(items, across, strict=True):
            answer[item.level] = max(answer[item.level], self.depth(item.answer) + STUB * bool(item.level))
            card[item.level] = max(card[item.level], self.depth(item.card))
            for child in item.children:  # the further an edge goes across, the more room it needs to bend
                wanted = min(SHORTEST_BEND + 0.16 * abs(across[child] - centre), LONGEST_BEND)
                bend[item.level + 1] = max(bend[item.level + 1], wanted)
        self.answer, self.card, self.end = (
            np.cumsum(np.transpose([bend, answer, card])).reshape(-1, 3).T.tolist()
        )
        self.length = self.end[-1]

    def depth(self, card: Card) -> float:
        return card.width if self.sideways else card.height


def _breadth(item: Item, sideways: bool) -> float:
    return max(item.card.height, item.answer.height) if sideways else max(item.card.width, item.answer.width)


def _faded(shape: Shape) -> Shape:
    if isinstance(shape, Box | Line):
        return shape._replace(
            fill=shape.fill and tint(shape.fill, FADED), stroke=shape.stroke and tint(shape.stroke, FADED)
        )
    return shape._replace(fill=tint(shape.fill, FADED * 0.75))
