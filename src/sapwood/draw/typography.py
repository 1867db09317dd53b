"""Measuring and wrapping text."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from sapwood.draw.colours import INK
from sapwood.draw.scene import Measure, Text

LEADING = 1.3  # the height of a line, in font sizes
MOST_CHARACTERS = 400  # more cannot be read in a picture

# Helvetica's advance widths in hundredths of the font size. Arial and Liberation Sans have the same.
_WIDTHS = {
    22: "'ijl",
    28: " !,./:;I[\\]ft|·",
    34: '"()-`r{}',
    39: "*",
    50: "^Jcksvxyz",
    56: "#$0123456789?L_abdeghnopqu≤≥–",
    59: "+<=>~×−",
    61: "FTZ",
    67: "&ABEKPSVXY",
    72: "CDHNRUw",
    78: "GOQ",
    83: "Mm",
    89: "%",
    94: "W",
    100: "@…",
}
HELVETICA = {character: width / 100 for width, characters in _WIDTHS.items() for character in characters}
BOLD = 1.07

# A line breaks by choice between the levels of a list; failing that, after a space or an underscore, or
# beside a wide character but not before its stop; and failing that, anywhere.
_BREAKS = (
    re.compile(r".+?(?:, |、|$)"),
    re.compile(r"[^ _\u2e80-\U0010ffff]*[ _]+|[^ _\u2e80-\U0010ffff]+|.[，。、：；？）]?"),
    re.compile(r"."),
)


def estimate(text: str, size: float, bold: bool) -> float:
    """The width of text in the reader's font: exact for Helvetica and Chinese, otherwise generous."""
    return size * _ems(text) * (BOLD if bold else 1)


@lru_cache(16_384)
def _ems(text: str) -> float:
    return sum([HELVETICA.get(character) or _foreign(character) for character in text])


def _foreign(character: str) -> float:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0.0
    if unicodedata.category(character) == "So":  # emoji
        return 1.3
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.88 if character.isupper() else 0.72


class TextStyle(NamedTuple):
    """A style of text."""

    measure: Measure
    size: float
    colour: str = INK
    bold: bool = False

    @property
    def height(self) -> float:
        return self.size * LEADING

    def width(self, line: str) -> float:
        return self.measure(line, self.size, self.bold)

    def write(self, line: str, x: float, top: float, align: float = 0) -> Text:
        """A line whose left end (``align`` 0), middle (0.5) or right end (1) is at ``x``."""
        width = self.width(line)
        return Text(x - align * width, top + self.size, line, width, self.size, self.colour, self.bold, align == 0.5)

    def wrap(self, text: str, width: float, most: int = 4, is_list: bool = False) -> list[str]:
        """At most so many lines of at most that width, ending in an ellipsis if some text is left out."""
        if text.isprintable() and len(text) < MOST_CHARACTERS and self.width(text) <= width:
            return [text]
        lines: list[str] = []
        for paragraph in text[:MOST_CHARACTERS].replace("\t", " ").split("\n"):
            lines.append("")
            for piece in self._pieces(paragraph, width, is_list):
                if lines[-1] and self.width((lines[-1] + piece).rstrip()) > width:
                    lines.append("")
                lines[-1] += piece
        lines = [line.rstrip() for line in lines]
        if len(lines) <= most and len(text) <= MOST_CHARACTERS:
            return lines
        *lines, last = lines[:most]
        while last and self.width(last + "…") > width:
            last = last[:-1]
        return [*lines, last + "…"]

    def _pieces(self, paragraph: str, width: float, is_list: bool) -> list[str]:
        pieces = [paragraph]
        for breaks in _BREAKS if is_list else _BREAKS[1:]:
            parted = [[piece] if self.width(piece.rstrip()) <= width else breaks.findall(piece) for piece in pieces]
            pieces = list(chain.from_iterable(parted))
        return pieces
