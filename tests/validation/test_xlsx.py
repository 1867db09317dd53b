"""The plain table writer, read back by openpyxl."""

import datetime as dt
import io

import openpyxl
import pyarrow as pa
import pytest

from sapwood.files.xlsx import write_xlsx


def written(*blocks):
    write_xlsx(stream := io.BytesIO(), blocks)
    return openpyxl.load_workbook(stream).active


def test_text_stays_text():
    texts = ["=1+1", "{=A1}", "http://example.com", "007", "<r>x</r>", "<r><t>x</t></r>", " 好瓜 & "]
    cells = [row[0] for row in written(pa.table({"=name": texts})).rows]
    assert [cell.value for cell in cells] == ["=name", *texts]
    assert all(cell.data_type == "s" and cell.hyperlink is None for cell in cells)


def test_values_keep_their_types_across_blocks():
    table = pa.table(
        {
            "number": [0.125, float("nan"), float("inf")],
            "account": [12, None, 1234567890123456789],
            "flag": [True, False, None],
            "day": [dt.date(2020, 2, 29), None, dt.date(1850, 1, 1)],
            "zoned": [dt.datetime(2020, 1, 1, 12, tzinfo=dt.UTC), None, None],
        }
    )
    assert list(written(table[:0], table[:1], table[1:]).values)[1:] == [
        (0.125, 12, True, dt.datetime(2020, 2, 29), "2020-01-01 12:00:00+00:00"),
        (None, None, False, None, None),
        ("inf", "1234567890123456789", None, "1850-01-01", None),
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": pa.nulls(1_048_576)}, "1,048,575 rows"),
        ({str(j): [1] for j in range(16_385)}, "16,384 columns"),
        ({"a": ["x" * 32_768]}, "32,767 characters"),
    ],
)
def test_what_excel_cannot_hold_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        written(pa.table(columns))
