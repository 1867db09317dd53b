import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, r2_score

from sapwood import CARTClassifier, CARTRegressor
from sapwood.report.page import MOST_STEPS, subtrees
from tests import reference
from tests.explain import trees

CREDIT, NEW_CREDIT = reference.table("credit-g"), reference.table("credit-g", "test")


@pytest.fixture(scope="module")
def credit():
    return CARTClassifier(max_leaf_nodes=9, prune=False).fit(*CREDIT)


@pytest.fixture
def written(tmp_path):
    def write(model, *table, **options):
        model.report(tmp_path / "report.html", *table, **options)
        return tmp_path / "report.html"

    return write


def label(path):
    return re.search('id="source">(.*?) ·', path.read_text("utf-8"))[1]


def test_the_rows_are_labelled_truthfully(credit, written):
    X, y = CREDIT
    both = [pd.concat(parts) for parts in zip(CREDIT, NEW_CREDIT, strict=True)]
    assert label(written(credit, X[::-1], y[::-1])) == "Training data"
    assert label(written(credit, *NEW_CREDIT, held_out=True)) == "Held-out data"
    assert label(written(credit, X[:300], y[:300], held_out=False)) == "Training data"
    for other in (NEW_CREDIT, both, (X[:300], y[:300]), [part[-len(y) :] for part in both]):
        assert label(written(credit, *other)) == "Other data"


@pytest.mark.parametrize("estimator", [CARTClassifier, CARTRegressor])
@pytest.mark.filterwarnings("ignore:column 'name' is set aside")
def test_it_holds_no_row(written, estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(100, 900, 300), "b": rng.uniform(100, 900, 300)}).round(4)
    X["name"] = [f"person{k}" for k in range(300)]
    X["partner"] = [f"person{k % 150}" for k in range(300)]  # repeated, so not set aside as an identifier
    y = (X.a + rng.normal(0, 100, 300)).round(4) if estimator is CARTRegressor else X.a + rng.normal(0, 100, 300) > 500
    numbers = set(re.findall(r"\d+\.\d+|person", written(estimator().fit(X, y), X, y).read_text("utf-8")))
    cells = {"person", *(f"{x:.4f}" for x in [*X.a, *X.b, *y.astype(float)])}
    assert not numbers & cells


@pytest.mark.parametrize("seed", range(4))
def test_any_tree_gets_nested_subtrees_and_a_report(seed, written):
    model, X, y = trees.random_case(seed, trees.ALL_ROUTES, classify=seed % 2 == 0)
    steps = np.array(subtrees(model.tree_), int)
    assert (np.diff(steps, axis=0) <= 0).all()
    assert not steps[-1].any()
    assert written(model, X, y, lang="zh").read_text("utf-8").count("<svg") == len(steps)


def test_a_deep_tree_has_a_bounded_report(written):
    model, X, y = trees.chain(2000)
    assert len(subtrees(model.tree_)) <= MOST_STEPS
    assert written(model, X, y).stat().st_size < 8e6


def test_a_report_does_not_replace_a_table(credit, tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.html"):
        credit.report(tmp_path / "credit.csv", *CREDIT)


def test_a_click_shows_the_rule_and_the_worksheet(page, credit, written):
    page.goto(written(credit, *CREDIT).as_uri())
    rule = credit.rules().iloc[0]
    page.click(f'.node[data-node="{rule.leaf}"]')
    assert page.inner_text("#panel .rule") == rule.rule
    page.click('.node[data-node="1"]')
    sheet = credit.worksheet(*CREDIT, 1).query("chosen")
    assert page.locator(".chosen td").all_inner_texts()[:3] == [
        sheet.index[0],
        *(f"{sheet[c].item():.3f}" for c in ("score", "gain")),
    ]
    page.click(f'#rules tr[data-node="{rule.leaf}"]')
    assert page.get_attribute(".node.selected", "data-node") == str(rule.leaf)


def test_the_slider_steps_through_the_subtrees(page, credit, written):
    X, y = NEW_CREDIT
    page.goto(written(credit, X, y).as_uri())
    for step, leaves in enumerate(credit.pruning_table_.leaves):
        page.fill("#step", str(step))
        subtree = credit.pruned(leaves)
        assert page.locator("#picture .node").count() == subtree.tree_.n_nodes
        assert page.locator("#rules td:nth-child(2)").all_inner_texts() == subtree.rules().rule.tolist()
        counts = confusion_matrix(y, subtree.predict(X)).ravel()
        assert page.locator(".confusion td").all_inner_texts() == list(map(str, counts))
    assert page.inner_text("#size") == "1 leaf"


def test_pan_and_zoom(page, credit, written):
    page.goto(written(credit, *CREDIT).as_uri())
    card = page.locator('.node[data-node="1"]')
    first = card.bounding_box()
    x, y = first["x"] + first["width"] / 2, first["y"] + first["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 80, y + 30)
    page.mouse.up()
    assert card.bounding_box()["x"] == pytest.approx(first["x"] + 80, abs=1)
    assert page.get_attribute(".node.selected", "data-node") == "0"
    page.dispatch_event("#view", "wheel", {"deltaY": -300})
    assert card.bounding_box()["width"] > 1.5 * first["width"]
    page.click("#zoom-fit")
    assert card.bounding_box() == pytest.approx(first, abs=1)


def test_residuals(page, written):
    model, (X, y) = CARTRegressor().fit(*reference.table("cpu")), reference.table("cpu", "test")
    page.goto(written(model, X, y).as_uri())
    assert float(page.locator("dd").last.inner_text()) == pytest.approx(r2_score(y, model.predict(X)), abs=1e-3)
    assert sum(int(bar.get_attribute("title")) for bar in page.locator(".histogram div").all()) == len(y)


def test_names_stay_text(page, written):
    page.goto(written(*trees.awkward()).as_uri())
    assert page.title() == "Decision tree for <i>y</i>"
    assert all(name in page.text_content("#rules") for name in [trees.NAME, *trees.LEVELS, *trees.LABELS])
    assert page.locator("#rules b, h1 i, #fit b").count() == 0
    assert page.locator("script").count() == 2
