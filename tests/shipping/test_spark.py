"""The exported SQL on a local Spark, where that is installed. Each query takes a second, so there are few."""

import datetime as dt
from typing import ClassVar

import pytest

from tests.shipping import test_native_types as native
from tests.shipping.cases import RECIPES, case
from tests.shipping.databases import Database, MySQL
from tests.shipping.runners import check_sql

sql = pytest.importorskip("pyspark.sql")

TYPES = {
    **{kind.removesuffix(" PRECISION"): values for kind, values in native.COMMON.items()},
    "BINARY": native.TEXTS[:4],
    "TIMESTAMP": native.MOMENTS,
    "TIMESTAMP_NTZ": native.MOMENTS,
    "INTERVAL DAY TO SECOND": ["'1 00:00:00'", "'-0 01:00:00.5'", "'0 00:00:00.000001'", "'365 00:00:00'"],
}


class Rows(list):
    def fetchall(self):
        return self


class Spark(Database):
    dialect = "spark"
    types: ClassVar = {
        **Database.types,
        "number": "DOUBLE",
        "text": "STRING",
        "datetime": "TIMESTAMP_NTZ",
        "instant": "TIMESTAMP",
        "time": "BIGINT",
        "duration": "INTERVAL DAY TO SECOND",
    }
    quoted = MySQL.quoted

    def __init__(self, session):
        self.session = session

    def execute(self, statement):
        if statement.startswith("CREATE TABLE"):
            self.columns = statement.partition("(")[2][:-1]
            return None
        rows = self.session.sql(statement).collect()
        return Rows(tuple(bytes(x) if isinstance(x, bytearray) else x for x in row) for row in rows)

    def insert(self, records):
        def stored(x, field):
            if isinstance(x, dt.time):
                return ((x.hour * 60 + x.minute) * 60 + x.second) * 10**6 + x.microsecond
            return float(x) if x is not None and field.dataType.typeName() == "double" else x

        schema = self.session.createDataFrame([], self.columns).schema
        frame = self.session.createDataFrame([list(map(stored, record, schema)) for record in records], schema)
        frame.createOrReplaceTempView("t")

    def fill(self, kind, cells):
        rows = ", ".join(f"({row}, CAST({cell} AS {kind}))" for row, cell in enumerate(cells))
        self.execute(f"CREATE OR REPLACE TEMP VIEW t AS SELECT * FROM VALUES {rows} AS cells(id, x)")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.legacy.charVarcharAsString": "true",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
        yield Spark(session)


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_kind_of_tree(recipe, spark):
    check_sql(spark, *case(f"{recipe}:0"))


@pytest.mark.parametrize("as_levels", [False, True])
def test_every_type(spark, as_levels):
    assert native.wrong_and_refused(spark, TYPES, as_levels) == (set(), set())
