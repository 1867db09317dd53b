"""Rarer types and containers give the same answers by every route."""

import datetime as dt
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dateutil import tz
from sklearn.model_selection import GroupKFold, KFold

import sapwood
from sapwood import CARTClassifier, CARTRegressor

BIT = np.arange(40) % 2
y = np.array(["a", "b"])[BIT]
X = pd.DataFrame({"bit": BIT, "zero": 0})
DAYS = pd.to_datetime(["2024-01-01", "2024-06-01"] * 20)
TABLES = {
    "period": pd.DataFrame({"c": DAYS.to_period("M")}),
    "duration": pd.DataFrame({"c": pd.to_timedelta(BIT, "D")}),
    "nanoseconds": pd.DataFrame({"c": (BIT * 10**9).astype("m8[ns]")}),
    "Arrow date": pd.DataFrame({"c": DAYS}).astype("date32[pyarrow]"),
    "dateutil zone": pd.DataFrame({"c": DAYS.tz_localize(tz.gettz("Europe/Paris"))}),
    "polars date": pl.DataFrame({"c": list(DAYS.date)}),
    "polars object": pl.DataFrame({"c": pl.Series([Fraction(1, 3), Fraction(1, 2)] * 20, dtype=pl.Object)}),
    "polars Int128": pl.DataFrame({"c": pl.Series(BIT, dtype=pl.Int128), "t": ["same"] * 40}),
}


def reloaded(model, folder):
    model.save(folder / "model.json")
    return sapwood.load(folder / "model.json")


def by_python(model, rows):
    exec(model.to_python(), module := {})
    return [module["predict"](row) for row in rows]


@pytest.mark.parametrize("categorical", [None, ["c"]])
@pytest.mark.parametrize("name", TABLES)
def test_few_rows_many_rows_and_python_agree(name, categorical, tmp_path):
    table = TABLES[name]
    model = reloaded(CARTClassifier(categorical_features=categorical).fit(table, y), tmp_path)
    assert model.predict(table).tolist() == y.tolist()
    assert model.predict(table[:2]).tolist() == by_python(model, [{"c": cell} for cell in table["c"][:2]]) == ["a", "b"]


@pytest.mark.parametrize(("fitted", "asked"), [(DAYS, DAYS.date), (DAYS.date, DAYS)])
def test_a_date_and_its_midnight_are_one_level(fitted, asked):
    model = CARTClassifier(categorical_features=["c"]).fit({"c": fitted}, y)
    assert model.predict({"c": asked}).tolist() == by_python(model, [{"c": day} for day in asked]) == y.tolist()


def test_a_zone_keeps_its_name():
    assert CARTClassifier().fit(TABLES["dateutil zone"], y).tree_.schema.columns[0].time_zone == "Europe/Paris"


def test_numbered_columns_are_not_mixed_up():
    ordered = X.set_axis([0, 1], axis=1)
    assert CARTClassifier().fit(ordered[[1, 0]], y).score(ordered, y) == 1
    with pytest.raises(ValueError, match="out of order"):
        CARTClassifier().fit(ordered, y).predict(ordered[[1, 0]])


def test_rows_as_dicts():
    model = CARTClassifier().fit(X.to_dict("records"), y)
    assert model.predict({"zero": None, "bit": 1}).tolist() == ["b"]
    assert model.predict([{"zero": 0, "bit": 1}, {"bit": 0}]).tolist() == ["b", "a"]


@pytest.mark.parametrize("table", [X.to_records(index=False), X.to_numpy(">f8")], ids=["records", "big-endian"])
def test_a_row_of_an_odd_array_is_explained(table):
    model = CARTClassifier().fit(table, y)
    assert str(model.explain(table[:1])) != str(model.explain(table[1:2]))


@pytest.mark.parametrize(
    "labels",
    [BIT.astype(object), (BIT > 0).astype(object), pd.cut(BIT, 2), DAYS.date, y.astype("S"), np.ma.array(BIT)],
    ids=["objects", "booleans", "intervals", "dates", "bytes", "unmasked"],
)
def test_labels_that_can_be_fitted_can_be_scored(labels):
    model = CARTClassifier().fit(X, labels)
    assert model.score(X, labels) == 1
    assert model.score(X.assign(bit=1), labels, 1 + 2 * BIT) == 0.75


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CARTClassifier().fit(X, y).score(X, BIT), "such as 0, but the model has ones such as 'a'"),
        (lambda: CARTClassifier().fit(X, np.ma.masked_equal(BIT, 1)), "missing.*position 1"),
        (lambda: CARTClassifier().fit(X, "bit"), "not its name"),
        (lambda: CARTClassifier().fit("loans.csv", y), "read_table"),
        (lambda: CARTClassifier().fit(X, [dt.UTC, dt.timezone.max] * 20), "cannot be sorted"),
        (lambda: CARTRegressor().fit(X, DAYS.as_unit("ns")), "needs numbers"),
        (lambda: CARTClassifier(cv=GroupKFold()).fit(X, y), "groups"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_costs_may_name_a_class_that_a_fold_lacks():
    with pytest.warns(UserWarning, match="'rare'"):
        model = CARTClassifier(costs={("a", "b"): 3, ("rare", "a"): 9}).fit(X, y)
    assert model.tree_.costs.tolist() == [[0, 3], [1, 0]]


def test_directions_in_a_series_go_by_name(tmp_path):
    model = CARTRegressor(monotonic_cst=pd.Series({"zero": 0, "bit": -1})).fit(X, BIT)
    assert model.get_n_leaves() == 1
    assert reloaded(model, tmp_path).monotonic_cst == {"zero": 0, "bit": -1}


def test_parameters_of_other_types_are_saved(tmp_path):
    model = CARTClassifier(np.str_("entropy"), min_samples_leaf=np.float32(0.25), categorical_features={"bit"})
    loaded = reloaded(model.fit(X, y), tmp_path)
    assert (loaded.criterion, loaded.min_samples_leaf, loaded.categorical_features) == ("entropy", 0.25, ["bit"])


def test_long_codes_stay_apart_beside_a_gap():
    codes = pd.DataFrame({"c": pd.array([*(2**60 + BIT).tolist(), None], "Int64")})
    model = CARTClassifier(categorical_features=["c"]).fit(codes, [*y, "a"])
    assert model.predict(codes).tolist() == [*y, "a"]


def test_a_splitter_divides_a_dict_of_columns():
    assert CARTClassifier(cv=KFold(3)).fit({"bit": BIT}, y).get_n_leaves() == 2
