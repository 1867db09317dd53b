"""The fixed words. They are written in English where they are used, and looked up for other languages."""

from collections.abc import Iterable
from functools import cache
from itertools import count
from string import Formatter

from sapwood.explain.chinese import CHINESE

FULL_WIDTH_MARKS = "，。、：；？！（）“”…"

# Columns of result tables, as a textbook heads them.
COLUMN_TITLES = {
    "score": "score",
    "gain": "gain",
    "split_information": "split information",
    "gain_ratio": "gain ratio",
    "gini": "Gini",
    "gini_two_way": "Gini, two-way",
    "gain_grouped": "gain, as grouped",
    "split_information_grouped": "split information, as grouped",
    "gain_ratio_grouped": "gain ratio, as grouped",
    "gini_grouped": "Gini, as grouped",
    "error_reduction": "error reduction",
    "error_reduction_two_way": "error reduction, two-way",
    "error_reduction_grouped": "error reduction, as grouped",
    "statistic": "statistic",
    "df": "df",
    "df_within": "df within",
    "adjusted_p": "adjusted p",
}


class Say:
    """Fills in an English template. A subclass translates it first."""

    def __call__(self, template: str, *values: object) -> str:
        return template.format(*values)

    def joined(self, separator: str, texts: Iterable[str]) -> str:
        """The texts with a fixed word or a punctuation mark between them."""
        return separator.join(texts)

    def listed(self, items: Iterable[str]) -> str:
        """A list of names or values."""
        return ", ".join(items)


class SayChinese(Say):
    """Sets a space between a Chinese character and a figure or a Latin name, and none between two characters.

    Only the places where a template meets a value are touched, so a user's text stays as it is.
    """

    def __call__(self, template: str, *values: object) -> str:
        pieces = _pieces(CHINESE.get(template, template))
        return _spaced([piece.format(*values) if is_field else piece for piece, is_field in pieces])

    def joined(self, separator: str, texts: Iterable[str]) -> str:
        separator = CHINESE.get(separator, separator)
        return _spaced([piece for text in texts for piece in (separator, text)][1:])

    def listed(self, items: Iterable[str]) -> str:
        return "、".join(items)


@cache
def _pieces(template: str) -> list[tuple[str, bool]]:
    """A template's fixed texts, and its fields with their numbers written out."""
    pieces: list[tuple[str, bool]] = []
    numbers = count()
    for text, field, spec, conversion in Formatter().parse(template):
        if pieces and not pieces[-1][1]:  # an escaped brace ends a text
            text = pieces.pop()[0] + text
        pieces.append((text, False))
        if field is not None:
            pieces.append((f"{{{field or next(numbers)}{'!' + conversion if conversion else ''}:{spec}}}", True))
    return pieces


def _spaced(pieces: list[str]) -> str:
    """The pieces joined, with a space where `_needs_space` says so."""
    text = ""
    for piece in filter(None, pieces):
        before, after = text.rstrip(" "), piece.lstrip(" ")
        if before and after:
            had_space = len(before) + len(after) < len(text) + len(piece)
            text = f"{before} {after}" if _needs_space(before[-1], after[0], had_space) else before + after
        else:
            text += piece
    return text


@cache
def _needs_space(left: str, right: str, had_space: bool) -> bool:
    if left in FULL_WIDTH_MARKS + "{" or right in FULL_WIDTH_MARKS + "}":
        return False
    n_chinese = sum("\u3400" <= character <= "\u9fff" for character in (left, right))
    return n_chinese == 1 or (n_chinese == 0 and had_space)


LANGUAGES = {"en": Say(), "zh": SayChinese()}


def speaker(lang: str) -> Say:
    if lang not in LANGUAGES:
        raise ValueError(f"lang must be {' or '.join(map(repr, LANGUAGES))}, not {lang!r}")
    return LANGUAGES[lang]


def heading(column: str, lang: str) -> str:
    """A result table's column for a reader: in English, the name that programs know it by."""
    return column if lang == "en" else CHINESE.get(COLUMN_TITLES.get(column, column), column)
