"""Files in many blocks are read as one file is."""

import numpy as np
import pandas as pd
import pytest

from sapwood import read_table
from sapwood.data.partitions import Partition, merge_surveys, survey
from sapwood.files import Options

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("sapwood.files.distributed")


@pytest.mark.parametrize("most_distinct", [20, 1000])
def test_blocks_mean_what_the_whole_file_does(tmp_path, monkeypatch, most_distinct):
    monkeypatch.setattr(distributed, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(distributed, "MOST_DISTINCT", most_distinct)
    random = np.random.default_rng(0)
    table = {
        "level": ["mild"] * 50 + ["Mild"] * 150 + ["None", "?"] * 50,
        "code": ["12"] * 299 + ["007"],
        "amount": [f"{x:,.2f}" if x > 300 else "n/a" for x in random.lognormal(7, 1, 300)],
        "day": [f"{1 + i // 11:02}/02/45" for i in range(300)],
        "paid": ["true", "FALSE", ""] * 100,
        "name": [f"person {i}" for i in range(300)],
    }
    pd.DataFrame(table).to_csv(path := tmp_path / "t.csv", index=False)
    with dask.config.set(scheduler="synchronous"):
        file, cells = distributed.open_files(str(path), Options())
        frame = distributed.read_columns(file, cells).compute()
    assert cells.npartitions > 3

    def values(frame):
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    assert values(frame) == values(read_table(path))


def test_a_class_without_weight_is_still_a_class():
    def part(y, weight):
        return Partition(pd.DataFrame({"x": ["p"] * len(y)}), pd.Series(y), pd.Series(weight)).weighty()

    found = merge_surveys([survey(0, part(["a", "b"], [2, 0]), set(), True), survey(1, part(["c"], [0]), set(), True)])
    assert (found.values.tolist(), found.totals.tolist(), found.n_rows) == (["a", "b", "c"], [2, 0, 0], 1)
