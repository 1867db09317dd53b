"""Formats that declare their types are read as they declare."""

import datetime as dt
import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from sapwood import read_table


def values(column):
    return column.astype(object).where(column.notna(), None).tolist()


def arff(kind, rows):
    return f"% about\n@relation r\n@attribute a {kind}\n@attribute b {{y,n}} % the class\n@data\n{rows}\n"


@pytest.mark.parametrize(
    ("kind", "rows", "expected"),
    [
        ("real", "00040,y\n01200,n", [40, 1200]),
        ("integer [0,9]", "1 y\n? n", [1, None]),
        ("NUMERIC", "1.5,y, % checked\n\t-2e3\tn", [1.5, -2000]),
        ("real", "{0 3}\n{1 n}", [3, 0]),
        ("{p,q}", "{}\n{0 q, 1 n}", ["p", "q"]),
        ("date", "2020-01-31T10:00:00,y\n?,n", [dt.datetime(2020, 1, 31, 10), None]),
        ("date ddMMyyyy", "31012020,y\n15022020,n", [dt.datetime(2020, 1, 31), dt.datetime(2020, 2, 15)]),
        ('date "MM.dd.yyyy"', "01.02.2024,y\n03.04.2024,n", [dt.datetime(2024, 1, 2), dt.datetime(2024, 3, 4)]),
        ("{NULL,x.,x}", "NULL,y\nx.,n", ["NULL", "x."]),
        ("{'a b','?'}", "'a b',\"y\"\n'?',\t'n'", ["a b", "?"]),
        ("string", "'5% {of}\\n\\'it\\'',y\n' 12',n", ["5% {of}\n'it'", " 12"]),
    ],
)
def test_arff(read, kind, rows, expected):
    frame = read(arff(kind, rows), "t.arff")
    assert (values(frame["a"]), values(frame["b"])) == (expected, ["y", "n"])


@pytest.mark.parametrize(
    ("kind", "rows", "message"),
    [
        ("real", "1,y\nx,n", "column 'a', line 7: 'x' is not a number"),
        ("real", "1,Y", "line 6: 'Y' is not one of the declared levels"),
        ("date", "2020,y", "not a date like yyyy"),
        ("real", "{2 1}", "indices from 0 to 1"),
        ("string", "'a,y", "line 6 has a quote"),
        ("relational", "", "line 3.*not relational"),
    ],
)
def test_broken_arff(read, kind, rows, message):
    with pytest.raises(ValueError, match=message):
        read(arff(kind, rows), "t.arff")


def test_arff_weights_and_compression(read):
    frame = read(gzip.compress(arff("real", "1,y,{2.5}\n2,n\n{0 3}, {4}").encode()), "t.arff.gz")
    assert frame[frame.attrs["weight"]].tolist() == [2.5, 1, 4]
    assert frame["a"].tolist() == [1, 2, 3]


def test_parquet_is_not_repaired(tmp_path):
    columns = {"t": ["NULL", "a", "A ", "Total"], "code": ["1", "2", "3", "4"], "n": [2**60 + 1, None, -999, 0]}
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    assert {name: values(column) for name, column in read_table(path).items()} == columns
    frame = read_table(path, missing=["-999", "NULL"], numeric=["code"])
    assert frame.iloc[0].isna().tolist() == [True, False, False]
    assert (values(frame["code"]), values(frame["n"])) == ([1, 2, 3, 4], [2**60 + 1, None, None, 0])


def test_spss(tmp_path):
    table = pd.DataFrame(
        {"mood": [3, 1, 9, 2], "sex": [1, 2, 2, np.nan], "pay": [10.5, -1, 997, 500], "town": ["NA", "", "x", "y"]}
    )
    pyreadstat.write_sav(
        table,
        path := tmp_path / "t.sav",
        variable_value_labels={
            "mood": {1: "low", 2: "fair", 3: "high", 9: "refused"},
            "sex": {1: "male", 2: "female"},
            "pay": {500: "500 or more"},
        },
        missing_ranges={"mood": [9], "pay": [-1, {"lo": 990, "hi": 999}], "town": ["x"]},
        variable_measure={"mood": "ordinal"},
    )
    frame = read_table(path)
    assert {name: values(column) for name, column in frame.items()} == {
        "mood": ["high", "low", None, "fair"],
        "sex": ["male", "female", "female", None],
        "pay": [10.5, None, None, 500],
        "town": ["NA", None, None, "y"],
    }
    assert frame["mood"].cat.ordered and list(frame["mood"].cat.categories) == ["low", "fair", "high"]


@pytest.mark.parametrize("version", [114, 118])
def test_stata(tmp_path, version):
    table = pd.DataFrame({"plan": pd.Categorical(["free", None]), "day": pd.to_datetime(["2024-01-31", None])})
    table.to_stata(tmp_path / "t.dta", write_index=False, version=version, convert_dates={"day": "td"})
    frame = read_table(io.BytesIO((tmp_path / "t.dta").read_bytes()))
    assert (values(frame["plan"]), values(frame["day"])) == (["free", None], [dt.datetime(2024, 1, 31), None])


def test_sas_transport(tmp_path, read):
    pyreadstat.write_xport(pd.DataFrame({"x": [1.5, np.nan], "g": ["a", "b"]}), tmp_path / "t.xpt")
    assert values(read_table(tmp_path / "t.xpt")["x"]) == [1.5, None]
    with pytest.raises(ValueError, match=r"cannot be read as \.sas7bdat"):
        read("a,b\n1,2\n", "t.sas7bdat")
