"""Choosing installed fonts for matplotlib by the characters that they must show."""

import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.ft2font import FT2Font

LATIN = ("Arial", "Liberation Sans", "DejaVu Sans")  # the last comes with matplotlib
# Tried first, because a Japanese font covers Chinese characters too but draws some differently.
CHINESE = ("Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "SimHei")
PLACEHOLDERS = "Last Resort"  # matplotlib's font of empty boxes claims to cover everything
_SIZE = 100  # pixels, at which glyphs are measured


class MissingGlyphWarning(UserWarning):
    """No installed font has some of the characters in a picture."""


class Fonts:
    """A list of font families that grows until it covers all the text that it is shown."""

    def __init__(self) -> None:
        installed = set(fontManager.get_font_names())
        self.families = [next(name for name in LATIN if name in installed)]
        self.lacking: dict[str, None] = {}
        self._advances: dict[tuple[str, bool], float] = {}

    def measure(self, text: str, size: float, bold: bool) -> float:
        for character in text:
            if (character, bold) not in self._advances:
                self._advances[character, bold] = self._advance(character, bold)
        return size * sum([self._advances[character, bold] for character in text])

    def _advance(self, character: str, bold: bool) -> float:
        """A character's width in font sizes, in the first family that has it."""
        for family in self._candidates():
            if (face := _face(family, bold)) and face.get_char_index(ord(character)):
                if family not in self.families:
                    self.families.append(family)
                return face.load_char(ord(character)).linearHoriAdvance / 65536 / _SIZE
        if unicodedata.category(character) not in ("Cf", "Cc", "Mn"):
            self.lacking[character] = None
        return 1.2

    def _candidates(self) -> Iterator[str]:
        yield from self.families
        for names in (fontManager.get_font_names, _with_new_fonts):
            installed = {name for name in names() if not name.startswith(PLACEHOLDERS)}
            yield from (name for name in (*LATIN, *CHINESE) if name in installed)
            yield from sorted(installed, key=lambda name: ("Sans" not in name, "Mono" in name, name))

    def warn_if_lacking(self) -> None:
        if self.lacking:
            shown = " ".join(list(self.lacking)[:8])
            cure = "for Chinese on Debian or Ubuntu: apt install fonts-noto-cjk; for emoji: fonts-symbola"
            message = f"no installed font has {shown}, so the picture shows boxes there. Install one ({cure})"
            warnings.warn(f"{message}, or draw to SVG, which uses the reader's fonts", MissingGlyphWarning, 4)


@cache
def _face(family: str, bold: bool) -> FT2Font | None:
    """None for a font that cannot be scaled, as those of coloured emoji."""
    wanted = FontProperties(family=[family], weight="bold" if bold else "normal")
    try:
        face = FT2Font(font_manager.findfont(wanted, fallback_to_default=False))
        face.set_size(_SIZE, 72)
    except (OSError, RuntimeError, ValueError):
        return None
    return face


@cache
def _with_new_fonts() -> list[str]:
    """All families, with those installed since matplotlib made its list: it never looks again by itself."""
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(path)
    return fontManager.get_font_names()
