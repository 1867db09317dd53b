import datetime as dt
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import psycopg
import pytest
import sqlglot
from sqlglot import exp

import sapwood
from sapwood.export.sql.dialects import DIALECTS
from tests.shipping import shapes
from tests.shipping.cases import HOSTILE_LEVELS, RECIPES, case
from tests.shipping.databases import DuckDB
from tests.shipping.runners import check_python, check_sql
from tests.shipping.test_native_types import agrees, fill

NOT_RUN = {"spark": "spark", "bigquery": "bigquery", "sqlserver": "tsql"}  # sqlglot's names


def grown(X, y, **parameters):
    return sapwood.CARTClassifier(prune=False, **parameters).fit(pd.DataFrame(X), y)


def nesting(node):
    depth = 0
    while node := node.find_ancestor(exp.Case):
        depth += 1
    return depth


@pytest.mark.parametrize("dialect", NOT_RUN)
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_other_dialects_parse_and_name_only_real_columns(recipe, dialect):
    model = case(f"{recipe}:0").model
    sql = model.to_sql("data.people", dialect, probabilities=hasattr(model, "classes_"), keep="id")
    [statement] = sqlglot.parse(sql, read=NOT_RUN[dialect])
    assert statement.named_selects[:2] == ["id", "prediction"]
    read = {column.name for column in statement.find_all(exp.Column) if column.table == "t"}
    assert read <= {"id", *model.feature_names_in_}
    assert read >= set(model.feature_names_in_[model.tree_.splits.feature])


@pytest.mark.parametrize("dialect", NOT_RUN)
def test_hostile_text_is_one_value_in_the_other_dialects(dialect):
    def read(part):
        if isinstance(part, exp.Add):
            return read(part.this) + read(part.expression)
        if isinstance(part, exp.Introducer):
            return bytes.fromhex(part.expression.name).decode()
        return chr(int(part.expressions[0].name)) if isinstance(part, exp.Func) else part.name

    for level in [*HOSTILE_LEVELS, "a\\\nb", "\r\nGO\r\n", "\0"]:
        [value] = sqlglot.parse_one(f"SELECT {DIALECTS[dialect].text(level)}", read=NOT_RUN[dialect]).expressions
        assert read(value) == level


@pytest.mark.parametrize(
    "make", [lambda: shapes.chain(300), lambda: shapes.balanced(11), lambda: shapes.chain(40, blend=True)]
)
def test_sql_server_gets_at_most_ten_nested_cases_and_they_are_right(make):
    model, rows = make()
    statement = sqlglot.parse_one(model.to_sql("t", "sqlserver", keep="id"), read="tsql")
    assert max(map(nesting, statement.find_all(exp.Case))) < 10
    (database := DuckDB()).store(model, rows)
    database.execute("UPDATE t SET " + ", ".join(f"{name} = NULLIF({name}, 'NaN')" for name in rows))
    found = database.execute(statement.sql("duckdb").replace("AS FLOAT", "AS DOUBLE")).fetchall()
    assert [label for _, label in sorted(found)] == model.predict(rows).tolist()


def test_every_double_is_read_back_exactly(database):
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**63 - 2**52, size=1000).view(np.float64)
    short = rng.integers(1, 10**9, 3000) / 10.0 ** rng.integers(12, size=3000)
    values = [*any_bits.tolist(), *short.tolist(), *rng.normal(size=1000).tolist(), 5e-324, 1.7976931348623157e308]
    dialect = DIALECTS[database.dialect]
    for start in range(0, len(values), 1000):
        some = values[start : start + 1000]
        assert list(database.execute(f"SELECT {', '.join(map(dialect.number, some))}").fetchone()) == some
        cast = [f"CAST({dialect.threshold(value)} AS {dialect.double})" for value in some]
        assert list(database.execute(f"SELECT {', '.join(cast)}").fetchone()) == some


@pytest.mark.parametrize("kind", ["REAL", "FLOAT", "DECIMAL(9, 2)", "INTEGER"])
def test_a_narrower_column_is_compared_as_a_double(kind, database):
    model = grown({"x": [0.1, math.nextafter(0.1, 1), 2.0, 3.0]}, list("abcd"))
    database.execute("DROP TABLE IF EXISTS t")
    database.execute(f"CREATE TABLE t (x {kind})")
    database.execute("INSERT INTO t VALUES (0.1), (2), (2.5), (3), (NULL)")
    stored = database.execute("SELECT x FROM t").fetchall()
    found = database.execute(model.to_sql("t", database.dialect)).fetchall()
    assert [label for (label,) in found] == model.predict(np.array(stored, float)).tolist()


def test_times_far_from_1970_round_as_predict_rounds_them(database):
    ends = [dt.datetime(1, 1, 2), dt.datetime(2024, 1, 1), dt.datetime(9999, 12, 30), dt.datetime(9999, 12, 31)]
    model = grown({"when": pd.Series(ends, dtype="M8[us]") + np.timedelta64(3600_000_000, "us")}, list("abcd"))
    near = [dt.datetime(9999, 12, 30, 13) + dt.timedelta(microseconds=k) for k in range(-40, 40)]
    check_sql(database, model, pd.DataFrame({"when": pd.Series([*ends, *near], dtype=object)}))


