"""The reference tables, and what Weka and rpart made of them.

A run has `parameters`, `predictions` and `probabilities` per test row, and a `tree` in pre-order: a leaf is
[depth, n] and a split [depth, n, column, op, value], where the test is for the first child and the op `each`
means one child per level. `fragile` lists the parts in which rounding in the peer decided a tie. rpart's runs
have a `cptable` (CP, splits, relative error, xerror, xstd), from folds that take every tenth row.
"""

import gzip
import json
from functools import cache
from pathlib import Path

import pandas as pd

DATA = Path(__file__).parent / "data"
TABLES = json.loads((DATA / "reference" / "tables.json").read_text())


def table(name, part="train"):
    """X and y of a reference table."""
    about = TABLES[name]
    texts = about["categorical"] + ([about["target"]] if about["classes"] else [])
    path = DATA / "reference" / f"{name}.{part}.csv"
    frame = pd.read_csv(path, dtype="str", keep_default_na=False, na_values=[""])
    frame = frame.astype({column: float for column in frame.columns if column not in texts})
    return frame.drop(columns=about["target"]), frame[about["target"]]


@cache
def cases(peer):
    """Table name -> {"unseen_rows": [...], "runs": {run name: run}}, for "id3", "j48", "m5p" or "rpart"."""
    return json.loads(gzip.decompress((DATA / "reference" / f"{peer}.json.gz").read_bytes()))
