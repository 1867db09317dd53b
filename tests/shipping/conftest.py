from contextlib import closing

import pytest

from tests.shipping.databases import DuckDB, MySQL, PostgreSQL, SQLite, private_mysql, private_postgresql


@pytest.fixture(scope="session")
def postgresql():
    with private_postgresql() as folder, closing((database := PostgreSQL(folder)).connection):
        yield database


@pytest.fixture(scope="session")
def mysql():
    with private_mysql() as socket, closing((database := MySQL(socket)).connection):
        yield database


@pytest.fixture(params=["duckdb", "sqlite", "postgresql", "mysql"])
def database(request):
    if request.param in ("postgresql", "mysql"):
        yield request.getfixturevalue(request.param)
        return
    database = DuckDB() if request.param == "duckdb" else SQLite()
    with closing(database.connection):
        yield database
