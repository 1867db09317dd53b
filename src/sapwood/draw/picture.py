"""Composing the scene: which nodes are shown, what each looks like, and the captions."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from sapwood.data.examples import Examples
from sapwood.draw.arrangement import Arrangement, Item
from sapwood.draw.captions import footnotes, heading
from sapwood.draw.cards import NOTHING, Card, Cards
from sapwood.draw.charts import Charts
from sapwood.draw.colours import OTHER, RULE, Palette, tint
from sapwood.draw.edges import Centreline, dashed, striped
from sapwood.draw.folding import fold
from sapwood.draw.scene import Box, Group, Line, Measure, Scene, Shape
from sapwood.draw.typography import estimate
from sapwood.explain import spelling
from sapwood.explain.notes import notes
from sapwood.explain.path import RowPath
from sapwood.explain.text import leaves_below
from sapwood.explain.wording import Wording
from sapwood.tree import predict
from sapwood.tree.conditions import Branch, Condition
from sapwood.tree.reach import arrivals
from sapwood.tree.tree import Tree

MARGIN = 20
NARROWEST = 330  # leaves room for the captions
WIDEST_DOWN = 1800  # unless a direction is given, a wider tree grows to the right
CAPTION_SPACING = 16
THIN_EDGE = 3  # up to here an edge is not made paler, lest it vanish
FADED = 0.7  # how far what is off a highlighted path moves to white; text moves less
SHAPES = {"slide": "16:9", "a4": "210:297"}
SMALLEST_PAGE, LARGEST_PAGE = 800, 1400  # the longer side; at 1400, small print is 7 points on a slide
LARGEST_WHOLE_PAGE = 1600  # somewhat smaller print is better than folding a few leaves away
FEWEST_LEAVES_ON_PAGE, MOST_LEAVES_ON_PAGE = 4, 32


@dataclass(frozen=True)
class Options:
    """What a picture shows. `ExplainMixin.draw` describes the fields but for the last three."""

    examples: Examples | None = None
    row: Any = None
    direction: str = "auto"
    impurity: bool = False
    max_depth: int | None = None
    max_leaves: int | None = None
    lang: str = "en"
    title: str | None = None
    class_names: Any = None
    colors: Any = None
    shape: Any = None
    numbers: np.ndarray | None = None  # for a subtree, each node's number in the whole tree
    X: np.ndarray | None = None  # encoded rows that the words must hold for, if there are no `examples`
    reveal: Collection[int] = ()  # nodes that must not be folded away

    def __post_init__(self) -> None:
        if self.direction not in ("auto", "down", "right"):
            raise ValueError(f"direction must be 'auto', 'down' or 'right', not {self.direction!r}")

    @cached_property
    def aspect(self) -> float | None:
        """The page's width over its height."""
        if self.shape is None:
            return None
        sides = SHAPES.get(self.shape.lower(), self.shape).split(":") if isinstance(self.shape, str) else self.shape
        with suppress(TypeError, ValueError, ZeroDivisionError):
            width, height = map(float, sides)
            if 0.1 <= width / height <= 10:
                return width / height
        raise ValueError(
            f"shape must be 'slide', 'a4', or a width and a height such as '4:3', neither over ten times the other; "
            f"not {self.shape!r}"
        )


def compose(tree: Tree, options: Options, measure: Measure = estimate) -> Scene:
    """The scene of a tree. On a page of a given shape it is by default folded until its print can be read."""
    if options.shape is None or options.max_leaves is not None:
        return Picture(tree, options, measure).scene()

    @cache
    def folded(max_leaves: int) -> Scene:
        return Picture(tree, replace(options, max_leaves=max_leaves), measure).scene()

    def too_large(max_leaves: int) -> bool:
        largest = LARGEST_WHOLE_PAGE if max_leaves >= tree.n_leaves else LARGEST_PAGE
        return max(folded(max_leaves).width, folded(max_leaves).height) > largest

    sizes = range(FEWEST_LEAVES_ON_PAGE, min(max(tree.n_leaves, FEWEST_LEAVES_ON_PAGE), MOST_LEAVES_ON_PAGE) + 1)
    if sizes[-1] >= tree.n_leaves and not too_large(sizes[-1]):
        return folded(sizes[-1])
    return folded(sizes[max(bisect_left(sizes, True, key=too_large) - 1, 0)])


