"""The fixed words. They are written in English where they are used, and looked up for other languages."""

from collections.abc import Callable

from sapwood.explain.chinese import CHINESE

Say = Callable[..., str]

TRANSLATIONS: dict[str, dict[str, str]] = {"en": {}, "zh": CHINESE}


def speaker(lang: str) -> Say:
    """The function that translates an English template and fills in its ``{}``."""
    if lang not in TRANSLATIONS:
        raise ValueError(f"lang must be {' or '.join(map(repr, TRANSLATIONS))}, not {lang!r}")
    translations = TRANSLATIONS[lang]
    return lambda template, *values: translations.get(template, template).format(*values)
