"""Matching the names that users type to columns and labels."""

import re
import unicodedata
from collections.abc import Iterable

from sapwood.data.encode import suggestion


def folded(text: str, keep_case: bool = False) -> str:
    """What all the spellings of a label or a column name have in common."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    text = text.rstrip(".。") or text
    return text if keep_case else text.casefold()


def folded_name(name: str) -> str:
    """A column's name without its letter case and its marks between words."""
    return re.sub(r"(?<=\w)[-_. ]+(?=\w)", "", folded(name))


def split_list(text: str) -> list[str]:
    return [item.strip() for item in re.split("[,，、]", text)] if text else []


def find_column(name: str, names: list[str], owner: str, by_position: bool = False) -> str:
    """The column that a name stands for. With ``by_position``, 1 is the first and -1 the last, unless so named."""
    if name in names:
        return name
    wanted = folded_name(name)
    if len(same := [other for other in names if folded_name(other) == wanted]) == 1:
        return same[0]
    if by_position and re.fullmatch(r"-?\d+", name):
        if not 1 <= abs(position := int(name)) <= len(names):
            raise ValueError(f"{owner} has no column {name}: its columns are numbered from 1 to {len(names)}")
        return names[position - (position > 0)]
    listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    raise ValueError(f"{owner} has no column {name!r}{suggestion(name, names) or f'. It has {listed}'}")


def find_columns(entries: Iterable[str], names: list[str], owner: str) -> list[str]:
    """The columns that a user's option lists, by name or position. One entry may hold several, with commas between."""
    wanted = (name for entry in entries for name in ([entry] if entry in names else split_list(entry)))
    return [find_column(name, names, owner, by_position=True) for name in wanted]
