"""What kind each column is, and what each cell means."""

from datetime import UTC, datetime, time

import numpy as np
import pandas as pd
import pytest

from sapwood.files.identifiers import why_not_a_feature

MISSING = ["", " ", "n/a", "NA", "?", "#DIV/0!", "#N/A", "-", "None", "null", "NaN", "未知", r"\N"]


@pytest.mark.parametrize("cell", MISSING)
def test_a_missing_value_does_not_spoil_numbers_or_dates(column, cell):
    assert column("1.5", cell, "-2") == [1.5, None, -2]
    assert column(cell, "1,200.5", "2") == [None, 1200.5, 2]
    assert column("2024-01-31", cell) == [datetime(2024, 1, 31), None]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1,234.5", 1234.5),
        ("1,234", 1234),
        ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567", 1234567),
        ("3,5", 3.5),
        (" 7 ", 7),
        ("1.5E+03", 1500),
        ("１２．５", 12.5),
        ("−5", -5),
        ("(5.5)", -5.5),
        ("5.5-", -5.5),
        ("$-5", -5),
        ("-$5", -5),
        ("($1,000)", -1000),
        (" $   1,200.50 ", 1200.5),
        (" $-   ", 0),
        ("5 €", 5),
        ("100元", 100),
        ("Infinity", np.inf),
    ],
)
def test_one_number_in_another_spelling(column, cell, number):
    assert column(*["2.25"] * 20, cell)[-2:] == [2.25, number]


def test_a_late_missing_value_or_spelling_is_met_like_an_early_one(column):
    values = column(*map(str, range(30_000)), "n/a", "1,234.5")
    assert values[-3:] == [29_999, None, 1234.5]


def test_percentages(column):
    assert column("12%", "5.6 %", "0") == [0.12, 0.056, 0]
    assert column("0.11", "12%", "0.13") == [0.11, 0.12, 0.13]
    assert column("11", "12%", "13") == [11, 12, 13]
    with pytest.raises(ValueError, match=r"line 3: '0.5%' stands among numbers"):
        column("0.4", "0.5%", "0.6")


def test_units(column):
    assert column("1.5 kg", "2 kg", "n/a") == [1.5, 2, None]
    assert column("2D", "3D", "2D") == ["2D", "3D", "2D"]
    assert column("1st", "2nd", "3rd") == ["1st", "2nd", "3rd"]


@pytest.mark.parametrize("stray", ["about 12", "10k", "3 lb", "<0.5", "1.2.3", "10²", "12,3,4"])
def test_a_stray_among_numbers_is_named(column, stray):
    cells = [str(i * 7) for i in range(30)]
    with pytest.raises(ValueError, match=f"column 'x', line 32: '{stray}' is not a number"):
        column(*cells, stray)
    assert column(*cells, stray, missing=[stray])[-2:] == [203, None]
    assert column(*cells, stray, categorical=["x"])[-2:] == ["203", stray]


def test_numbers_in_two_units_are_refused(column):
    with pytest.raises(ValueError, match="line 32: '€5' is not a number"):
        column(*(f"${i}.5" for i in range(30)), "€5")
    with pytest.raises(ValueError, match="is not a number"):
        column(*(f"{i} {'kg' if i % 2 else 'lb'}" for i in range(60)))


def test_labels_that_look_like_numbers(column):
    assert column("0", "1", "2", "3+", "3+") == ["0", "1", "2", "3+", "3+"]
    assert column(*"4686464", "rotary")[-2:] == ["4", "rotary"]
    assert column("007", "123", "045") == ["007", "123", "045"]
    assert column("007", "123", numeric=["x"]) == [7, 123]
    assert column("110101199003070011", "110101199003070012")[1] == "110101199003070012"
    tickets = [f"PC {i}" if i % 4 == 0 else str(i + 1000) for i in range(200)]
    assert column(*tickets) == tickets


def test_a_mark_that_could_mean_either_follows_the_file_or_stops(column, read):
    assert column("1.234", "12,5", separator=";") == [1234, 12.5]
    assert column("1.234", "12.5", separator=";") == [1.234, 12.5]
    assert read("a;b\n1.234;0,5\n2.000;1,5\n")["a"].tolist() == [1234, 2000]
    with pytest.raises(ValueError, match=r"line 3: '1,234' is 1234 with .* `decimal=','`"):
        column("5", "1,234", separator=";")
    assert column("5", "1,234", separator=";", decimal=",") == [5, 1.234]


