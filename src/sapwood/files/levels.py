"""Labels: one level stays one through stray spaces, letter case and full-width letters."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.data.describe import is_identifier
from sapwood.files.cells import Cells, among
from sapwood.files.notes import Note
from sapwood.tree.schema import Level

MAX_LEVELS = 1_000_000

# In a code this short, case may be the meaning (Aa and AA), unless the code is an everyday answer
# or one spelling has under this share of the other's rows, and so is a slip.
SHORT_CODE = 2
ANSWERS = ("y", "n", "no", "ok", "m", "f", "t", "ja", "si")
SLIP_SHARE = 0.1


def folded(text: str, keep_case: bool = False) -> str:
    """What all the spellings of a label or a column name have in common."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    text = text.rstrip(".。") or text
    return text if keep_case else text.casefold()


def read_booleans(cells: Cells) -> pa.Array | None:
    lower = pc.utf8_lower(cells.values)
    true, known = among(lower, ["true"]), among(lower, ["true", "false"])
    return pa.array(true, mask=~known) if known.any() and (known | cells.gap_words).all() else None


def read_levels(cells: Cells, case: str | None, notes: list[Note]) -> pa.Array:
    """The level for each distinct cell: the commonest spelling of it."""
    if len(cells.values) > 1000 and is_identifier(len(cells.values), int(cells.counts.sum())):
        return cells.values
    if len(cells.values) > MAX_LEVELS:
        raise ValueError(f"column {cells.name!r} has {len(cells.values):,} levels, and the limit is {MAX_LEVELS:,}")
    levels = [unicodedata.normalize("NFC", value) for value in cells.values.to_pylist()]
    spellings = defaultdict(list)
    for k, level in enumerate(levels):
        spellings[folded(level, case == "keep")].append(k)
    merged = []
    for key, group in spellings.items():
        usual, *others = sorted(group, key=lambda k: (-cells.counts[k], _oddity(levels[k])))
        for other in others:
            cased = folded(levels[other], True) != folded(levels[usual], True)
            common = cells.counts[other] > max(1, SLIP_SHARE * cells.counts[usual])
            if case is None and cased and common and len(key) <= SHORT_CODE and key not in ANSWERS:
                problem = f"may or may not be the same as {levels[usual]!r}. Pass `case='merge'` or `case='keep'`"
                cells.refuse(np.arange(len(levels)) == other, problem)
            if levels[other] != levels[usual]:
                merged.append(Note("{!r} is read as {!r}", levels[other], levels[usual]))
                levels[other] = levels[usual]
    notes += merged if len(merged) <= 3 else [merged[0], Note("{} more spellings are merged", len(merged) - 1)]
    return pa.array(levels, pa.string())


def _oddity(spelling: str) -> tuple[bool, bool]:
    return spelling != folded(spelling, keep_case=True), spelling.isupper()


def match_levels(cells: Cells, levels: Sequence[Level], keep_case: bool = False) -> pd.Categorical:
    """The column in a model's own levels. A cell that is none of them stays as it is."""
    exact = {str(level): level for level in levels}
    written = cells.values.to_pylist()
    close = defaultdict(list)
    if not exact.keys() >= set(written):
        for spelt, level in exact.items():
            close[_loose(spelt, keep_case)].append(level)

    def match(value: str) -> Level:
        if value in exact:
            return exact[value]
        candidates = close[_loose(value, keep_case)]
        return candidates[0] if len(candidates) == 1 else value

    codes, found = pd.factorize(np.array([*map(match, written), None], object))
    return pd.Categorical.from_codes(codes[cells.codes], pd.Index(found, object))


def _loose(text: str, keep_case: bool) -> str:
    """Programs that take the code 007 for a number save it as 7, or beside a gap as 7.0."""
    text = folded(text, keep_case).removesuffix(".0")
    return (text.lstrip("0") or "0") if text.isdecimal() else text