class Picture:
    """The content of one picture, for text of the widths that ``measure`` gives."""

    def __init__(self, tree: Tree, options: Options, measure: Measure = estimate) -> None:
        self.tree, self.options = tree, options
        lang, class_names = options.lang, options.class_names
        self.row_path = None if options.row is None else RowPath(tree, options.row, lang, class_names)
        self.path = {visit.node for visit in self.row_path.visits} if self.row_path else set()
        X = self.row_path.X if self.row_path else options.examples.X if options.examples else options.X
        self.wording = Wording(tree, lang, typeset=True, X=X, class_names=class_names, numbers=options.numbers)
        revealed = predict.paths(tree, np.array(list(options.reveal)))[1].tolist() if len(options.reveal) else []
        self.opened = fold(tree, options.max_leaves, options.max_depth, self.path, set(revealed))
        self.shown = np.zeros(tree.n_nodes, bool)
        self.shown[[0] + [child for children in self.opened.values() for child in children]] = True
        self.leaves = None if self.shown.all() else leaves_below(tree)
        self.palette = Palette(self.wording, self.shown, options.colors)
        self.cards = Cards(self.wording, self.palette, measure, options.impurity)
        self.charts = {} if options.examples is None else self._charts(options.examples)
        self.items = self._items()

    def _charts(self, examples: Examples) -> dict[int, Card]:
        charts, own = Charts(self.cards, examples), self.row_path.X[0] if self.row_path else None
        return {
            node: charts.chart(node, here, own if node in self.path else None)
            for node, here in arrivals(self.tree, examples.X, self.shown)
        }

    def _items(self) -> list[Item]:
        items = [Item(0, self.tree.weight.item(0), 0, self._card(0))]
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
                    hidden.append(branch.node)
            if hidden:
                card = self.cards.rest(len(hidden), self.tree.rows[hidden].sum())
                items.append(Item(None, self.tree.weight[hidden].sum(), item.level + 1, card))
            item.children = list(range(first, len(items)))
        return items

    def _item(self, branch: Branch, level: int) -> Item:
        node, condition = branch.node, self.wording.branch(branch)
        answer = self.cards.answer(self.wording.branch(branch, named=False), node in self.path)
        return Item(node, self.tree.weight.item(node), level, self._card(node), answer, condition)

    def _card(self, node: int) -> Card:
        chart = self.charts.get(node, NOTHING)
        if not self.tree.n_children[node]:
            return self.cards.leaf(node, chart, node in self.path)
        value = self.row_path.value(self.tree.feature[node]) if self.row_path and node in self.path else None
        folded = 0 if self.leaves is None or node in self.opened else self.leaves[node]
        return self.cards.question(node, chart, value, folded)

    def scene(self) -> Scene:
        options, wording = self.options, self.wording
        title = wording.target if options.title is None else spelling.literal(options.title)
        places, aspect = self._arrangement(), options.aspect
        width = max(places.width, NARROWEST)
        if aspect is not None:
            width = max(width, places.height * aspect, SMALLEST_PAGE * min(aspect, 1))
        above, below = heading(self.cards, title, width), footnotes(self.cards, self._notes(), width)
        top, foot = (
            MARGIN + above.height + CAPTION_SPACING,
            CAPTION_SPACING * bool(below.shapes) + below.height + MARGIN,
        )
        root = self.items[0].card
        if aspect is None:
            root_left = (width - places.width) / 2 + places.centres[0] - root.width / 2
            if not places.sideways and root_left > MARGIN + above.width:
                top = max(top - root.height, MARGIN)  # the root stands beside the heading
            height = places.height
        else:
            width = max(width, (top + places.height + foot) * aspect - 2 * MARGIN)
            height = (width + 2 * MARGIN) / aspect - top - foot
            places.spread(width, height)
        x, y = MARGIN + (width - places.width) / 2, top + (height - places.height) / 2
        groups = [
            *(group._replace(x=group.x + x, y=group.y + y) for group in self._groups(places)),
            Group("caption", above.shapes, MARGIN, MARGIN),
            Group("caption", below.shapes, MARGIN, top + height + CAPTION_SPACING),
        ]
        name = title if options.title else wording.say("Decision tree for {}", wording.target)
        return Scene(width + 2 * MARGIN, top + height + foot, groups, name, options.lang)

    def _arrangement(self) -> Arrangement:
        """In the direction asked for; or in the one that fits the page best; or down unless that is very wide."""
        direction, aspect = self.options.direction, self.options.aspect
        places = Arrangement(self.items, sideways=direction == "right")
        if direction != "auto" or (aspect is None and places.width <= WIDEST_DOWN):
            return places
        sideways = Arrangement(self.items, sideways=True)
        if aspect is None:
            return sideways
        return min(places, sideways, key=lambda one: max(one.width, one.height * aspect, SMALLEST_PAGE))

    def _groups(self, places: Arrangement) -> Iterator[Group]:
        def number(item: Item) -> int | None:
            return None if item.node is None else int(self.wording.numbers[item.node])

        for item, centreline, width in places.edges():
            shapes = self._edge(item, centreline, width, places.sideways)
            yield Group("edge", self._faded_if_off_path(item, shapes), node=number(item))
        for place, item in enumerate(self.items):
            if item.answer.shapes:
                shapes = self._faded_if_off_path(item, item.answer.shapes)
                yield Group("answer", shapes, *places.answer_at(place), number(item), item.condition)
            shapes = self._faded_if_off_path(item, item.card.shapes)
            yield Group("node", shapes, *places.card_at(place), number(item), self._tip(item.node))

    def _tip(self, node: int | None) -> str:
        """A card's title in full, since the card may have cut it short."""
        if node is None:
            return ""
        feature = self.tree.feature[node]
        return self.wording.answer(node) if feature < 0 else self.wording.names[feature]

    def _edge(self, item: Item, centreline: Centreline, width: float, sideways: bool) -> list[Shape]:
        if item.weight == 0:
            return dashed(centreline, OTHER, sideways)
        if item.node is None:
            return striped(centreline, [(RULE, width)], sideways)
        if not self.palette.shades:
            return striped(centreline, [(tint(self.palette.of(item.node), 0.2), width)], sideways)
        paleness = 0.15 if item.node in self.path or width <= THIN_EDGE else 0.4
        counts = self.palette.counts(item.node)
        scale = width / sum(count for _, count in counts)
        return striped(centreline, [(tint(shade, paleness), count * scale) for shade, count in counts], sideways)

    def _faded_if_off_path(self, item: Item, shapes: list[Shape]) -> list[Shape]:
        return shapes if not self.path or item.node in self.path else [_faded(shape) for shape in shapes]

    def _notes(self) -> list[str]:
        wording, say, found = self.wording, self.wording.say, []
        if self.row_path:
            found.append(say("One row's path is highlighted. {}", self.row_path.conclusion()))
        if self.leaves is not None:
            seen, total = np.count_nonzero(self.shown & (self.tree.n_children == 0)), self.tree.n_leaves
            found.append(say("The tree is folded: it has {:,} leaves, and shows {:,}.", total, seen))
        if self.options.examples is not None:
            given = wording.rows(self.options.examples.n_rows)
            found.append(say("The charts show the {} given; counts are from training.", given))
            if wording.by_rate:
                found.append(say("In a chart, grey bars are rows, and the colour is the rate."))
        if wording.by_rate and not self.cards.answers_differ:
            found.append(say("Every leaf answers {}; what differs is the rate.", wording.answer(self.tree.n_nodes - 1)))
        inner = np.zeros(self.tree.n_nodes, bool)
        inner[list(self.opened)] = True
        return found + notes(wording, inner)


def _faded(shape: Shape) -> Shape:
    if not isinstance(shape, Box | Line):
        return shape._replace(fill=tint(shape.fill, FADED * 0.75))
    fill, stroke = (colour and tint(colour, FADED) for colour in (shape.fill, shape.stroke))
    return shape._replace(fill=fill, stroke=stroke)
