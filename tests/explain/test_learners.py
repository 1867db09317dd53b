"""Every way of looking at a tree, on what every learner really makes."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import sapwood
from tests import reference
from tests.explain import trees

CASES = [
    ("CARTClassifier", {"missing": "surrogate", "prune": False}, "vote"),
    ("CARTRegressor", {}, "airquality"),
    ("ID3Classifier", {}, "labor"),
    ("C45Classifier", {"prune": False}, "labor"),
    ("CHAIDClassifier", {}, "vote"),
    ("CHAIDRegressor", {}, "airquality"),
    ("ModelTreeRegressor", {}, "penguins-mass"),
    ("OptimalTreeClassifier", {"max_depth": 2}, "penguins"),
]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case[0])
def case(request):
    name, settings, table = request.param
    X, y = reference.table(table)
    return getattr(sapwood, name)(**settings).fit(X, y), X, y, reference.table(table, "test")[0].head(25)


def test_words(case):
    model, _, _, new = case
    assert len(model.rules()) == model.to_text().count("→") == model.get_n_leaves()
    assert model.rules().share.sum() == pytest.approx(1)
    assert [model.explain(row).prediction for _, row in new.iterrows()] == model.predict(new).tolist()


def test_pictures_and_report(case, tmp_path):
    model, X, y, new = case
    model.draw(tmp_path / "tree.svg", X, y, row=new.iloc[0], impurity=True)
    assert len(ElementTree.parse(tmp_path / "tree.svg").findall("*[@class='node']")) == model.tree_.n_nodes
    assert model.to_dot().count(" -> ") == model.tree_.n_nodes - 1
    model.report(tmp_path / "report.html", X, y)
    assert 'id="source">Training data' in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("case", CASES[:6], indirect=True, ids=lambda case: case[0])
def test_a_greedy_learners_choice_heads_its_worksheet(case):
    model, X, y, _ = case
    for node in np.flatnonzero(model.tree_.n_children)[:8]:
        sheet = model.worksheet(X, y, node)
        assert sheet.attrs["rows"] == pytest.approx(model.tree_.rows[node])
        assert sheet.note[sheet.chosen].item() in ("chosen", "chosen: the first of equals")


def test_the_three_way_tie_among_clear_melons():
    X, y = trees.watermelon()
    model = sapwood.ID3Classifier().fit(X, y)
    sheet = model.worksheet(X, y, model.explain(X.iloc[0]).steps[1].node).query("tied")
    assert sheet.note.to_dict() == {
        "根蒂": "chosen: the first of equals",
        "脐部": "ties with 根蒂",
        "触感": "ties with 根蒂",
    }
    expected = [[0.4581, 0.3389, 0.1481, 0.1944]] * 2 + [[0.4581, 0.4989, 0.1481, 0.1481]]
    np.testing.assert_allclose(sheet[["gain", "gain_ratio", "gini", "gini_two_way"]], expected, atol=6e-5)


def test_c45_says_why_a_higher_ratio_lost():
    X, y = reference.table("credit-g")
    sheet = sapwood.C45Classifier().fit(X, y).worksheet(X, y, 2)
    assert sheet.score["foreign_worker"] > sheet.score[sheet.chosen].item()
    assert sheet.note["foreign_worker"] == "ruled out: its gain is below the average"


def test_the_answer_for_a_row_that_stops_is_printed():
    model = trees.with_tree(
        sapwood.ID3Classifier().fit(pd.DataFrame({"c": list("uuv")}), list("aab")), missing_seen=[1, 0, 0]
    )
    assert model.to_text().startswith(f"y (3 rows: 1 b, 2 a; if missing: {model.explain({'c': None}).prediction})")


def test_a_printed_equation_gives_the_prediction():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(1e6, 1e6 + 10, 200), "c": rng.choice(["u", "v"], 200)})
    model = sapwood.ModelTreeRegressor().fit(X, (X.x - 1e6 - 4).abs() / 3 + 2 * (X.c == "u"))
    equations = model.rules().set_index("leaf").prediction
    for row, leaf, predicted in zip(X.itertuples(), model.apply(X), model.predict(X), strict=True):
        filled = equations[leaf].replace("[c = u]", str(row.c == "u")).replace("[c = v]", str(row.c == "v"))
        assert eval(filled, {"x": row.x}) == pytest.approx(predicted, abs=1e-3)