def test_text_that_stands_for_a_missing_number(database):
    model = grown({"x": [1, 2, np.nan]}, list("abc"))
    column = replace(model.tree_.schema.columns[0], missing_codes=("unset", -999))
    model.tree_ = replace(model.tree_, schema=replace(model.tree_.schema, columns=(column,)))
    X = fill(database, "VARCHAR(9)", ["'1'", "'2.0'", "'unset'", "'-999'"])
    assert model.predict(X[:4]).tolist() == list("abcc")
    assert agrees(database, model, X)
    check_python(model, X)


def test_a_date_is_shown_beside_its_threshold():
    model = grown({"day": [dt.date(2024, 2, 28), dt.date(2024, 3, 1)]}, ["a", "b"])
    assert "19782.0 /* 2024-02-29 */ THEN" in model.to_sql("t")


def test_a_kept_feature_is_the_tables_own_value(database):
    model = grown({"size": pd.Categorical(range(30), ordered=True), "t": 1}, np.arange(30) > 9)
    database.store(model, pd.DataFrame({"size": [29, 99, 0], "t": 1}))
    found = database.execute(model.to_sql("t", database.dialect, keep=["size", "id"])).fetchall()
    assert sorted(found) == [(0, 2, False), (29, 0, True), (99, 1, True)]


def test_a_missing_column_is_an_error_not_a_string(database):
    model = grown({"x": ["a", "b"], "other": 1}, [0, 1])
    database.store(model, pd.DataFrame({"other": [1]}))
    with pytest.raises(Exception, match=r"(?i)column"):
        database.execute(model.to_sql("t", database.dialect))


def test_a_table_name_is_only_a_name():
    model, name = grown({"x": [0, 1]}, ["a", "b"]), 'my.table"; DROP TABLE t; --'
    database = DuckDB()
    database.execute("""CREATE SCHEMA s; CREATE TABLE s."my.table""; DROP TABLE t; --" AS SELECT 1 AS x""")
    database.execute("CREATE TABLE s.features AS SELECT 0 AS x")
    assert database.execute(model.to_sql(["s", name])).fetchall() == [("b",)]
    assert database.execute(model.to_sql("s.features")).fetchall() == [("a",)]


@pytest.mark.parametrize(
    ("labels", "dialect", "names"),
    [
        (["no", "是"], "duckdb", ["probability_no", "probability_是"]),
        (["A", "a"], "postgres", ["probability_A", "probability_a"]),
        (["A", "a"], "duckdb", ["probability_0", "probability_1"]),
        (["<=50K", ">50K"], "bigquery", ["probability_0", "probability_1"]),
    ],
)
def test_probabilities_are_named_after_the_classes_where_they_can_be(labels, dialect, names):
    sql = grown({"x": [0, 1]}, labels).to_sql("t", dialect, probabilities=True, leaf=True)
    assert sqlglot.parse_one(sql, read=dialect).named_selects == ["prediction", *names, "leaf"]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ({"x": [0, 1]}, {"dialect": "oracle"}, "no SQL dialect 'oracle': choose from duckdb, sqlite"),
        ({"x": [0, 1]}, {"keep": "Prediction"}, "already has a column of that name"),
        ({"age": [0, 1], "Age": 0}, {}, "DuckDB cannot express both 'age' and 'Age'"),
        ({"长" * 22: [0, 1], "长" * 23: 0}, {"dialect": "postgresql"}, "one name to it"),
        ({"": [0, 1]}, {}, "the name ''"),
        ({"${x}": [0, 1]}, {"dialect": "spark"}, "Spark cannot express the name"),
        ({"x": ["\0", "a"]}, {"dialect": "postgresql"}, "NUL character"),
        ({"x": pd.Categorical([np.inf, 0.5])}, {"dialect": "mysql"}, "MySQL cannot express infinity"),
    ],
)
def test_what_a_database_cannot_express_is_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        grown(X, ["a", "b"]).to_sql("t", **options)


def test_postgresql_stops_at_a_product_too_small_for_a_double(postgresql):
    x = np.arange(20.0)
    model = sapwood.ModelTreeRegressor().fit(pd.DataFrame({"x": x}), x / 1e6)
    with pytest.raises(psycopg.DataError, match="underflow"):
        postgresql.answers(model, pd.DataFrame({"x": [1e-320]}))


def test_other_refusals():
    with pytest.raises(ValueError, match=r"BigQuery cannot express this query, which has 1,\d+,\d+ bytes"):
        shapes.fan(30_000).model.to_sql("t", "bigquery")
    with pytest.raises(ValueError, match="regression tree has no probabilities"):
        case("one-leaf-regression:0").model.to_sql("t", probabilities=True)
    with pytest.raises(ValueError, match="Leave out leaf=True"):
        shapes.chain(300, blend=True).model.to_sql("t", leaf=True)
    with pytest.raises(ValueError, match=r"needs 2,00\d columns and may have 1,664"):
        shapes.many_classes(2000).model.to_sql("t", "postgresql")
