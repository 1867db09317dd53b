"""Databases that run the exported SQL. Each one's text columns ignore case, as a user's might."""

import datetime as dt
import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import duckdb
import psycopg
import pyarrow as pa
import pymysql
import pytest

from sapwood.tree.schema import Kind


def storage(column):
    """Which type of column a user would keep this feature in."""
    if column.levels:
        return {str: "text", bool: "flag"}.get(type(column.levels[0])) or (
            "whole" if all(isinstance(level, int) for level in column.levels) else "number"
        )
    if column.kind is Kind.DATETIME and column.time_zone:
        return "instant"
    return {Kind.DATE: "datetime", Kind.IGNORED: "text"}.get(column.kind, column.kind.value)


class Database:
    types: ClassVar = {
        "number": "DOUBLE PRECISION",
        "whole": "BIGINT",
        "flag": "BOOLEAN",
        "datetime": "TIMESTAMP",
        "instant": "TIMESTAMPTZ",
        "time": "TIME",
        "duration": "INTERVAL",
    }

    def quoted(self, name):
        return '"' + name.replace('"', '""') + '"'

    def store(self, model, rows):
        """Make the table t. Of the missing numbers, every other one is NULL and the rest are NaN."""
        kinds = {column.name: storage(column) for column in model.tree_.schema.columns}
        listed = "".join(f", {self.quoted(name)} {self.types[kinds[name]]}" for name in rows)
        self.execute("DROP TABLE IF EXISTS t")
        self.execute(f"CREATE TABLE t (id INTEGER{listed})")
        records = [
            [i, *(None if x != x and (i % 2 or kinds[name] != "number") else x for name, x in row.items())]
            for i, row in enumerate(rows.to_dict("records"))
        ]
        self.insert(records)

    def execute(self, sql):
        return self.connection.execute(sql)

    def answers(self, model, rows, **options):
        """The exported query's columns, in the order of the rows."""
        self.store(model, rows)
        found = self.execute(model.to_sql("t", self.dialect, keep="id", **options)).fetchall()
        ids, *columns = zip(*sorted(found), strict=True)
        assert ids == tuple(range(len(rows)))
        return columns


class DuckDB(Database):
    dialect = "duckdb"
    types: ClassVar = {**Database.types, "text": "VARCHAR COLLATE NOCASE"}

    def __init__(self):
        self.connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.execute("SET TimeZone = 'Asia/Shanghai'")

    def insert(self, records):
        columns = {f"c{j}": pa.array(cells) for j, cells in enumerate(zip(*records, strict=True))}
        self.connection.from_arrow(pa.table(columns)).insert_into("t")


class SQLite(Database):
    dialect = "sqlite"
    types: ClassVar = {**Database.types, "text": "TEXT COLLATE NOCASE"}

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def insert(self, records):
        def stored(x):
            if isinstance(x, dt.timedelta):
                return x // dt.timedelta(microseconds=1)
            if isinstance(x, dt.datetime) and x.tzinfo:
                return str(x.astimezone(dt.timezone(dt.timedelta(hours=5, minutes=30))))
            if isinstance(x, float) and math.isnan(x):
                return ""  # what importing a CSV file leaves for a missing value
            return str(x) if isinstance(x, dt.date | dt.time) else x

        marks = ", ".join("?" * len(records[0]))
        self.connection.executemany(f"INSERT INTO t VALUES ({marks})", [list(map(stored, r)) for r in records])


class PostgreSQL(Database):
    dialect = "postgresql"
    types: ClassVar = {**Database.types, "text": "TEXT COLLATE caseless"}

    def __init__(self, socket_folder):
        self.connection = psycopg.connect(host=str(socket_folder), port=5432, user="postgres", autocommit=True)
        self.execute("SET TIME ZONE 'Asia/Shanghai'")
        self.execute("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")

    def insert(self, records):
        with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
            for record in records:
                copy.write_row(record)


class MySQL(Database):
    dialect = "mysql"
    types: ClassVar = {
        **Database.types,
        "text": "TEXT COLLATE utf8mb4_0900_ai_ci",
        "datetime": "DATETIME(6)",
        "instant": "TIMESTAMP(6) NULL",
        "time": "TIME(6)",
        "duration": "TIME(6)",
    }

    def __init__(self, socket):
        self.connection = pymysql.connect(unix_socket=socket, user="root", autocommit=True)
        for statement in "CREATE DATABASE tests", "USE tests", "SET time_zone = '+08:00'":
            self.execute(statement)

    def quoted(self, name):
        return "`" + name.replace("`", "``") + "`"

    def execute(self, sql):
        (cursor := self.connection.cursor()).execute(sql)
        return cursor

    def insert(self, records):
        def stored(x):
            if isinstance(x, dt.datetime) and x.tzinfo:
                return x.astimezone(dt.timezone(dt.timedelta(hours=8))).replace(tzinfo=None)
            if isinstance(x, dt.timedelta):  # the driver misspells negative ones
                seconds, micro = divmod(abs(x) // dt.timedelta(microseconds=1), 10**6)
                return f"{'-' * (x.days < 0)}{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}.{micro:06}"
            return None if x != x else x

        marks = ", ".join(["%s"] * len(records[0]))
        self.connection.cursor().executemany(f"INSERT INTO t VALUES ({marks})", [list(map(stored, r)) for r in records])


def lacking(program):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")


@contextmanager
def private_mysql():
    """A throw-away server that listens only on a Unix socket in its own folder."""
    mysqld = shutil.which("mysqld") or lacking("MySQL's mysqld")
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/socket"
        command = [Path(mysqld).resolve(), "--no-defaults", f"--datadir={folder}/data", f"--log-error={folder}/log"]
        command += ["--user=root"] * (os.geteuid() == 0)
        subprocess.run([*command, "--initialize-insecure"], check=True)
        settings = "--skip-networking", "--mysqlx=OFF", "--skip-log-bin", "--innodb-flush-log-at-trx-commit=0"
        with subprocess.Popen([*command, f"--socket={socket}", *settings]) as server:
            try:
                while not Path(socket).exists():
                    assert server.poll() is None, Path(folder, "log").read_text()
                    time.sleep(0.1)
                yield socket
            finally:
                server.kill()


@contextmanager
def private_postgresql():
    """A throw-away cluster that listens only on a Unix socket in its own folder."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if initdb is None:
        lacking("PostgreSQL's initdb")
    owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        settings = f"-c listen_addresses='' -c port=5432 -c unix_socket_directories={folder} -c fsync=off -c jit=off"
        run("pg_ctl", "start", "--timeout=600", "--log=log", "-o", settings)
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "--timeout=600", "--mode=immediate")
