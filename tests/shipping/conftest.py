from contextlib import closing

import pytest

from tests.shipping.databases import DuckDB, PostgreSQL, SQLite, private_postgresql


@pytest.fixture(scope="session")
def postgresql():
    with private_postgresql() as folder, closing((database := PostgreSQL(folder)).connection):
        yield database


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def database(request):
    if request.param == "postgresql":
        yield request.getfixturevalue("postgresql")
        return
    database = DuckDB() if request.param == "duckdb" else SQLite()
    with closing(database.connection):
        yield database
