"""The workbook, the charts and the commands."""

import zipfile

import matplotlib as mpl
import numpy as np
import openpyxl
import pandas as pd
import pytest

import sapwood
from tests import reference
from tests.cli.conftest import run  # noqa: F401
from tests.explain import trees
from tests.validation.test_validate import CREDIT, NEW_CREDIT, loans

mpl.use("agg")


@pytest.fixture(scope="module")
def validation():
    return sapwood.CARTClassifier(max_leaf_nodes=6, prune=False).fit(*CREDIT).validate(*NEW_CREDIT)


def test_the_workbook_has_real_numbers_a_picture_and_charts(validation, tmp_path):
    validation.save(path := tmp_path / "pack.xlsx")
    book = openpyxl.load_workbook(path)
    assert book.sheetnames[:4] == ["Summary", "Segments", "Tree", "Charts"]
    summary = {row[0]: row[1] for row in book["Summary"].values}
    assert (summary["rows"], summary["AUC"]) == pytest.approx((333, validation.scores["auc"]))
    assert summary["events"] == (NEW_CREDIT[1] == "bad").sum()
    head, *rows = list(book["Segments"].rows)[2:]
    rates = [row[[cell.value for cell in head].index("rate of bad")] for row in rows]
    assert [cell.value for cell in rates] == pytest.approx(validation.segments.rate.tolist())
    assert rates[0].number_format.endswith("0.0%")
    assert [row[1].value for row in rows] == validation.segments.rule.tolist()
    assert {"xl/media/image1.png", "xl/charts/chart3.xml"} <= set(zipfile.ZipFile(path).namelist())


@pytest.mark.filterwarnings("ignore:no installed font")
@pytest.mark.parametrize("lang", ["en", "zh"])
def test_names_stay_text(lang, tmp_path):
    X, y = pd.DataFrame({"=A1": ["=1+1", "@x"] * 4}), pd.Series(["=2+2", "http://a.b"] * 4, name="=B1")
    for model, *rows in [(sapwood.CARTClassifier(prune=False, event="=2+2").fit(X, y), X, y), trees.awkward()]:
        model.validate(*rows).save(path := tmp_path / "pack.xlsx", lang=lang)
        cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet.rows for cell in row]
        assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
        assert any(rows[0].columns[0] in str(cell.value) for cell in cells)


def test_a_failure_leaves_the_old_file(validation, tmp_path, monkeypatch):
    (path := tmp_path / "pack.xlsx").write_text("old")
    monkeypatch.setattr("sapwood.evaluation.pack._series", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        validation.save(path)
    with pytest.raises(ValueError, match=r"must end in \.xlsx"):
        validation.save(tmp_path / "pack.doc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_charts(validation, tmp_path):
    ax = validation.plot()
    assert [each.get_title() for each in ax.figure.axes] == ["Gains", "Calibration", "Population"]
    assert ax.lines[0].get_ydata()[1:].tolist() == validation.segments.cum_events.tolist()
    X = reference.table("cpu")[0]
    no_outcomes = sapwood.CARTRegressor().fit(*reference.table("cpu")).validate(X)
    with pytest.raises(ValueError, match="chart must be 'population'"):
        no_outcomes.plot(chart="gains")
    for name in ("pack.xlsx", "charts.png"):
        no_outcomes.save(tmp_path / name)


def test_the_commands_use_the_models_weight_column(run):  # noqa: F811
    for seed, name in enumerate(["old.csv", "new.csv"]):
        X, y = loans(seed, 1500)
        X.assign(w=(weight := np.where(y == "good", 2.5, 1.0)), status=y).to_csv(name, index=False)
    run("fit old.csv -t status --weights w --folds 0 -o model.json")
    expected = sapwood.load("model.json").validate(X, y, weight)
    assert run("validate model.json new.csv --json -o pack.xlsx").json["scores"] == pytest.approx(expected.scores)
    assert openpyxl.load_workbook("pack.xlsx")["Segments"].max_row == 3 + len(expected.segments)
    X.assign(w=weight).to_csv("open.csv", index=False)
    assert "只比较样本分布" in run("validate model.json open.csv --lang zh").out
    assert run("stability model.json old.csv --resamples 3 --json").json[0]["column"] == "band"
    assert "chosen here" in run("stability model.json old.csv --resamples 2").out
