"""Partitions describe the same columns and classes as the whole table does, and bad ones are named."""

import datetime as dt
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from sapwood import CARTClassifier, CARTRegressor
from sapwood.data.encode import IdentifierWarning
from sapwood.data.partitions import MAX_LEVELS, Digest
from sapwood.data.sources import raw_column
from sapwood.files import Options, distributed
from sapwood.tree.schema import Kind
from tests.distributed.tables import assert_fits_alike, assert_same_tree, cut_up

STUMP = CARTClassifier(max_depth=1, prune=False)
Y = pd.Series(["a", "b"] * 6, name="label")


def read_files(pattern):
    return distributed.read_columns(*distributed.open_files(pattern, Options()))


def last_differs(usual, last, dtype=None):
    return pd.Series([usual] * 11 + [last], dtype=dtype)


def test_what_only_the_last_partition_shows(by_histograms):
    X = pd.DataFrame(
        {
            "fraction": last_differs(1.0, 1.5),
            "whole": last_differs(None, 2, "Int64"),
            "clock": last_differs(pd.Timestamp("2024-01-01"), pd.Timestamp("2024-01-01 12:00")),
            "zoned": last_differs(pd.NaT, pd.Timestamp("2024-01-01", tz="Asia/Shanghai")),
            "wait": last_differs(pd.NaT, pd.Timedelta("1h")),
            "level": last_differs("old", "new"),
            "text": last_differs(None, "rare", "str"),
            "truth": last_differs(True, None, "boolean"),
            "date": last_differs(None, dt.date(2024, 1, 1)),
            "money": last_differs(Decimal(1), Decimal("1.25")),
            "blank": last_differs(None, None),
            "no number": last_differs(np.nan, np.nan),
            "code": last_differs(7, 3),
        }
    )
    model = CARTClassifier(prune=False, categorical_features=["code"])
    with dask.config.set({"dataframe.convert-string": False}):  # which would spell the dates and decimals
        assert list(assert_fits_alike(model, X, last_differs("a", "z")).classes_) == ["a", "z"]


def test_partitions_with_their_own_categories(by_histograms):
    X = pd.DataFrame({"colour": ["red"] * 4 + ["blue", "red"] * 2 + ["green", "blue"] * 2})
    ours = CARTClassifier(prune=False).fit(cut_up(X, 3).astype("category"), cut_up(Y, 3))
    assert_same_tree(ours.tree_, CARTClassifier(prune=False).fit(X, Y).tree_)


def test_a_partition_of_weightless_rows_has_no_say(by_histograms):
    X, y = pd.DataFrame({"x": range(12), "level": list("zzzzaabbaabb")}), pd.Series(list("qqqqaabbaabb"))
    model = assert_fits_alike(STUMP, X, y, pd.Series([0] * 4 + [1] * 8), cuts=3)
    assert list(model.classes_) == ["a", "b", "q"] and not model.predict_proba(X)[:, 2].any()


def test_identifiers_are_judged_on_the_whole_table(cluster):
    X = pd.DataFrame({"id": [f"n{i}" for i in range(60)], "repeats": [f"n{i % 15}" for i in range(60)]})
    with pytest.warns(IdentifierWarning, match="'id'"):
        model = assert_fits_alike(STUMP, X, pd.Series([0, 1] * 30))
    assert [column.kind for column in model.tree_.schema.columns] == [Kind.IGNORED, Kind.CATEGORY]


def test_a_digest_of_many_values_stays_small():
    names = raw_column(pd.Series(np.arange(2 * MAX_LEVELS)).astype(str))
    once = Digest.of(names, categorical=False)
    assert len(once.values) <= MAX_LEVELS
    assert once.column("name", False, names).kind is Kind.IGNORED
    with pytest.raises(ValueError, match="'name' has more than 65,535 levels"):
        Digest.merge("name", [once, once]).column("name", False, names)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_files(cluster, tmp_path, suffix):
    table = pd.DataFrame({"x": np.arange(12.0), "unused": 1, "more": 2, "colour": list("rgb") * 4, "label": Y})
    for number in range(4):
        write = getattr(table.iloc[3 * number : 3 * number + 3], f"to_{suffix}")
        write(tmp_path / f"{number}.{suffix}", index=False)
    features, read_again = read_files(f"{tmp_path}/*.{suffix}"), read_files(f"{tmp_path}/[0-9].*")
    ours = CARTClassifier().fit(features[["x", "colour"]], read_again["label"])
    assert_same_tree(ours.tree_, CARTClassifier().fit(table[["x", "colour"]], Y).tree_)


