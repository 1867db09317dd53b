"""The exported SQL on a local Spark, where pyspark is installed."""

import datetime as dt

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import sapwood
from tests.shipping.cases import CASES, case
from tests.shipping.databases import storage
from tests.shipping.runners import check_sql
from tests.shipping.test_native_types import COMMON, MOMENTS

pyspark = pytest.importorskip("pyspark.sql")

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.session.timeZone": "Asia/Shanghai",
}
STORED = {
    "number": pa.float64(),
    "whole": pa.int64(),
    "flag": pa.bool_(),
    "text": pa.string(),
    "datetime": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
    "time": pa.time64("us"),
    "duration": pa.duration("us"),
}
TYPES = {kind.replace(" PRECISION", ""): values for kind, values in COMMON.items()} | {
    "BINARY": ["'a'", "'ab'"],
    "TIMESTAMP_NTZ": MOMENTS,
    "INTERVAL DAY TO SECOND": ["'0 00:00:00.5'", "'-1 00:00:00'", "'365 00:00:01'"],
}


def quoted(name):
    return "`" + name.replace("`", "``") + "`"


class Spark:
    dialect = "spark"

    def __init__(self, session, folder):
        self.session, self.folder, self.n_tables = session, folder, 0

    def answers(self, model, rows, **options):
        kinds = {column.name: storage(column) for column in model.tree_.schema.columns}
        columns, selected = {"id": range(len(rows))}, ["id"]
        for j, name in enumerate(rows):
            cells = [None if x != x and (i % 2 or kinds[name] != "number") else x for i, x in enumerate(rows[name])]
            if kinds[name] == "datetime":
                cells = [x if x is None or isinstance(x, dt.datetime) else pd.Timestamp(x) for x in cells]
            column = pa.array(cells, STORED[kinds[name]])
            columns[f"c{j}"] = column.cast(pa.int64()) if kinds[name] in ("time", "duration") else column
            read = f"c{j} * INTERVAL 1 MICROSECOND" if kinds[name] == "duration" else f"c{j}"
            selected.append(f"{read} AS {quoted(name)}")
        self.n_tables += 1
        parquet.write_table(pa.table(columns), path := self.folder / f"{self.n_tables}.parquet")
        self.session.read.parquet(str(path)).selectExpr(*selected).createOrReplaceTempView("t")
        found = self.session.sql(model.to_sql("t", "spark", keep="id", **options)).collect()
        return list(zip(*sorted(found), strict=True))[1:]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    settings = SETTINGS | {"spark.sql.warehouse.dir": str(folder / "warehouse")}
    with pyspark.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
        yield Spark(session, folder)


@pytest.mark.parametrize("name", CASES)
def test_every_kind_of_tree(spark, name):
    check_sql(spark, *case(name))


@pytest.mark.parametrize("kind", TYPES)
def test_every_type(spark, kind):
    cells = ", ".join(f"({row}, CAST({cell} AS {kind}))" for row, cell in enumerate([*TYPES[kind] * 4, "NULL"]))
    (table := spark.session.sql(f"SELECT * FROM VALUES {cells} AS rows(id, x)")).createOrReplaceTempView("t")
    values = [bytes(x) if isinstance(x, bytearray) else x for _, x in sorted(table.collect())]
    for categories in None, ["x"]:
        X = pd.DataFrame({"x": pd.Series(values, dtype=object if categories else None)})
        model = sapwood.C45Classifier(prune=False, min_samples_leaf=1, categorical_features=categories)
        assert model.fit(X, X.x.factorize()[0]).get_n_leaves() > 1
        found = spark.session.sql(model.to_sql("t", "spark", keep="id", leaf=True)).collect()
        assert [leaf for *_, leaf in sorted(found)] == model.apply(X).tolist()
