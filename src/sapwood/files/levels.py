"""Labels: one level stays one through stray spaces, letter case and full-width letters."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.data.describe import is_identifier
from sapwood.data.order import natural_key
from sapwood.data.values import as_level
from sapwood.files.cells import MISSING_WORDS, NULL, Cells, among, as_list
from sapwood.files.names import folded
from sapwood.files.notes import Note
from sapwood.tree.schema import Column, Level

MAX_LEVELS = 1_000_000
MANY_LEVELS = 50  # a longer column of identifiers is not searched for spellings

# In a code this short, case may be the meaning (Aa and AA), unless the code is an everyday answer
# or one spelling has under this share of the other's rows, and so is a slip.
SHORT_CODE = 2
ANSWERS = ("y", "n", "no", "ok", "m", "f", "t", "ja", "si")
SLIP_SHARE = 0.1

_BOOLEANS = frozenset(["true", "false"])


def read_booleans(cells: Cells) -> pa.Array | None:
    if not all(text.lower() in _BOOLEANS or text.lower() in MISSING_WORDS for text in cells.trial):
        return None
    lower = pc.ascii_lower(cells.text)
    if not cells.known.any() or among(lower.filter(pa.array(cells.known)), _BOOLEANS).false_count:
        return None
    return pc.if_else(cells.known, pc.equal(lower, "true"), None)


def read_levels(cells: Cells, case: str | None) -> pa.Array:
    """The level for each distinct cell: the commonest spelling of it."""
    if (n := len(cells.text)) > MANY_LEVELS and is_identifier(n, len(cells.codes)):
        return pc.if_else(cells.missing, NULL, cells.text) if cells.missing.any() else cells.text
    if n > MAX_LEVELS:
        raise ValueError(f"column {cells.name!r} has {n:,} levels, and the limit is {MAX_LEVELS:,}")
    texts = [text and unicodedata.normalize("NFC", text) for text in cells.values()]
    spellings = defaultdict(list)
    for text in dict.fromkeys(filter(None, texts)):
        spellings[folded(text, case == "keep")].append(text)
    if not (merging := {key: group for key, group in spellings.items() if len(group) > 1}):
        return pa.array(texts, pa.string())
    rows: Counter[str | None] = Counter()
    for written, count in zip(texts, cells.counts.tolist(), strict=True):
        rows[written] += count
    merged: dict[str | None, str] = {}
    for key, group in merging.items():
        usual, *others = sorted(group, key=lambda text: (-rows[text], text != folded(text, True), text.isupper()))
        for other in others:
            cased = folded(other, True) != folded(usual, True)
            common = rows[other] > max(1, SLIP_SHARE * rows[usual])
            if case is None and cased and common and len(key) <= SHORT_CODE and key not in ANSWERS:
                problem = f"may or may not be the same as {usual!r}. Pass `case='merge'` or `case='keep'`"
                cells.refuse(np.array(texts, object) == other, problem)
            merged[other] = usual
    notes = [Note("{!r} is read as {!r}", *pair) for pair in merged.items()]
    cells.notes += notes if len(notes) <= 3 else [notes[0], Note("{} more spellings are merged", len(notes) - 1)]
    return pa.array([merged.get(text, text) for text in texts], pa.string())


def match_levels(cells: Cells, column: Column, case: str | None) -> pd.Categorical:
    """The cells as a model's own levels. A cell that is none of them stays as it is."""
    levels: dict[str, Level] = {str(value): column.levels[code] for value, code in column.codes.items()}
    found = [
        levels.get(written, levels.get(text, value))
        for written, text, value in zip(as_list(cells.written), as_list(cells.text), cells.values(), strict=True)
    ]
    if unseen := [k for k, level in enumerate(found) if level is not None and str(level) not in levels]:
        similar = defaultdict(list)
        for level in column.levels:
            similar[_loose(str(level), case)].append(level)
        matched = {k: same[0] for k in unseen if len(same := similar[_loose(str(found[k]), case)]) == 1}
        for k in list(matched)[:1]:
            template = "{!r} is read as {!r}; Python and the exports take it as unseen"
            cells.notes.append(Note(template, found[k], matched[k]))
        found = [matched.get(k, level) for k, level in enumerate(found)]
    codes, distinct = pd.factorize(np.array(found, object))
    return pd.Categorical.from_codes(codes[cells.codes], pd.Index(distinct, object))


def _loose(text: str, case: str | None) -> str:
    """Programs that take the code 007 for a number save it as 7, or beside a missing value as 7.0."""
    text = folded(text, case == "keep").removesuffix(".0")
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def put_in_order(name: str, values: Any, order: Sequence[str], notes: list[Note]) -> Any:
    """Labels as an ordered categorical. Without an ``order``: the one that the file declares, or the natural one."""
    if not order and pd.api.types.infer_dtype(pd.Series(values)) not in ("string", "categorical"):
        return values  # numbers, dates and times are in order already
    column = pd.Categorical(values)
    levels = [as_level(level) for level in column.categories]
    column = column.rename_categories(levels)
    if order:
        named = {folded(str(level)): level for level in levels} | {str(level): level for level in levels}
        levels = [named.get(text, named.get(folded(text), text)) for text in order]
        if len(set(levels)) < len(levels):
            raise ValueError(f"`ordered` lists a level of {name!r} twice")
        if lacking := [level for level in column.remove_unused_categories().categories if level not in levels]:
            raise ValueError(f"column {name!r} has {lacking[0]!r}, which `ordered` does not list. Give every level")
        if not all(isinstance(level, str) for level in levels):  # a listed number that no row has is still text
            levels = [level for level in levels if level in column.categories]
    else:
        if not isinstance(values, pd.Categorical):
            levels.sort(key=natural_key)
        notes.append(Note("in the order {}", " < ".join(map(str, levels[:12])) + " ..." * (len(levels) > 12)))
    return column.set_categories(levels, ordered=True)
