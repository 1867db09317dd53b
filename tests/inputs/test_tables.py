import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sapwood import CARTClassifier, CARTRegressor
from sapwood.data.encode import IdentifierWarning, encode, encode_row, row_cells
from tests.tables import assert_same_tree, random_table

KINDS = {
    "float": ("number", lambda i: i / 7),
    "Int64": ("number", lambda i: pd.array(i, "Int64")),
    "decimal": ("number", lambda i: [Decimal(int(v)) / 10 for v in i]),
    "text": ("category", lambda i: [f"t{v % 5}" for v in i]),
    "object": ("category", lambda i: pd.Series([f"t{v % 4}" for v in i], dtype=object)),
    "boolean": ("category", lambda i: pd.array(i % 2 == 0, "boolean")),
    "category": ("category", lambda i: pd.Categorical([f"k{v % 3}" for v in i], ["k2", "unused", "k0", "k1"])),
    "day": ("date", lambda i: pd.Timestamp("1969-12-20") + pd.to_timedelta(i, "D")),
    "date": ("date", lambda i: [dt.date(2020, 1, 1) + dt.timedelta(int(v)) for v in i]),
    "moment": ("datetime", lambda i: pd.Timestamp("2020-01-01") + pd.to_timedelta(i * 999, "s")),
    "zoned": ("datetime", lambda i: pd.Timestamp("2020-03-29", tz="Europe/Paris") + pd.to_timedelta(i, "h")),
    "time": ("time", lambda i: [dt.time(int(v) % 24, 5) for v in i]),
    "duration": ("duration", lambda i: pd.to_timedelta(i, "min")),
}


@pytest.fixture(scope="module")
def everything():
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: make(random.integers(0, 40, 200)) for name, (_, make) in KINDS.items()})
    X = X.mask(random.random(X.shape) < 0.1)
    return X, random.normal(size=200)


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda X: X.convert_dtypes(dtype_backend="pyarrow")]
)
def test_every_library_gives_the_same_tree(everything, convert):
    X, y = everything
    ours, other = (CARTRegressor(prune=False).fit(table, y) for table in (X, convert(X)))
    assert [column.kind for column in ours.tree_.schema.columns] == [kind for kind, _ in KINDS.values()]
    assert ours.tree_.schema.columns == other.tree_.schema.columns
    assert_same_tree(ours.tree_, other.tree_)
    assert (ours.predict(convert(X)) == y).all()


def test_single_rows_are_encoded_as_whole_columns_are(everything):
    X, y = everything
    schema = CARTRegressor(max_depth=1).fit(X, y).tree_.schema
    whole = encode(X, schema)
    for i in range(12):
        np.testing.assert_array_equal(encode(X[i : i + 1], schema)[0], whole[i])
        for row in (X.iloc[i], X.iloc[i].to_dict(), X.to_numpy()[i], pl.from_pandas(X)[i]):
            np.testing.assert_array_equal(encode_row(row_cells(row, schema), schema), whole[i])


def test_times_keep_their_meaning_across_units_and_zones():
    moments = pd.date_range("2021-06-01 01:00", periods=24, freq="h", tz="Asia/Shanghai")
    model = CARTRegressor().fit(pd.DataFrame({"t": moments}), np.arange(24))
    for same in (moments.tz_convert("UTC"), moments.as_unit("s"), moments.tz_localize(None), moments.astype(str)):
        assert model.predict(pd.DataFrame({"t": same})).tolist() == list(range(24))


@pytest.mark.parametrize(
    "sizes",
    [
        pd.DataFrame({"size": pd.Categorical(["S", "M", "L"], ["S", "M", "L"], ordered=True)}),
        pl.DataFrame({"size": pl.Series(["S", "M", "L"], dtype=pl.Enum(["S", "M", "L"]))}),
    ],
)
def test_ordered_levels_keep_their_order(sizes):
    (column,) = CARTRegressor().fit(sizes, [1, 2, 3]).tree_.schema.columns
    assert (column.kind, column.levels) == ("ordered", ("S", "M", "L"))


def test_frames_are_matched_by_name():
    X, y = random_table(0)
    model = CARTRegressor(prune=False).fit(X, y)
    assert (model.predict(X[X.columns[::-1]].assign(extra=1)) == model.predict(X)).all()
    numbers = X[["smooth", "tied"]]
    model.fit(numbers, y)
    assert (model.predict(numbers[["tied", "smooth"]]) == model.predict(numbers.to_numpy())).all()


