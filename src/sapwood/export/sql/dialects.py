"""How each database spells names and values, and how it reads a column."""

import datetime as dt
import math
import re
import sys
from decimal import Decimal
from typing import Any, ClassVar

from sapwood.export.literals import grouped
from sapwood.tree.schema import Kind

# Up to this many characters, a decimal is a whole number over a power of ten, both exact as doubles, so every
# database turns it into the nearest double.
SHORT_DECIMAL = 16
MOST_ARGUMENTS = 100  # SQLite's functions take 127


def _flag_from(text: str, true: str = "TRUE", false: str = "FALSE") -> str:
    """The template that reads a flag through its text, which every type has. Any other value is missing."""
    return (
        f"CASE WHEN LOWER({text}) IN ('true', '1', '1.0') THEN {true}"
        f" WHEN LOWER({text}) IN ('false', '0', '0.0') THEN {false} END"
    )


class Dialect:
    """Standard SQL. In a template, ``{x}`` is the table's column."""

    title: str
    most_nesting = 30  # how deep CASEs may nest
    most_columns = sys.maxsize
    most_bytes = sys.maxsize
    unusable_aliases: tuple[str, ...] = ()  # in lower case: what a subquery cannot call a column, even in quotes
    fence = ""  # ends a subquery whose columns must be worked out once, not pasted into each use
    greatest_of = "GREATEST({})"
    least_of = "LEAST({})"

    double = "DOUBLE"
    timestamp = "TIMESTAMP"
    infinity: str | None = "CAST('{}Infinity' AS DOUBLE)"

    # A column is read as its usual Python driver returns it.
    read_number: str  # NaN must become NULL
    read_widened_number: str | None = None  # single precision with all its binary digits, if that needs other words
    read_text: str  # must compare character by character, whatever the column's collation
    read_bytes = "{x}"  # as UTF-8, for `read_text`
    read_as_sent = "{x}"  # for `read_text`, if a cast alone would lose padding or add a network mask
    read_flag: str  # from a boolean, 0 and 1, or the words true and false
    read_time: ClassVar[dict[Kind, str]]  # encoded; a kind that the database has no type for is stored so
    read_instant: str | None = None  # a DATETIME with a zone, if that needs other words

    def name(self, name: str) -> str:
        if not name or "\0" in name:
            raise self.refusal(f"the name {name!r}", "Rename it")
        return self._quoted(name)

    def _quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def identity(self, name: str) -> str:
        """Two names are one to the database if this is equal."""
        return name.lower()

    def allows_column(self, name: str) -> bool:
        return "\0" not in name

    def value(self, value: Any) -> str:
        if isinstance(value, bool):
            return self.flag(value)
        if isinstance(value, int):
            return str(value)
        if isinstance(value, float):
            return self.number(value)
        if isinstance(value, dt.date):
            return self.moment(value)
        return self.text(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))

    def flag(self, value: bool) -> str:
        return "TRUE" if value else "FALSE"

    def moment(self, value: dt.date) -> str:
        return f"CAST('{value}' AS {self.timestamp if isinstance(value, dt.datetime) else 'DATE'})"

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''").replace("\0", "' || CHR(0) || '") + "'"

    def text_level(self, level: str) -> str:
        """What `read_text` gives for this level."""
        return self.text(level)

    def number(self, value: float) -> str:
        """A literal whose type is double."""
        if not math.isinf(value):
            return self._finite(value)
        if self.infinity is None:
            raise self.refusal("infinity", "Replace it by a number and fit again")
        return self.infinity.format("-" * (value < 0))

    def _finite(self, value: float) -> str:
        digits = repr(value)
        return digits if "e" in digits else digits + "e0"

    def threshold(self, value: float) -> str:
        """A literal that is only compared with a double, and so can often be a plain decimal."""
        digits = repr(value)
        return digits if len(digits) <= SHORT_DECIMAL and "e" not in digits else self._finite(value)

    def among(self, x: str, levels: list[str], negated: bool) -> str:
        if len(levels) == 1:
            return f"{x} {'<>' if negated else '='} {levels[0]}"
        return f"{x} {'NOT IN' if negated else 'IN'} ({', '.join(levels)})"

    def greatest(self, items: list[str]) -> str:
        listed, _ = grouped(items, ", ", MOST_ARGUMENTS, self.greatest_of)
        return self.greatest_of.format(listed) if len(items) > 1 else listed

    def clipped(self, x: str, low: float, high: float) -> str:
        for function, bound in (self.greatest_of, low), (self.least_of, high):
            if math.isfinite(bound):
                x = function.format(f"{x}, {self.number(bound)}")
        return x

    def refusal(self, what: str, cure: str) -> ValueError:
        return ValueError(f"{self.title} cannot express {what}. {cure}, or use another export")


