"""A table's column as the feature that the model knows: in the database's own types, by the model's reading rules."""

import ipaddress
from typing import Any

import numpy as np
import pandas as pd

from sapwood.data.values import encoded_missing_codes, encoder
from sapwood.export.sql.dialects import Dialect
from sapwood.tree.schema import Column, Kind

_TIME_KINDS = {"datetime": Kind.DATETIME, "time": Kind.TIME, "duration": Kind.DURATION}


class ColumnReader:
    """Reads one column. ``cuts`` are those that the tree makes in it."""

    def __init__(self, column: Column, dialect: Dialect, cuts: np.ndarray) -> None:
        self.column, self.dialect = column, dialect
        self.read_number = (_are_widened(cuts) and dialect.read_widened_number) or dialect.read_number
        self.read_level, self.literals = self._levels()

    def _levels(self) -> tuple[str, list[str]]:
        """The template that reads a level, and what it gives for each."""
        column, dialect = self.column, self.dialect
        levels: tuple[Any, ...] = column.levels
        types = set(map(type, levels))
        if column.level_type in _TIME_KINDS:
            return self._time_levels(Column(column.name, _TIME_KINDS[column.level_type]))
        if str in types:
            return self._text_template(), [dialect.text_level(str(level)) for level in levels]
        if types == {bool}:
            return dialect.read_flag, list(map(dialect.flag, levels))
        return self.read_number if float in types else "{x}", [dialect.value(level + 0) for level in levels]

    def _text_template(self) -> str:
        texts = list(map(str, self.column.levels))
        if self.column.level_type == "bytes":
            if any("\\x" in text for text in texts):
                raise self.dialect.refusal(f"the binary levels of {self.column.name!r}", "Make them text and fit again")
            return self.dialect.read_text.format(x=self.dialect.read_bytes)
        if any(text.endswith(" ") for text in texts) or all(map(_is_address, texts)):
            return self.dialect.read_text.format(x=self.dialect.read_as_sent)
        return self.dialect.read_text

    def _time_levels(self, times: Column) -> tuple[str, list[str]]:
        """Each database spells times in its own way, so they are compared as microseconds."""
        values: Any = self.column.levels
        if times.kind is Kind.DURATION:  # Python's own spelling of a negative one is "-1 day, 23:00:00"
            values = [text.replace(", ", " +") if text[0] == "-" else text for text in values]
        encoded = list(map(encoder(times), values))
        zoned = times.kind is not Kind.DURATION and any(pd.Timestamp(text).tzinfo for text in values)
        if zoned or len(set(encoded)) < len(encoded):
            what = f"the levels of {times.name!r}, which have {'a time zone' if zoned else 'nanoseconds'}"
            raise self.dialect.refusal(what, "Make them text, or leave the column out of categorical_features")
        return self._time_template(times), list(map(self.dialect.number, encoded))

    def _time_template(self, column: Column) -> str:
        dialect = self.dialect
        template = (column.time_zone and dialect.read_instant) or dialect.read_time.get(column.kind, "{x}")
        return f"CAST({template} AS {dialect.double})"

    def level(self, x: str) -> str:
        """One of `literals`; anything else counts as missing."""
        column, level = self.column, self.read_level.format(x=x)
        read_as = [
            f"WHEN {literal} THEN NULL"
            for own, literal in zip(column.levels, self.literals, strict=True)
            if own not in column.codes
        ]
        for text, _ in column.spellings:
            if text in column.codes:  # a column of numbers that has missing values often holds 1 as 1.0
                forms = [text, f"{text}.0"] if text.isdecimal() and f"{text}.0" not in column.codes else [text]
                own = self.literals[column.codes[text]]
                read_as += [f"WHEN {self.dialect.text_level(form)} THEN {own}" for form in forms]
        return f"CASE {level} {' '.join(read_as)} ELSE {level} END" if read_as else level

    def number(self, x: str) -> str:
        """The encoded number; NULL if it is missing."""
        column, dialect = self.column, self.dialect
        if column.levels:
            positions = " ".join(f"WHEN {literal} THEN {k}" for k, literal in enumerate(self.literals))
            return f"CAST(CASE {self.level(x)} {positions} END AS {dialect.double})"
        number = (self.read_number if column.kind is Kind.NUMBER else self._time_template(column)).format(x=x)
        for code in encoded_missing_codes(column):
            number = f"NULLIF({number}, {dialect.number(code)})"
        if texts := [dialect.text_level(code) for code in column.missing_codes if isinstance(code, str)]:
            is_code = dialect.among(dialect.read_text.format(x=x), texts, negated=False)
            number = f"CASE WHEN {is_code} THEN NULL ELSE {number} END"
        return number


def _are_widened(cuts: np.ndarray) -> bool:
    """Whether the cuts show that training had single-precision numbers as 0.699999988079071, and not as 0.7."""
    with np.errstate(over="ignore"):
        narrow = cuts.astype(np.float32)
    return bool((narrow == cuts).all() and (narrow.astype(str).astype(np.float64) != cuts).any())


def _is_address(text: str) -> bool:
    try:
        return bool(ipaddress.ip_interface(text))
    except ValueError:
        return False
