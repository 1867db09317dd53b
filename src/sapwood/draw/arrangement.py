"""Where each card, answer and edge stands.

Positions are worked out *along* the direction in which the tree grows and *across* it, so one piece of code
serves both directions. Each level is three bands: the bends of its edges, their answers, and its cards.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from sapwood.draw.cards import NOTHING, Card
from sapwood.draw.edges import Centreline
from sapwood.draw.layout import tidy
from sapwood.draw.scene import Point

SPACING = 14  # between neighbours
STUB = 9  # of edge between an answer and its card
SHORTEST_BEND, LONGEST_BEND = 30, 130
BEND_SLOPE = 0.16  # the further an edge goes across, the more room it gets to bend
WIDEST_EDGE, THINNEST_EDGE = 38, 1.3
MOST_SPREAD = 60  # the most that is added between neighbours or levels to fill a page
TUCK = 1  # an edge's ends lie under the cards


@dataclass
class Item:
    """A card with the answer that leads to it."""

    node: int | None  # None if it stands for several branches
    weight: float
    level: int
    card: Card
    answer: Card = NOTHING
    condition: str = ""  # the answer as a whole sentence
    children: list[int] = field(default_factory=list)


class Arrangement:
    """The places of items, listed breadth first. ``sideways`` is for a tree that grows to the right."""

    def __init__(self, items: list[Item], sideways: bool) -> None:
        self.items, self.sideways = items, sideways
        self._place(SPACING)
        self.answers_start, self.cards_start, self.cards_end = self._bands()

    def _place(self, spacing: float) -> None:
        breadths = [max(self._breadth(item.card), self._breadth(item.answer)) for item in self.items]
        self.centres = tidy([item.children for item in self.items], breadths, spacing)
        self.breadth = max(centre + own / 2 for centre, own in zip(self.centres, breadths, strict=True))

    @property
    def width(self) -> float:
        return self.cards_end[-1] if self.sideways else self.breadth

    @property
    def height(self) -> float:
        return self.breadth if self.sideways else self.cards_end[-1]

    def _breadth(self, card: Card) -> float:
        return card.height if self.sideways else card.width

    def _length(self, card: Card) -> float:
        return card.width if self.sideways else card.height

    def _bands(self) -> list[list[float]]:
        """Per level, where its bends end, where its answers end and where its cards end."""
        bend, answer, card = np.zeros((3, self.items[-1].level + 1)).tolist()
        for item, centre in zip(self.items, self.centres, strict=True):
            level = item.level
            card[level] = max(card[level], self._length(item.card))
            for child in item.children:
                wanted = min(SHORTEST_BEND + BEND_SLOPE * abs(self.centres[child] - centre), LONGEST_BEND)
                bend[level + 1] = max(bend[level + 1], wanted)
                answer[level + 1] = max(answer[level + 1], self._length(self.items[child].answer) + STUB)
        return np.cumsum(np.transpose([bend, answer, card])).reshape(-1, 3).T.tolist()

    def spread(self, width: float, height: float) -> None:
        """Loosen the arrangement toward a size that it already fits in."""
        spare = width - self.width, height - self.height
        along, across = spare if self.sideways else spare[::-1]
        self._place(SPACING + min(across / sum(not item.children for item in self.items), MOST_SPREAD))
        longer = min(along / max(self.items[-1].level, 1), MOST_SPREAD)
        for band in (self.answers_start, self.cards_start, self.cards_end):
            band[:] = [end + longer * level for level, end in enumerate(band)]

    def card_at(self, place: int) -> Point:
        item = self.items[place]
        return self._origin(item.card, self.centres[place], self.cards_start[item.level])

    def answer_at(self, place: int) -> Point:
        item = self.items[place]
        start = self.cards_start[item.level] - STUB - self._length(item.answer)
        return self._origin(item.answer, self.centres[place], start)

    def _origin(self, card: Card, centre: float, start: float) -> Point:
        return (start + card.width / 2, centre - card.height / 2) if self.sideways else (centre, start)

    def edges(self) -> Iterator[tuple[Item, Centreline, float]]:
        """Each item but the root, with the centreline and the width of the edge that leads to it."""
        for item, centre in zip(self.items, self.centres, strict=True):
            if not item.children:
                continue
            shares = [self.items[child].weight / self.items[0].weight for child in item.children]
            widths = [max(WIDEST_EDGE * share, THINNEST_EDGE) for share in shares]
            squeeze = min(1, WIDEST_EDGE / sum(widths))  # many thin edges overlap where they start
            level, taken = item.level, -sum(widths) / 2
            leaving = self.cards_start[level] + self._length(item.card) - TUCK, self.cards_end[level]
            arriving = self.answers_start[level + 1], self.cards_start[level + 1] + TUCK
            for child, width in zip(item.children, widths, strict=True):
                start = centre + (taken + width / 2) * squeeze
                yield self.items[child], Centreline(start, self.centres[child], *leaving, *arriving), width
                taken += width
