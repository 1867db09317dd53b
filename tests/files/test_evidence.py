"""A row is dropped, a value changed and a column set aside only on evidence."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sapwood.files import Options, TableFile
from sapwood.files import table as table_module
from sapwood.files.identifiers import find_id_columns
from sapwood.tree.schema import Column, Kind


@pytest.fixture
def sales():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"region": np.repeat(["East", "North", "West"], [5, 1, 6]), "shop": [f"s{i}" for i in range(12)]}
    )
    return table.assign(units=random.integers(1, 90, 12), amount=random.lognormal(7, 1, 12))


def summary(rows, region, shop="", how="sum"):
    return pd.DataFrame([{"region": region, "shop": shop, **rows[["units", "amount"]].agg(how)}])


LAYOUTS = {
    "subtotals": lambda t: [
        *(p for name, g in t.groupby("region") for p in (g, summary(g, f"{name} Total"))),
        summary(t, "Grand Total"),
    ],
    "subtotals beside their group": lambda t: [
        p for name, g in t.groupby("region") for p in (g, summary(g, name, "小计"))
    ],
    "subtotals of LibreOffice": lambda t: [
        *(p for name, g in t.groupby("region") for p in (g, summary(g, f"{name} Result"))),
        summary(t, "Grand Total"),
    ],
    "subtotals without labels": lambda t: [
        *(p for _, g in t.groupby("region") for p in (g, summary(g, ""))),
        summary(t, ""),
    ],
    "totals above their rows": lambda t: [
        p for name, g in t.groupby("region") for p in (summary(g, f"Total {name}"), g)
    ],
    "on top and below": lambda t: [summary(t, "Total"), t, summary(t, "Average", how="mean")],
    "statistics": lambda t: [t, *(summary(t, how.title(), how=how) for how in ("mean", "median", "min", "max", "std"))],
    "all": lambda t: [t, summary(t, "All")],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("style", ["{:.2f}", "${:,.0f}"])
def test_totals_that_add_up_are_left_out(read, sales, layout, style):
    text = pd.concat(LAYOUTS[layout](sales)).assign(amount=lambda t: t["amount"].map(style.format)).to_csv(index=False)
    assert read(text)["shop"].tolist() == sales["shop"].tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_do_not_depend_on_the_blocks(tmp_path, monkeypatch, sales, layout):
    monkeypatch.setattr(table_module, "BLOCK_CELLS", 1)
    monkeypatch.setattr(table_module, "FOOT_ROWS", 0)
    pd.concat(LAYOUTS[layout](sales)).to_csv(tmp_path / "t.csv", index=False)
    file = TableFile(tmp_path / "t.csv", Options())
    (whole,) = file.grid.blocks(False)
    file.grid.blocks = lambda stream: map(pa.table, whole.to_batches(4)) if stream else iter([whole])
    frames = [block.frame for block in file.read_as([Column("shop", Kind.CATEGORY)], stream=True)]
    assert len(frames) > 2 and pd.concat(frames)["shop"].tolist() == sales["shop"].tolist()


def test_a_label_far_to_the_right(read):
    rows = (
        "1,a,p,x,100.5\n2,a,q,x,200.25\n,,,Subtotal,300.75\n3,b,p,x,11\n4,b,p,x,12\n,,,Subtotal,23\n,,,Total,323.75\n"
    )
    assert read("n,who,what,how,amount\n" + rows)["n"].tolist() == [1, 2, 3, 4]


def test_a_few_digits_inside_a_table_prove_nothing(read):
    assert len(read("rating,score,n\nPoor,1,10\nGood,3,30\nAverage,2,20\nGreat,4,40\n")) == 4
    assert len(read("name,energy\nTrix,50\nKix,60\nTotal Corn Flakes,110\nWheaties,100\n")) == 4


def test_a_footnote_of_several_cells(read):
    frame = read("序号,地区,销售额\n1,北京,120\n2,上海,300\n3,广州,45\n,合  计,465\n制表人：张三,,审核：李四\n")
    assert frame["序号"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("seed", range(20))
def test_levels_that_sound_like_totals_stay(read, seed):
    random = np.random.default_rng(seed)
    n = int(random.integers(5, 60))
    table = pd.DataFrame({"damage": random.choice(["Minor", "Major", "Total Loss", "Average"], n)})
    table = table.assign(
        cars=random.integers(0, 4, n), repair=random.integers(50, 900, n), fraud=random.integers(0, 2, n)
    )
    table["repair"] = table["repair"].mask(table["damage"].isin(["Total Loss", "Average"]))
    total = f"Total,{table['cars'].sum()},{table['repair'].sum()},{table['fraud'].sum()}\n"
    assert len(read(table.to_csv(index=False))) == len(read(table.to_csv(index=False) + total)) == n


def test_a_total_that_does_not_add_up_is_kept_and_named(read):
    frame = read("firm,x,y\nShell,10,1\nBP,20,2\nTotal,77,\n")
    assert len(frame) == 3 and "'Total', is kept" in frame.attrs["notes"][0]


def test_a_long_name_in_the_last_row_is_no_footnote(read):
    assert len(read("title,pages\nOne Day in the Life,200\nEmma,400\nThe Old Man and the Sea,\n")) == 3


def test_words_above_small_numbers_are_data(read):
    assert len(read("beds,floor\nloft,ground\n2,1\n3,2\n2,1\n3,2\n")) == 5


@pytest.mark.parametrize("separator", ",;\t")
def test_no_other_column_makes_a_fraction(read, separator):
    rows = [("picks", "salary"), ('"1,2"', '"45,000"'), ('"2,3"', '"52,500"')]
    text = "".join(separator.join(row) + "\n" for row in rows)
    with pytest.raises(ValueError, match="'45,000' is 45000 with a decimal point"):
        read(text)


def test_bands_are_not_negative(column):
    assert column("50-", "55-", "60-", "65") == ["50-", "55-", "60-", "65"]
    assert column("50-", "55", "60") == [-50, 55, 60]


@pytest.mark.parametrize(
    "years", [(1945, 1951, 1988), (*range(1925, 2005, 7), 2004), (2019, 2031), (1998, 2001), (1931, 1955)]
)
def test_two_digit_years_stay_together(column, years):
    assert column(*(f"25 Mar {year % 100:02}" for year in years)) == [datetime(year, 3, 25) for year in years]


def test_whole_numbers_keep_their_digits(column):
    assert column("9007199254740993", "", "1", numeric=["x"]) == [2**53 + 1, None, 1]


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["00040", "01200"], "--numeric"),
        (["1", "NA", "2"], "missing: 'NA'"),
        (["a", "NULL", "b"], "missing: 'NULL'"),
        (["1,200", "3"], "'1,200' is read as 1200"),
        (["1,25", "3"], "decimal comma"),
        (["(5.5)", "3"], "is read as -5.5"),
        (["15/03/45", "20/04/88"], "1945 to 1988"),
    ],
)
def test_every_change_is_noted(read, cells, note):
    frame = read("x,y\n" + "".join(f'"{cell}",a\n' for cell in cells), header=1)
    assert note in "".join(frame.attrs["notes"])


def test_a_name_alone_sets_no_column_aside():
    random = np.random.default_rng(0)
    names = ["column 1", "price index", "zip code", "row"]
    frame = pd.DataFrame({name: random.choice(75_000, 200, replace=False) for name in names})
    assert find_id_columns(frame.assign(n=range(200)), (), classify=True) == {"n": "row counter"}
    assert find_id_columns(pd.DataFrame({"shoe": range(36, 47), "b": 1.5}), (), classify=True) == {}
    assert find_id_columns(pd.DataFrame({"grade": range(1, 9), "title": list("abcdefgh")}), (), classify=False) == {}


def test_ranks_counts_and_scales_are_measurements():
    order = np.random.default_rng(0).permutation(200) + 1
    frame = pd.DataFrame({"patient": order, "a": 1.5, "wealth": order[::-1], "start": range(1601, 2001, 2)})
    assert find_id_columns(frame, (), classify=True) == {"patient": "ID number"}
    schools = pd.DataFrame({"district": order % 9, "school": np.r_[order, order + 300][::2], "t": range(1751, 1951)})
    assert find_id_columns(schools, (), classify=True) == {"school": "ID number"}
    assert find_id_columns(pd.DataFrame({"boys": range(13), "b": 1.5}), (), classify=False) == {}


CARS = pd.DataFrame({"mpg": [18.5, 9.0, 31.25], "name": ["ford", "vw", "fiat"], "doors": [2, 4, 2]})


@pytest.mark.parametrize(
    "text",
    [
        CARS.to_csv(index=False, sep=" "),
        CARS.to_string(index=False),
        "Cars of the year\n\n" + CARS.to_string(index=False),
        "mpg\tname\tdoors\n18.5\tford\t2\n9\t\tvw\t4\n31.25\tfiat\t2\n",
        "sep=^\n" + CARS.to_csv(index=False, sep="^"),
    ],
)
def test_other_separators(read, text):
    pd.testing.assert_frame_equal(read(text), CARS)


def test_cells_with_spaces_in_lined_up_columns(read):
    cars = CARS.assign(name=["ford torino", "vw", ""])
    assert read(cars.to_string(index=False)).fillna("").to_dict("list") == cars.to_dict("list")
    quoted = '18.0   8   307.0   130.0   1\t"ford torino"\n9.0   4   97.00   ?   3\t"vw"\n'
    assert read(quoted, header=0).iloc[0].tolist() == [18, 8, 307, 130, 1, "ford torino"]
    assert read("full name\nAnn Lee\nBob Ray\n").shape == (2, 1)
    assert read("New York\t1\nSan Diego\t2\n", header=0).shape == (2, 2)
    assert read("city\tn\nNew York\t1\nSan Diego\t2\n").shape == (2, 2)


def test_marks_inside_cells_between_spaces_separate_nothing(read):
    assert read("3,6 79 a\n1,8 54 b\n", header=0).iloc[1].tolist() == [1.8, 54, "b"]
    assert read("$1,234.5 3.5 a\n$7,000.0 3.2 b\n", header=0).iloc[1].tolist() == [7000, 3.2, "b"]
    assert read("5,1€ ,5\n4,9€ ,7\n", header=0).iloc[1].tolist() == [4.9, 0.7]
    with pytest.raises(ValueError, match="commas or spaces may separate 'Room 1,2'"):
        read("Room 1,2\nRoom 3,4\n", header=0)
    assert read("3,6\n1,8\n", header=0).iloc[1].tolist() == [1, 8]
    assert read("room name,n\nRoom 1,2\nRoom 3,4\n")["n"].tolist() == [2, 4]
    from_r = '"city" "n"\n"1" "Albany, NY" 5\n"2" "Waco, \\"TX\\" too" 6\n'
    assert read(from_r)["city"].tolist() == ["Albany, NY", 'Waco, "TX" too']


def test_two_quoted_words_between_spaces(read):
    assert read('"type" "format"\n"fiction" "hard cover"\n').iloc[0].tolist() == ["fiction", "hard cover"]


def test_a_title_as_wide_as_the_table(read):
    assert list(read("Survey of 2024, final\nExported by: Ann\n\ntime,value\n1,2.5\n2,3.5\n")) == ["time", "value"]
    assert len(read("name,city\nAnn,\nBob,Rome\nCy,Oslo\nDi,Oslo\n")) == 4


def test_lined_up_columns_of_words_side_by_side(read):
    people = pd.DataFrame({"degree": ["BACHELOR", "LT HIGH SCHOOL"], "grass": ["LEGAL", "NOT LEGAL"], "n": [1, 2]})
    pd.testing.assert_frame_equal(read(people.to_string(index=False)), people)
    left = "degree         grass     n\nBACHELOR       LEGAL     1\nLT HIGH SCHOOL NOT LEGAL 2\n"
    pd.testing.assert_frame_equal(read(left), people)


def test_a_bar_in_each_row_does_not_beat_commas(read):
    assert read("20,M,0,sick.|900\n21,F,1,well.|893\n", header=0).shape == (2, 4)


def test_names(read):
    assert read("1,a\n2,b\n", names=["x", "y"]).to_dict("list") == {"x": [1, 2], "y": ["a", "b"]}
    assert read("p,q\n2,b\n", names="x,y", header=1).to_dict("list") == {"x": [2], "y": ["b"]}
    with pytest.raises(ValueError, match="lists 3 columns, but the file has 2"):
        read("1,a\n2,b\n", names="x,y,z")


def test_ordered(read):
    text = "size,grade,age,stars\nL,A10,>60,10\ns,A2,<20,2\nM,B1,20-60,\n"
    frame = read(text, ordered=["size=S,M,L,XL", "grade", "age", "stars=10,2"])
    assert all(column.cat.ordered for _, column in frame.items())
    assert [column.cat.codes.tolist() for _, column in frame.items()] == [[2, 0, 1], [1, 0, 2], [2, 0, 1], [0, 1, -1]]
    with pytest.raises(ValueError, match="'size' has 'L', which `ordered` does not list"):
        read(text, ordered={"size": ["S", "M"]})