def test_a_folder_of_parquet_keeps_its_dates(cluster, tmp_path):
    table = pd.DataFrame({"day": [dt.date(2024, 1, day) for day in range(1, 13)], "label": Y})
    table.to_parquet(tmp_path / "part.parquet")
    frame = read_files(str(tmp_path))
    ours = CARTClassifier().fit(frame[["day"]], frame["label"])
    assert_same_tree(ours.tree_, CARTClassifier().fit(table[["day"]], Y).tree_)


@pytest.mark.parametrize("name", ["*.parquet", "absent.csv"])
def test_no_files(tmp_path, name):
    with pytest.raises(FileNotFoundError, match="no file matches"):
        read_files(f"{tmp_path}/{name}")


def test_arrays(cluster):
    X = np.random.default_rng(0).normal(size=(100, 4))
    y, lazy = X[:, 1] + X[:, 3], da.from_array(X, chunks=(30, 2))
    model = CARTRegressor(max_depth=3, prune=False)
    local = model.fit(X, y).tree_
    assert_same_tree(model.fit(lazy, da.from_array(y, chunks=30)).tree_, local)
    assert model.predict(lazy).shape == (100,)
    np.testing.assert_array_equal(model.predict(lazy).compute(), model.predict(X))


def test_bad_input_is_named(cluster):
    X = pd.DataFrame({"x": range(12)})
    lazy, labels = cut_up(X, 3), cut_up(Y, 3)
    ordered = [pd.DataFrame({"x": pd.Categorical(list("ab") * 3, order, True)}) for order in (["a", "b"], ["b", "a"])]
    numbers_then_text = [pd.DataFrame({"x": [value] * 6}) for value in (1, "one")]

    def lazily(frames, meta):
        return dd.from_delayed(list(map(dask.delayed, frames)), meta, verify_meta=False)

    cases = [
        ((lazy, Y), TypeError, "y must be one Dask column, not pandas.Series"),
        ((lazy["x"], labels), TypeError, "X must be a Dask DataFrame"),
        ((lazy, cut_up(Y, 2)), ValueError, "X has 3 partitions but y has 2"),
        ((lazy, cut_up(Y, [4, 9])), ValueError, r"partition [12]: X has 4 rows but y has"),
        ((lazy, cut_up(last_differs("a", None), 3)), ValueError, "partition 2: the target 'y' is missing"),
        ((lazy, cut_up(last_differs(1, 0.5), 3)), ValueError, "use CARTRegressor"),
        ((lazy, labels, cut_up(last_differs(1, -1), 3)), ValueError, "partition 2: sample_weight is negative"),
        ((lazy, labels, lazy["x"] * 0), ValueError, "every sample_weight is zero"),
        ((cut_up(X[:0], 2), cut_up(Y[:0], 2)), ValueError, "X has no rows"),
        ((lazily(ordered, ordered[0][:0]), cut_up(Y, 2)), ValueError, "'x' has different categories"),
        ((lazily(numbers_then_text, X[:0]), cut_up(Y, 2)), ValueError, "partition 1: column 'x' holds numbers"),
    ]
    for arguments, error, message in cases:
        with pytest.raises(error, match=message):
            STUMP.fit(*arguments)
    with pytest.raises(ValueError, match="criterion='poisson' needs counts"):
        CARTRegressor("poisson").fit(lazy, lazy["x"] - 1)


@pytest.mark.parametrize("ordered", [False, True])
def test_levels_made_from_dates_are_exported_as_dates(cluster, ordered):
    X = pd.DataFrame({"day": pd.Categorical(pd.to_datetime(["2024-01-01", "2024-01-02"] * 6), ordered=ordered)})
    ours, local = (CARTClassifier(prune=False).fit(*data) for data in ((cut_up(X, 3), cut_up(Y, 3)), (X, Y)))
    assert ours.tree_.schema.columns[0].level_type == "datetime"
    assert ours.to_sql("t") == local.to_sql("t")