def test_a_number_can_be_named_as_missing(column):
    assert column("1", "-999", "2.5", missing=["-999"]) == [1, None, 2.5]
    assert column("1", "-999.0", "2.5", missing=["-999"]) == [1, None, 2.5]


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-01-31", "2024-02-03"),
        ("2024/1/31", "2024/2/3"),
        ("2024年1月31日", "2024年2月3日"),
        ("31/01/2024", "03/02/2024"),
        ("1/31/2024", "2/3/2024"),
        ("1/31/24", "2/3/24"),
        ("31.01.2024", "03.02.2024"),
        ("31 Jan 2024", "3rd February 2024"),
        ("31JAN2024", "03FEB2024:00:00:00"),
        ("31-Jan-24", "03-Feb-24"),
        ("Jan 31, 2024", "Sat, Feb 3, 2024"),
        ("31/01/2024", "2024-02-03"),
    ],
)
def test_date_spellings(column, cells):
    assert column(*cells) == [datetime(2024, 1, 31), datetime(2024, 2, 3)]


def test_day_and_month_are_never_guessed(column):
    with pytest.raises(ValueError, match=r"line 3: '01/02/2024' .* `dates='day-first'` or `dates='month-first'`"):
        column("05/05/2024", "01/02/2024")
    assert column("01/02/2024", "01/03/2024", dates="month-first")[0] == datetime(2024, 1, 2)
    with pytest.raises(ValueError, match="line 4: '01/31/2024' is not a day-first date"):
        column("30/01/2024", "31/01/2024", "01/31/2024")
    with pytest.raises(ValueError, match="year-first"):
        column("24/01/15", "24/01/16")
    with pytest.raises(ValueError, match="line 4: '2023-02-29' is not a date"):
        column("2023-02-27", "2023-02-28", "2023-02-29")


def test_clocks_and_zones(column):
    assert column("1/31/2024 12:05 AM", "1/31/2024 1:05:30 PM") == [
        datetime(2024, 1, 31, 0, 5),
        datetime(2024, 1, 31, 13, 5, 30),
    ]
    assert column("2024-01-31T10:00:00Z", "2024-01-31T18:00:00+08:00") == [datetime(2024, 1, 31, 10, tzinfo=UTC)] * 2
    assert column("9:30", "17:45:10") == [time(9, 30), time(17, 45, 10)]


def test_versions_and_ranges_are_not_dates(column):
    for cells in (["1.2.10", "1.3.11"], ["10-19", "20-29"], ["1-2-3", "4-4-2"]):
        assert column(*cells) == cells


@pytest.mark.parametrize("spelling", [" café au lait", "CAFÉ AU LAIT", "cafe\u0301 au  lait", "ｃａｆé au\u00a0lait."])
def test_a_level_stays_one(column, spelling):
    assert column(spelling, "café au lait", "tea", "café au lait")[0] == "café au lait"


def test_none_and_na_are_levels_among_words(column):
    assert column("None", "NA", "EU", "", "?", "#N/A") == ["None", "NA", "EU", None, None, None]


def test_case_that_may_be_meant_stops(column):
    genes = ["AA", "Aa", "aa"] * 3
    with pytest.raises(ValueError, match="line 4: 'aa' may or may not be the same as 'Aa'"):
        column(*genes)
    assert column(*genes, case="keep") == genes
    assert len(set(column(*genes, case="merge"))) == 1
    assert set(column(*["M", "m", "M", "F"] * 3)) == {"M", "F"}


def test_booleans(column):
    assert column("TRUE", "false", "NA") == [True, False, None]


def test_counters_are_told_from_measurements():
    random = np.random.default_rng(0)

    def why(values, name="x"):
        return why_not_a_feature(pd.Series(values, name=name))

    assert why(range(1, 18)) == "row counter"
    assert why([*range(1, 9), *range(10, 16)]) == "row counter"
    assert why(range(1, 5), "No.") == "row counter"
    assert why([1, 2, 3, 5, 8, 13, 21]) is None
    assert why(random.permutation(150) + 1000) == "ID number"
    assert why(np.sort(random.choice(600, 300, replace=False))) == "ID number"
    assert why(random.choice(10**9, 50), "CustomerID") == "ID number"
    assert why(random.choice(10**9, 50), "Kundennr.") == "ID number"
    assert why(range(1950, 2020), "year") is None
    assert why(random.integers(1, 20, 500), "store_id") is None
    for rows in (10, 30, 100, 1000, 100_000):
        for scale in (10, 100, 10**4, 10**7):
            assert why(random.integers(0, scale, rows)) is None
            assert why(np.rint(random.lognormal(np.log(scale), 1, rows)), "amount paid") is None
