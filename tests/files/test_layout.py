"""One table, saved in many ways, is read as the same frame."""

import csv
import datetime as dt
import gzip
import io

import openpyxl
import pandas as pd
import pytest

from sapwood import read_table
from sapwood.files import Options, TableFile, delimited, table
from sapwood.tree.schema import Column

HEADER = "城市,amount,count,label\n"
BODY = "北京,1.5,3,是\n上海,20.25,4,否\n北京,,5,否\n广州,-3,6,是\n"
CLEAN = HEADER + BODY
EXPECTED = pd.DataFrame(
    {
        "城市": ["北京", "上海", "北京", "广州"],
        "amount": [1.5, 20.25, None, -3],
        "count": [3, 4, 5, 6],
        "label": ["是", "否", "否", "是"],
    }
)
SAVED = {
    "clean": CLEAN,
    **{encoding: CLEAN.encode(encoding) for encoding in ("gbk", "utf-8-sig", "utf-16")},
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + BODY.replace("\n", ",\n"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "销售报表,,,\n,,,\n" + CLEAN,
    "details": "Exported:,2024-01-01,,\n# source: ledger\n" + CLEAN,
    "groups": "Place,Figures,,\n" + CLEAN,
    "merged groups": "城市,Figures,,label\n,amount,count,\n" + BODY,
    "units": HEADER + ",(kg),pcs,\n" + BODY,
    "empty rows": HEADER + "\n,,,\n  \n" + BODY + ",,,\n\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "total": CLEAN + "Total,18.75,18,\n",
    "short total": CLEAN + "合计,18.75\n",
    "total on top": HEADER + "总计,18.75,18,\n" + BODY,
    "unlabelled total": CLEAN + ",18.75,18,\n",
    "average and note": CLEAN + "Total,18.75,18,\nAverage,6.25,4.5,\n,,,\nSource: ledger,,,\n",
    "subtotal": CLEAN.replace("否\n北京", "否\nEast Total,21.75,7,\n北京"),
    "header again": CLEAN.replace("否\n北京", f"否\n{HEADER}北京"),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_same_frame(read, way):
    pd.testing.assert_frame_equal(read(SAVED[way]), EXPECTED)


def test_what_was_left_out_is_said(read):
    assert read(("Title\n" + SAVED["total"]).encode("gbk")).attrs["notes"] == [
        "decoded as GB18030",
        "skipped 1 line above the header",
        "not data: totals (1)",
    ]
    assert read(CLEAN).attrs["notes"] == []
    assert read(SAVED["trailing separator"]).attrs["notes"] == ["not data: empty columns (1)"]


def test_a_level_called_total_or_average_is_data(read):
    assert len(read("rating,x\ngood,1\naverage,2\npoor,3\naverage,4\n")) == 4
    assert len(read("firm,x,class\nShell,1,a\nBP,2,b\nTotal,3,a\n")) == 3
    assert len(read("firm,x\n" + "Total,1\nShell,2\nTotal,3\n" * 5)) == 15


def test_a_total_under_numbers_alone(read):
    assert read("id,x,y\n1,2,3\n2,5,6\nTotal,7,9\n")["id"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a,b\n0,1,x\n1,2,y\n", ["column 1", "a", "b"]),
        ('"a","b"\n"1",1,"x"\n"2",2,"y"\n', ["column 1", "a", "b"]),
        ("country,2019,2020\nChile,1,2\nPeru,3,4\n", ["country", "2019", "2020"]),
        ("0,1,2\n1.5,2,3\n4,5,6\n", ["0", "1", "2"]),
        ("name,city\nAnn,Oslo\nBob,Rome\n", ["name", "city"]),
        ('"net\nweight",b\n1,2\n', ["net weight", "b"]),
        ("x\n1\n2\n", ["x"]),
    ],
)
def test_headers(read, text, names):
    assert read(text).columns.tolist() == names


def test_a_file_without_names(read):
    text = "5.1,3.5,setosa\n4.9,3.0,setosa\n7.0,3.2,versicolor\n"
    with pytest.raises(ValueError, match=r"line 1 .* looks like data.*`header=0`"):
        read(text)
    assert read(text, header=0)["column 1"].tolist() == [5.1, 4.9, 7.0]
    assert read("junk,junk,junk\n\n" + text, header=3).columns.tolist() == ["5.1", "3.5", "setosa"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (HEADER, "column names but no rows"),
        ("a,b,a\n1,2,3\n", "2 columns are called 'a'"),
        (CLEAN + "x,1,2,3,4\n", "line 6 has 5 cells, but the table has 4"),
        (CLEAN + "\n\nx,1\n", "line 8 has 2 cells"),
        (CLEAN + 'x,1,2,"是\ny,1,2,否\n', "line 6 has a quote that is not closed"),
        ('T\n\na,b\n"two\nlines",1.5\n\nx,2.5\ny,oops\n', "column 'b', line 8: 'oops'"),
        ('a,b,y\n1,"x,p\n2,z,q\n3,"k",p\n', "line 2 has a quote that is not closed"),
        (b"PK\x03\x04 broken", "cannot be read as a workbook"),
        (b"PAR1 broken", "cannot be read as Parquet"),
        (b"\x89PNG\r\n\x1a\n\x81\x00\xff" * 9, "not text"),
        (b"a,b\n" + b"1,2\n" * 300_000 + "1,是\n".encode("gbk"), "Pass `encoding`"),
        ("," * 100_001 + "\n", "the limit is 100,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_gets_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_overrule(read):
    assert read("город:x\nМосква:1\n".encode("cp1251"), encoding="cp1251", separator=":").iloc[0, 0] == "Москва"
    with pytest.raises(ValueError, match="is not known"):
        read(CLEAN, encoding="klingon")


def test_other_containers(read):
    pd.testing.assert_frame_equal(read(gzip.compress(CLEAN.encode()), "table.csv.gz"), EXPECTED)
    pd.testing.assert_frame_equal(read(EXPECTED.to_parquet(), "table.PARQUET"), EXPECTED)
    pd.testing.assert_frame_equal(read_table(io.BytesIO(CLEAN.encode("gbk"))), EXPECTED)


def test_a_format_that_is_not_read_is_named(read):
    with pytest.raises(ValueError, match="json files are not read"):
        read(EXPECTED.to_json(), "table.json")


def workbook(sheets, merge=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_workbooks(read):
    rows = [[None, *row] for row in csv.reader(SAVED["total"].splitlines())]
    rows[1][2] = 1.5
    book = workbook({"Read me": [["See the next sheet"]], "Sales": [[], [None, "Title"], *rows]})
    pd.testing.assert_frame_equal(read(book, "table.xlsx"), EXPECTED)
    pd.testing.assert_frame_equal(read(book, "table.xlsx", sheet=2), EXPECTED)
    with pytest.raises(ValueError, match=r"no sheet 'Sale' \(did you mean 'Sales'"):
        read(book, "table.xlsx", sheet="Sale")


def test_cells_of_a_workbook(read):
    rows = [
        ["region", "day", "paid", "typed", "true"],
        ["east", dt.date(2024, 2, 3), True, "1.234", 1.234],
        [None, dt.datetime(2024, 2, 4, 5, 6), False, "0,5", "#DIV/0!"],
    ]
    frame = read(workbook({"a": rows}, merge="A2:A3"), "table.xlsx")
    assert frame.iloc[0].tolist() == ["east", pd.Timestamp("2024-02-03"), True, 1234, 1.234]
    assert frame.iloc[1].tolist()[:4] == ["east", pd.Timestamp("2024-02-04 05:06"), False, 0.5]


def test_arff(read):
    text = (
        "% a comment\n@RELATION r\n@attribute 'net weight' numeric\n@ATTRIBUTE grade {1,2}\n"
        "@attribute 城市{a,A,'it\\'s, so'}\n@data\n1.5, 1, a\n% another\n?,2,A\n3,1,'it\\'s, so'\n"
    )
    frame = read(text, "table.arff")
    assert frame.fillna({"net weight": 0}).to_dict("list") == {
        "net weight": [1.5, 0, 3],
        "grade": ["1", "2", "1"],
        "城市": ["a", "A", "it's, so"],
    }
    with pytest.raises(ValueError, match="line 11 has 2 cells"):
        read(text + "1,2\n", "table.arff")


def test_streamed_blocks_add_up_to_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1024)
    monkeypatch.setattr(table, "BLOCK_CELLS", 1000)
    path = tmp_path / "long.csv"
    text = "name,x\n" + "".join(f"row {i},{i}\n" for i in range(20_000))
    path.write_text(text + "Total,199990000\n")
    blocks = list(TableFile(path, Options()).read_as([Column("x")], stream=True))
    assert len(blocks) > 5
    assert pd.concat(block.frame for block in blocks)["x"].tolist() == list(range(20_000))
    path.write_text(text + "last,oops\n")
    with pytest.raises(ValueError, match="line 20002: 'oops'"):
        list(TableFile(path, Options()).read_as([Column("x")], stream=True))