class DuckDB(Dialect):
    title = "DuckDB"
    read_number = "NULLIF(CAST({x} AS DOUBLE), 'NaN')"
    read_text = 'CAST({x} AS VARCHAR) COLLATE "binary"'
    read_bytes = "decode({x})"
    read_flag = _flag_from("CAST({x} AS VARCHAR)")
    read_time: ClassVar = {
        Kind.DATE: "CAST({x} AS DATE) - DATE '1970-01-01'",
        # A cast would round nanoseconds, while reading them from text drops them.
        Kind.DATETIME: "epoch_us(IF(typeof({x}) = 'TIMESTAMP_NS', {x}::VARCHAR::TIMESTAMP, {x}::TIMESTAMP))",
        Kind.TIME: "epoch_us(CAST({x} AS TIME))",
        Kind.DURATION: "epoch_us(CAST({x} AS INTERVAL))",
    }
    read_instant = "epoch_us(CAST({x} AS TIMESTAMPTZ))"


class SQLite(Dialect):
    title = "SQLite"
    most_nesting = 9  # before 3.46, its parser had a stack of 100 entries
    most_columns = 2000
    unusable_aliases = ("true", "false")
    fence = "LIMIT -1 OFFSET 0"
    greatest_of = "max({})"
    least_of = "min({})"
    double = "REAL"
    infinity = "{}9e999"
    read_number = "CASE WHEN CAST({x} AS NUMERIC) = {x} THEN CAST({x} AS REAL) END"  # '' and 'NaN' would cast to 0
    read_text = "CAST({x} AS TEXT) COLLATE BINARY"
    read_flag = _flag_from("{x}", "1", "0")
    # Times are ISO text. SQLite's functions round to milliseconds, so the fraction is read apart.
    read_time: ClassVar = {
        Kind.DATE: "julianday(substr({x}, 1, 10)) - julianday('1970-01-01')",
        Kind.DATETIME: "strftime('%s', substr({x}, 1, 19)) * 1000000 + round(('0' || substr({x}, 20, 7)) * 1e6)",
        Kind.TIME: "strftime('%s', '1970-01-01 ' || substr({x}, 1, 8)) * 1000000"
        " + round(('0' || substr({x}, 9, 7)) * 1e6)",
    }
    read_instant = (
        "strftime('%s', substr({x}, 1, 19) || ltrim(substr({x}, 20), '.0123456789')) * 1000000"
        " + round(('0' || substr({x}, 20, 7)) * 1e6)"
    )

    # SQLite's reading of decimals is not correctly rounded. It is right for one that is not nearly halfway
    # between two doubles and whose exponent is moderate.
    SAFE_ERROR = 0.45  # of the distance between doubles
    MODERATE = 1e80
    RESCALE = 2.0**62

    def flag(self, value: bool) -> str:
        return f"{value:d}"  # to SQLite, TRUE is first of all the name of a column

    def moment(self, value: dt.date) -> str:
        return self.text(str(value))

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''").replace("\0", "' || char(0) || '") + "'"

    def _finite(self, value: float) -> str:
        scaling = ""
        while abs(value) > self.MODERATE:
            value, scaling = value / self.RESCALE, f"{scaling} * {self.RESCALE:.0f}"
        while 0 < abs(value) < 1 / self.MODERATE:
            value, scaling = value * self.RESCALE, f"{scaling} / {self.RESCALE:.0f}"
        digits = repr(value)
        if len(digits) > SHORT_DECIMAL or not self._is_safe(digits, value):
            digits = f"{value:#.18g}"
        return f"({digits}{scaling})" if scaling else digits

    def _is_safe(self, digits: str, value: float) -> bool:
        spacing = math.ulp(math.nextafter(value, 0))  # the smaller one, at a power of two
        return float(abs(Decimal(digits) - Decimal(value))) <= self.SAFE_ERROR * spacing

    def threshold(self, value: float) -> str:
        return self._finite(value)


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    most_columns = 1664
    fence = "OFFSET 0"
    double = "DOUBLE PRECISION"
    infinity = "'{}Infinity'::float8"
    # A REAL is sent as its shortest decimal, 0.7, while a cast makes it 0.699999988079071.
    read_number = "NULLIF(CASE pg_typeof({x}) WHEN 'real'::regtype THEN {x}::text::float8 ELSE {x}::float8 END, 'NaN')"
    read_widened_number = "NULLIF({x}::float8, 'NaN')"
    read_text = 'CAST({x} AS TEXT) COLLATE "C"'
    read_bytes = "convert_from({x}, 'UTF8')"
    read_as_sent = "CASE WHEN {x} IS NOT NULL THEN concat({x}) END"
    read_flag = _flag_from("CAST({x} AS TEXT)")
    read_time: ClassVar = {
        Kind.DATE: "CAST({x} AS DATE) - DATE '1970-01-01'",
        Kind.DATETIME: "EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMP)) * 1000000",
        Kind.TIME: "EXTRACT(EPOCH FROM CAST({x} AS TIME)) * 1000000",
        # To drivers a year has 365 days, and to EXTRACT six hours more.
        Kind.DURATION: "(EXTRACT(EPOCH FROM {x}::interval) - EXTRACT(YEAR FROM {x}::interval) * 21600) * 1000000",
    }
    read_instant = "EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMPTZ)) * 1000000"

    def identity(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")  # it cuts longer names

    def text(self, value: str) -> str:
        if "\0" in value:
            raise self.refusal(f"the text {value!r}", "Remove the NUL character and fit again")
        if "\\" in value:  # in a plain literal, what it means depends on a setting
            return "E" + super().text(value.replace("\\", "\\\\"))
        return super().text(value)

    def _finite(self, value: float) -> str:
        return f"{value}::float8"

    def threshold(self, value: float) -> str:
        return repr(value)


class MySQL(Dialect):
    title = "MySQL"
    most_columns = 1017
    fence = "LIMIT 18446744073709551615"
    timestamp = "DATETIME(6)"
    infinity = None
    read_number = "CAST(CAST({x} AS CHAR) AS DOUBLE)"  # a FLOAT is sent as a decimal of six digits
    read_widened_number = "CAST({x} AS DOUBLE)"
    read_text = "CONVERT({x} USING utf8mb4) COLLATE utf8mb4_0900_bin"  # utf8mb4_bin ignores trailing spaces
    read_flag = "CASE LOWER(CAST({x} AS CHAR)) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {x} + 0 END"
    read_time: ClassVar = {
        Kind.DATE: "DATEDIFF({x}, '1970-01-01')",
        Kind.DATETIME: "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {x})",
        Kind.TIME: "FLOOR(TIME_TO_SEC({x})) * 1000000 + MICROSECOND({x})",
        # Drivers return a TIME as a duration. Any other column holds microseconds.
        Kind.DURATION: "IF(LOCATE(':', {x}), IF(LEFT({x}, 1) = '-', -1, 1)"
        " * ((HOUR({x}) * 3600 + MINUTE({x}) * 60 + SECOND({x})) * 1000000 + MICROSECOND({x})), {x} + 0)",
    }
    read_instant = "UNIX_TIMESTAMP({x}) * 1000000"

    def _quoted(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def allows_column(self, name: str) -> bool:
        return len(name) <= 64 and not name[-1].isspace() and all("\0" < char <= "\uffff" for char in name)

    def text(self, value: str) -> str:
        if "\\" in value or "\0" in value:  # what a backslash means depends on a setting
            return f"_utf8mb4 X'{value.encode().hex()}'"
        return super().text(value)


def _escaped(text: str, quote: str) -> str:
    """For the dialects in which a backslash escapes. Spark replaces ``${...}`` even inside a literal."""
    text = text.replace("\\", "\\\\").replace(quote, "\\" + quote)
    return quote + re.sub(r"[\0-\x1f]|\$(?=\{)", lambda found: f"\\u{ord(found[0]):04x}", text) + quote


class Spark(Dialect):
    title = "Spark"
    timestamp = "TIMESTAMP_NTZ"
    read_number = "nanvl(CAST({x} AS DOUBLE), NULL)"
    read_text = "decode(CAST(CAST({x} AS STRING) AS BINARY), 'UTF-8')"
    read_flag = _flag_from("CAST({x} AS STRING)")
    read_time: ClassVar = {
        Kind.DATE: "unix_date(CAST({x} AS DATE))",
        Kind.DATETIME: "unix_date(CAST({x} AS DATE)) * 86400000000"
        " + (hour({x}) * 60 + minute({x})) * 60000000L + EXTRACT(SECOND FROM {x}) * 1000000",
        Kind.DURATION: "CAST(CAST({x} AS INTERVAL SECOND) AS DECIMAL(24, 6)) * 1000000",
    }
    read_instant = "unix_micros({x})"

    def _quoted(self, name: str) -> str:
        if "${" in name:
            raise self.refusal(f"the name {name!r}", "Rename it")
        return "`" + name.replace("`", "``") + "`"

    def allows_column(self, name: str) -> bool:
        return "${" not in name and "\0" not in name

    def text(self, value: str) -> str:
        return _escaped(value, "'")


class BigQuery(Dialect):
    title = "BigQuery"
    most_columns = 10_000
    most_bytes = 1_000_000
    double = "FLOAT64"
    timestamp = "DATETIME"
    infinity = "CAST('{}Infinity' AS FLOAT64)"
    read_number = "IF(IS_NAN(CAST({x} AS FLOAT64)), NULL, CAST({x} AS FLOAT64))"
    read_text = "COLLATE(CAST({x} AS STRING), '')"
    read_flag = _flag_from("CAST({x} AS STRING)")
    read_time: ClassVar = {
        Kind.DATE: "UNIX_DATE(CAST({x} AS DATE))",
        Kind.DATETIME: "UNIX_MICROS(CAST({x} AS TIMESTAMP))",
        Kind.TIME: "TIME_DIFF({x}, TIME '00:00:00', MICROSECOND)",
    }

    def _quoted(self, name: str) -> str:
        return _escaped(name, "`")

    def allows_column(self, name: str) -> bool:
        return re.fullmatch(r"[\w -]{1,300}", name) is not None

    def text(self, value: str) -> str:
        return _escaped(value, "'")


class SQLServer(Dialect):
    title = "SQL Server"
    most_nesting = 9  # it allows 10, and a surrogate or a term of an equation may add one
    most_columns = 4096
    double = "FLOAT"
    timestamp = "DATETIME2"
    infinity = None
    read_number = "CAST({x} AS FLOAT)"
    # Every collation ignores trailing spaces, so a mark is put after them.
    read_text = "(CAST({x} AS NVARCHAR(MAX)) + N'|') COLLATE Latin1_General_100_BIN2"
    read_flag = "CAST({x} AS BIT)"
    read_time: ClassVar = {
        Kind.DATE: "DATEDIFF(DAY, CAST('1970-01-01' AS DATE), CAST({x} AS DATE))",
        Kind.DATETIME: "DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIME2), CAST({x} AS DATETIME2))",
        Kind.TIME: "DATEDIFF_BIG(MICROSECOND, CAST('00:00' AS TIME), CAST({x} AS TIME))",
    }
    read_instant = "DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIME2), CAST(SWITCHOFFSET({x}, 0) AS DATETIME2))"

    def _quoted(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def identity(self, name: str) -> str:
        return name.lower().rstrip(" ")

    def allows_column(self, name: str) -> bool:
        return len(name) <= 128 and "\0" not in name

    def flag(self, value: bool) -> str:
        return f"CAST({value:d} AS BIT)"

    def text(self, value: str) -> str:
        """A line break is spelt out: after a backslash it would vanish, and a line ``GO`` ends a script."""
        quoted = "N'" + value.replace("'", "''") + "'"
        return re.sub(r"[\0\r\n]", lambda found: f"' + NCHAR({ord(found[0])}) + N'", quoted)

    def text_level(self, level: str) -> str:
        return self.text(level + "|")

    def threshold(self, value: float) -> str:
        """It has no subnormal numbers, so one is rounded down, which parts the others in the same place."""
        if abs(value) < sys.float_info.min:
            value = 0.0 if value >= 0 else -sys.float_info.min
        return self._finite(value)

    def greatest(self, items: list[str]) -> str:
        return f"(SELECT MAX(v) FROM (VALUES {', '.join(f'({item})' for item in items)}) AS items(v))"

    def clipped(self, x: str, low: float, high: float) -> str:
        least, most = self.number(max(low, -sys.float_info.max)), self.number(min(high, sys.float_info.max))
        clipped = f"CASE WHEN v < {least} THEN {least} WHEN v > {most} THEN {most} ELSE v END"
        return f"(SELECT {clipped} FROM (VALUES ({x})) AS answer(v))"


DIALECTS: dict[str, Dialect] = {
    "duckdb": DuckDB(),
    "sqlite": SQLite(),
    "postgresql": PostgreSQL(),
    "mysql": MySQL(),
    "spark": Spark(),
    "bigquery": BigQuery(),
    "sqlserver": SQLServer(),
}
_OTHER_NAMES = {"postgres": "postgresql", "tsql": "sqlserver", "mssql": "sqlserver", "sparksql": "spark"}


def dialect_named(name: str) -> Dialect:
    key = re.sub(r"[ _-]", "", str(name).lower())
    if (dialect := DIALECTS.get(_OTHER_NAMES.get(key, key))) is None:
        raise ValueError(f"there is no SQL dialect {name!r}: choose from {', '.join(DIALECTS)}")
    return dialect
