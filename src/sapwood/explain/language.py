"""The fixed words. They are written in English where they are used, and looked up for other languages."""

import re
from collections.abc import Iterable
from functools import cache

from sapwood.explain.chinese import CHINESE

# Columns of result tables, as a textbook heads them.
COLUMN_TITLES = {
    "score": "score",
    "gain": "gain",
    "split_information": "split information",
    "gain_ratio": "gain ratio",
    "gini": "Gini",
    "gini_two_way": "Gini, two-way",
    "gain_per_level": "gain, a branch per level",
    "gain_ratio_per_level": "gain ratio, a branch per level",
    "gini_per_level": "Gini, a branch per level",
    "error_reduction": "error reduction",
    "error_reduction_two_way": "error reduction, two-way",
    "error_reduction_per_level": "error reduction, a branch per level",
    "statistic": "statistic",
    "df": "df",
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


_HAN, _MARKS = "\u3400-\u9fff", "，。、：；？（）“”…"
_SEAM = "\uffff"  # stands where a template meets a value; Unicode reserves it for such use
_FIELD = re.compile(r"\{\{|\}\}|( ?)(\{[^{}]*\})( ?)")
_CLOSED_SEAM = re.compile(f"(?<=[{_HAN}])[ {_SEAM}]+(?=[{_HAN}])|(?<=[{_MARKS}])[ {_SEAM}]+|[ {_SEAM}]+(?=[{_MARKS}])")
_OPEN_SEAM = re.compile(f"(?<=[{_HAN}]){_SEAM}+(?=[^{_SEAM} }}])|(?<=[^{_SEAM} {{]){_SEAM}+(?=[{_HAN}])")


class SayChinese(Say):
    """Sets a space between a Chinese character and a figure or a Latin name, and none between two characters.

    Only the places where a template meets a value are touched, so a user's text stays as it is.
    """

    def __call__(self, template: str, *values: object) -> str:
        return _spaced(_with_seams(CHINESE.get(template, template)).format(*values))

    def joined(self, separator: str, texts: Iterable[str]) -> str:
        return _spaced((CHINESE.get(separator, separator) + _SEAM).join(texts))

    def listed(self, items: Iterable[str]) -> str:
        return "、".join(items)


@cache
def _with_seams(template: str) -> str:
    return _FIELD.sub(lambda found: f"{found[1]}{_SEAM}{found[2]}{_SEAM}{found[3]}" if found[2] else found[0], template)


def _spaced(text: str) -> str:
    text = _CLOSED_SEAM.sub(lambda found: "" if _SEAM in found[0] else found[0], text)
    return _OPEN_SEAM.sub(" ", text).replace(_SEAM, "")


LANGUAGES = {"en": Say(), "zh": SayChinese()}


def speaker(lang: str) -> Say:
    if lang not in LANGUAGES:
        raise ValueError(f"lang must be {' or '.join(map(repr, LANGUAGES))}, not {lang!r}")
    return LANGUAGES[lang]


def heading(column: str, lang: str) -> str:
    """A result table's column for a reader: in English, the name that programs know it by."""
    return column if lang == "en" else CHINESE.get(COLUMN_TITLES.get(column, column), column)
