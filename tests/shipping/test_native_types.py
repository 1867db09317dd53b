"""A table in a database's own types: a model fitted on what the driver returns gives the same answers in SQL."""

import numpy as np
import pandas as pd
import pytest

import sapwood

FRACTIONS = [str(k / 10) for k in range(-3, 12)] + ["16777217", "1234.5678", "1e-7"]
DECIMALS = ["0.1", "0.7", "-2.675", "1.0000000000000001", "123456789.123456789", "0.3", "9007199254740993.7"]
LONG = [str(1_700_000_000_000_000_001 + 10**12 * k) for k in range(8)]
TEXTS = ["'a'", "'A'", "'ab'", "'abcd'", "'é'", "''"]
DAYS = ["'1969-12-31'", "'2024-02-28'", "'2024-02-29'", "'2024-03-01'", "'2199-01-01'"]
MOMENTS = ["'2024-02-29 00:00:00'", "'2024-02-29 13:00:00.5'", "'2024-02-29 13:00:00.500001'", "'1999-12-31 23:59:59'"]
CLOCKS = ["'00:00:00'", "'09:30:00.25'", "'09:30:00.250001'", "'23:59:59'"]
INTERVALS = [f"'{text}'" for text in ("1 year", "365 days", "360 days", "366 days", "13 months", "-1 year", "-1 hour")]
INTERVALS += ["'1 month'", "'30 days 1 second'", "'395 days'", "'0.5 seconds'"]
FLAGS = ["TRUE", "FALSE"]
UUIDS = [f"'{k}0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'" for k in "abc"]

COMMON = {
    "REAL": FRACTIONS,
    "FLOAT": FRACTIONS,
    "DOUBLE PRECISION": FRACTIONS,
    "DECIMAL(9, 2)": FRACTIONS[:-3],
    "DECIMAL(38, 18)": DECIMALS,
    "SMALLINT": ["0", "1", "2", "-7"],
    "BIGINT": LONG,
    "BOOLEAN": FLAGS,
    "CHAR(4)": TEXTS,
    "VARCHAR(4)": [*TEXTS, "'a '"],
    "DATE": DAYS,
}
TYPES = {
    "sqlite": {**COMMON, "BLOB": ["X'61'", "X'62'"], "": ["1", "'two'", "2.5"]},
    "duckdb": {
        **COMMON,
        "HUGEINT": [*LONG, str(10**30)],
        "UBIGINT": [*LONG, str(2**64 - 1)],
        "ENUM('low', 'high', 'odd')": ["'low'", "'high'", "'odd'"],
        "UUID": UUIDS,
        "BLOB": TEXTS[:4],
        "TIMESTAMP": MOMENTS,
        "TIMESTAMP_NS": [*MOMENTS, "'2024-02-29 13:00:00.500000900'"],
        "TIMESTAMP_S": MOMENTS,
        "TIME": CLOCKS,
        "INTERVAL": INTERVALS,
    },
    "postgresql": {
        **COMMON,
        "UUID": UUIDS,
        "BYTEA": TEXTS[:4],
        "INET": ["'10.0.0.1'", "'10.0.0.2'", "'10.0.0.0/8'", "'::1'"],
        "MONEY": ["1.5", "2", "1000"],
        "TIMESTAMP": MOMENTS,
        "TIMESTAMPTZ": MOMENTS,
        "TIME": CLOCKS,
        "INTERVAL": INTERVALS,
    },
    "mysql": {
        **COMMON,
        "FLOAT(7, 2)": FRACTIONS[:-3],
        "BIGINT UNSIGNED": [*LONG, str(2**64 - 1)],
        "YEAR": ["1999", "2000", "2024"],
        "BIT(1)": ["0", "1"],
        "ENUM('low', 'high', 'odd')": ["'low'", "'high'", "'odd'"],
        "VARBINARY(4)": TEXTS[:4],
        "DATETIME(6)": MOMENTS,
        "TIMESTAMP(6) NULL": MOMENTS,
        "TIME(6)": [*CLOCKS, "'-01:00:00.5'", "'-01:00:00'", "'100:00:00'"],
    },
}


def fill(database, kind, values):
    """Make the table t with each value four times and some NULLs, and return what the driver reads from it."""
    cells = [*values * 4, "NULL", "NULL"]
    database.execute("DROP TABLE IF EXISTS t")
    database.execute(f"CREATE TABLE t (id INTEGER, x {kind})")
    for row, cell in enumerate(cells):
        database.execute(f"INSERT INTO t VALUES ({row}, {cell})")
    return selected(database)


def selected(database, column="x", dtype=None):
    cells = [x for (x,) in database.execute(f"SELECT {column} FROM t ORDER BY id").fetchall()]
    return pd.DataFrame({"x": pd.Series(cells, dtype=dtype)})


def agrees(database, model, X):
    found = database.execute(model.to_sql("t", database.dialect, keep="id", leaf=True)).fetchall()
    return [leaf for *_, leaf in sorted(found)] == model.apply(X).tolist()


@pytest.mark.parametrize("as_levels", [False, True])
def test_every_type(database, as_levels):
    learners = sapwood.CARTClassifier(prune=False), sapwood.C45Classifier(prune=False, min_samples_leaf=1)
    wrong, refused = [], []
    for kind, values in TYPES[database.dialect].items():
        X = fill(database, kind, values)
        if as_levels and X.x.dtype.kind == "f" and X.x.abs().max() > 2**53:  # pandas made floats of the long codes
            X = selected(database, dtype=object)
        y = X.x.factorize()[0]
        for learner in learners:
            model = learner.set_params(categorical_features=["x"] if as_levels else None).fit(X, y)
            assert model.get_n_leaves() > 1, kind
            try:
                wrong += [] if agrees(database, model, X) else [kind]
            except ValueError:
                refused.append(kind)
    assert not wrong
    assert set(refused) == ({"TIMESTAMPTZ"} if as_levels and database.dialect == "postgresql" else set())


def test_single_precision_from_a_driver_that_keeps_all_binary_digits(database):
    fill(database, "FLOAT(20)", FRACTIONS)
    X = selected(database, "CAST(x AS DOUBLE PRECISION)")
    assert agrees(database, sapwood.C45Classifier(prune=False, min_samples_leaf=1).fit(X, X.x.factorize()[0]), X)


@pytest.mark.parametrize(
    ("kind", "values"), [("SMALLINT", ["0", "1", "2"]), ("BOOLEAN", FLAGS), ("VARCHAR(5)", ["'True'", "'false'"])]
)
def test_a_flag_may_be_stored_as_a_number_or_a_word(database, kind, values):
    model = sapwood.ID3Classifier().fit({"x": [True, False]}, ["a", "b"])
    assert agrees(database, model, fill(database, kind, values))


def test_levels_learned_without_padding_match_a_padded_column(postgresql):
    X = pd.DataFrame({"x": fill(postgresql, "CHAR(4)", TEXTS).x.str.rstrip()})
    assert agrees(postgresql, sapwood.ID3Classifier().fit(X.dropna(), X.x.dropna()), X)


def test_a_column_named_true_is_not_a_flags_value(database):
    X = pd.DataFrame({"True": [0.0, 1] * 4, "flag": [False] * 4 + [True] * 4})
    model = sapwood.CARTClassifier(prune=False).fit(X, np.array(list("ababbaba")))
    assert list(database.answers(model, X)[0]) == model.predict(X).tolist()
