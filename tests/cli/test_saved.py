"""The commands that take a saved model."""

import re
import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sapwood

pytestmark = pytest.mark.usefixtures("model")


def test_predict_agrees_with_the_library(run, loans):
    run("predict model.json loans.csv -o out.csv")
    run("predict model.json loans.csv -o out.parquet")
    fitted = sapwood.load("model.json")
    for out in (pd.read_csv("out.csv"), pd.read_parquet("out.parquet")):
        assert out["prediction"].tolist() == fitted.predict(loans).tolist()
        np.testing.assert_allclose(out[["probability_bad", "probability_good"]], fitted.predict_proba(loans))


def test_predict_keeps_rows_and_cells(run):
    rows = [
        "Branch,Income,memo",
        '007,80.50,"a, ""b""\nc"',
        ' a12 ,"1,000",',
        ",,",
        "B3,n/a, x",
        "Z9,60,y",
        "Total,1140.5,",
    ]
    Path("new.csv").write_text("\n".join(rows) + "\n")
    result = run("predict model.json new.csv --reason")
    header, *out = result.rows
    assert header == ["Branch", "Income", "memo", "prediction", "probability_bad", "probability_good", "reason"]
    assert [row[:3] for row in out[:4]] == [
        ["007", "80.50", 'a, "b"\nc'],
        [" a12 ", "1,000", ""],
        [""] * 3,
        ["B3", "n/a", " x"],
    ]
    assert [row[3] for row in out] == ["bad", "good", "", "good", "good", ""]
    assert "007" in out[0][-1]
    assert "1 of 4 rows have a label that the model has not seen, such as 'Z9'" in result.err


def test_columns_are_read_as_the_model_knows_them(run):
    Path("new.csv").write_text("branch,income\n007,\n007,\n")
    result = run("predict model.json new.csv")
    assert ([row[2] for row in result.rows[1:]], result.err) == (["bad", "bad"], "")


def test_the_habits_of_the_training_file_are_remembered(run):
    days = [f"{day}/{month}/2024,1,{'early' if month < 6 else 'late'}" for month in (1, 3, 9) for day in (1, 20)]
    Path("t.csv").write_text("\n".join(["day,x,y", *days, "unset,1,early"]))
    run("fit t.csv -t y --missing unset -o days.json")
    Path("new.csv").write_text("day,x\n01/10/2024,1\n10/01/2024,unset\n")
    assert [row[2] for row in run("predict days.json new.csv").rows[1:]] == ["late", "early"]


def test_formulas_stay_text(run):
    memos = ["=1+1", "+A1", "-A1", "@SUM(A1)", "-1-1", "-5", "-1.5e-3", "-", "a=b"]
    Path("new.csv").write_text("branch,income,=memo\n" + "".join(f"B3,-5,{memo}\n" for memo in memos))
    written = [row[2] for row in run("predict model.json new.csv").rows]
    assert written == [f"'{memo}" for memo in ["=memo", *memos[:5]]] + memos[5:]
    Path("new.csv").write_text("branch,income,memo\nB3,1,-E5\n")
    assert run("predict model.json new.csv").rows[1][2] == "'-E5"


def test_the_output_suits_the_program_that_saved_the_input(run):
    Path("new.csv").write_bytes("branch;income;备注\nB3;60,5;好\n".encode("gbk"))
    run("predict model.json new.csv -o out.csv")
    assert Path("out.csv").read_text("utf-8").startswith("\ufeffbranch;income;备注;prediction;")
    assert "\nB3;60,5;好;good;0," in Path("out.csv").read_text("utf-8")


def test_a_second_prediction_gets_another_name_and_no_rows_give_none(run):
    Path("new.csv").write_text("branch,income,prediction\n")
    assert run("predict model.json new.csv").rows == [
        ["branch", "income", "prediction", "prediction_2", "probability_bad", "probability_good"]
    ]


def test_show_and_rules(run):
    fitted = sapwood.load("model.json")
    assert run("show model.json").out == fitted.to_text() + "\n"
    assert "loss_se" in run("show model.json --pruning").out
    run("show model.json -o tree.dot")
    assert Path("tree.dot").read_text("utf-8") == fitted.to_dot()
    assert all(rule in run("rules model.json").out for rule in fitted.rules()["rule"])
    counted = run("rules model.json loans.csv --max-leaves 2 --json").json
    assert (len(counted), sum(rule["rows"] for rule in counted)) == (2, 300)
    run("rules model.json -o rules.csv")
    assert pd.read_csv("rules.csv")["rule"].tolist() == fitted.rules()["rule"].tolist()


def test_show_takes_the_pictures_options(run):
    run(
        "show model.json -o t.svg --title Risk --class-name bad=late --color bad=crimson --shape slide --direction down"
    )
    options = {"class_names": {"bad": "late"}, "colors": {"bad": "crimson"}, "shape": "slide", "direction": "down"}
    sapwood.load("model.json").draw("same.svg", title="Risk", **options)
    assert Path("t.svg").read_bytes() == Path("same.svg").read_bytes()
    assert "→ late" in run("show model.json --class-name bad=late").out


def test_rules_and_the_worksheet_use_the_weight_column(run):
    table = pd.DataFrame({"x": [1, 1, 2, 2], "y": [0.5, 2.5, 1.5, 9.5], "w": [9, 1, 9, 1]})
    table.to_csv("t.csv", index=False)
    run("fit t.csv -t y --weights w --folds 0 -o weighted.json")
    assert [rule["lift"] for rule in run("rules weighted.json t.csv --json").json] == pytest.approx(
        [0.7 / 1.5, 2.3 / 1.5]
    )
    assert run("worksheet weighted.json t.csv --json").json[0]["error_reduction"] == pytest.approx(0.8**2)


def test_tables_in_chinese_have_no_english_left(run):
    Path("瓜.csv").write_text("色泽,好瓜\n青绿,是\n青绿,是\n乌黑,否\n浅白,否\n", "utf-8")
    run("fit 瓜.csv -t 好瓜 -o 瓜.json")
    for command in ("show 瓜.json --pruning", "rules 瓜.json", "rules 瓜.json 瓜.csv", "worksheet 瓜.json 瓜.csv"):
        assert not re.findall("[A-Za-z]+", run(f"{command} --lang zh").out)


def test_explain(run, loans):
    fitted = sapwood.load("model.json")
    assert run("explain model.json loans.csv --row 5").out == f"{fitted.explain(loans.iloc[4])}\n"
    facts = run("explain model.json branch=007 Income=80 --json").json
    assert facts["text"] == fitted.explain({"branch": "007", "income": 80})
    assert facts["prediction"] == max(facts["probabilities"], key=facts["probabilities"].get) == "bad"


def test_exports_give_the_models_answers(run, loans):
    expected = sapwood.load("model.json").predict(loans).tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        loans.to_sql("loans", database)
        query = run("export model.json --table loans --dialect sqlite").out
        assert pd.read_sql(query, database)["prediction"].tolist() == expected
    run("export model.json -o tree.py")
    assert list(map(runpy.run_path("tree.py")["predict"], loans.to_dict("records"))) == expected


def test_a_code_that_a_spreadsheet_stripped_of_its_zeros_is_recognised(run, model):
    Path("new.csv").write_text("branch,income\n007,80\n7,80\n70,80\n")
    assert [row[2] for row in run("predict model.json new.csv").rows[1:]] == ["bad", "bad", "good"]
