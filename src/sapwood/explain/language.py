"""The fixed words. They are written in English where they are used, and looked up for other languages."""

from collections.abc import Callable

from sapwood.explain.chinese import CHINESE

Say = Callable[..., str]

TRANSLATIONS: dict[str, dict[str, str]] = {"en": {}, "zh": CHINESE}

# The worksheet's figures, as a textbook heads them.
COLUMN_TITLES = {
    "score": "score",
    "gain": "gain",
    "split_information": "split information",
    "gain_ratio": "gain ratio",
    "gini": "Gini",
    "gini_two_way": "Gini, two-way",
    "error_reduction": "error reduction",
    "error_reduction_two_way": "error reduction, two-way",
}


def speaker(lang: str) -> Say:
    """The function that translates an English template and fills in its ``{}``."""
    if lang not in TRANSLATIONS:
        raise ValueError(f"lang must be {' or '.join(map(repr, TRANSLATIONS))}, not {lang!r}")
    translations = TRANSLATIONS[lang]
    return lambda template, *values: translations.get(template, template).format(*values)


def heading(column: str, lang: str) -> str:
    """A result table's column for a reader: in English, the name that programs know it by."""
    return TRANSLATIONS[lang].get(COLUMN_TITLES.get(column, column), column)