@pytest.mark.parametrize("convert", [list, np.array, lambda rows: np.array(rows, object)])
def test_numbers_beside_text_in_an_array_stay_numbers(convert):
    rows = convert([[1.5, "a"], [10, "b"], [2, "a"]])
    assert [column.kind for column in CARTClassifier().fit(rows, [0, 1, 0]).tree_.schema.columns] == [
        "number",
        "category",
    ]


def test_text_that_looks_like_numbers_is_found_again_in_an_array():
    X = np.array([["007"], ["1.50"], ["x"]])
    assert CARTClassifier().fit(X, [0, 1, 2]).predict(X[:2]).tolist() == [0, 1]


def test_codes_named_as_categories_match_however_they_are_stored():
    model = CARTClassifier(categorical_features=["code"]).fit(pd.DataFrame({"code": [1, 2, 3, None]}), list("abac"))
    assert model.tree_.schema.columns[0].levels == (1, 2, 3)
    for codes in ([2, 3], [2.0, 3.0], ["2", "3"]):
        assert model.predict(pd.DataFrame({"code": codes})).tolist() == ["b", "a"]


@pytest.mark.parametrize("dtype", ["int64", "category", "str"])
def test_a_level_that_comes_late_in_a_long_column(dtype):
    codes = np.append(np.tile([5, 3], 1500), 7)
    model = CARTClassifier(max_depth=1, prune=False, categorical_features=[0])
    (column,) = model.fit(pd.DataFrame({"code": codes}).astype(dtype), codes == 3).tree_.schema.columns
    assert (list(map(int, column.levels)), column.level_rows, column.had_missing) == ([3, 5, 7], (1500, 1500, 1), False)


def test_identifiers_are_set_aside_and_not_needed_later():
    X = pd.DataFrame({"id": [f"row{i}" for i in range(40)], "x": np.arange(40) // 20})
    with pytest.warns(IdentifierWarning, match="'id'"):
        model = CARTClassifier().fit(X, X.x)
    assert (model.predict(X[["x"]]) == X.x).all()
    named = CARTClassifier(prune=False, categorical_features=["id"], level_penalty=False)
    assert named.fit(X, X.x).tree_.feature[0] == 0


def test_empty_columns_are_harmless():
    X = pd.DataFrame({"none": None, "nan": np.nan, "nat": pd.NaT, "x": [1, 2, 3, 4]})
    model = CARTClassifier().fit(X, list("aabb"))
    assert "".join(model.predict(X)) == "".join(model.predict(pl.from_pandas(X))) == "aabb"


@pytest.mark.parametrize(
    "y",
    [
        ["猫", "dog", "猫"],
        [True, False, True],
        [-5, 10**12, -5],
        [1.0, 2.0, 1.0],
        pd.Series(["b", "a", "b"], dtype="category"),
        pd.Series([3, 1, 3], dtype="Int64"),
        pl.Series(["b", "a", "b"]),
        [dt.date(2020, 1, 2), dt.date(2020, 1, 1), dt.date(2020, 1, 2)],
    ],
)
def test_labels_come_back_as_they_were(y):
    model = CARTClassifier().fit([[0], [1], [2]], y)
    assert model.predict([[0], [1], [2]]).tolist() == list(y)
    assert model.classes_.tolist() == sorted(set(y))


def test_the_users_arrays_are_left_alone():
    X, y, w = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50.0), np.arange(50.0) + 1
    copies = X.copy(), y.copy(), w.copy()
    CARTRegressor().fit(X, y, w).predict(X)
    for array, copy in zip((X, y, w), copies, strict=True):
        assert array.flags.writeable
        assert (array == copy).all()


def test_memory_layout_and_precision_do_not_matter():
    X = np.random.default_rng(0).normal(size=(300, 6)).astype(np.float32)
    y = X[:, 0] * X[:, 2]
    expected = CARTRegressor().fit(X.astype(float), y)
    for same in (X, np.asfortranarray(X), np.repeat(X.astype(float), 2, axis=1)[:, ::2]):
        assert_same_tree(CARTRegressor().fit(same, y).tree_, expected.tree_)
        assert (expected.predict(same) == expected.predict(X)).all()
