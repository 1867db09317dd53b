"""The report: what it holds, and how it behaves in a browser."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, r2_score, roc_auc_score

from sapwood import CARTClassifier, CARTRegressor, ModelTreeRegressor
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
    assert f'max="{len(steps)}"' in written(model, X, y, lang="zh").read_text("utf-8")


def test_a_deep_tree_has_a_bounded_report(written):
    model, X, y = trees.chain(2000)
    assert len(subtrees(model.tree_)) <= MOST_STEPS
    assert written(model, X, y).stat().st_size < 8e6


def test_a_report_does_not_replace_a_table(credit, tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.html"):
        credit.report(tmp_path / "credit.csv", *CREDIT)


@pytest.fixture(scope="module")
def held_out(credit, tmp_path_factory):
    credit.report(path := tmp_path_factory.mktemp("report") / "credit.html", *NEW_CREDIT, held_out=True)
    return path.as_uri()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    model = CARTClassifier(max_leaf_nodes=60, prune=False, min_samples_leaf=1).fit(*CREDIT)
    model.report(path := tmp_path_factory.mktemp("report") / "large.html", *NEW_CREDIT)
    return path.as_uri()


def card(page, node):
    return page.locator(f'#picture .node[data-node="{node}"]')


def in_sight(page, element):
    """Whether all of an element is within the picture's frame, and its middle within the window."""
    inner, outer = element.bounding_box(), page.locator("#view").bounding_box()
    sides = [("x", "width"), ("y", "height")]
    inside = all(outer[at] - 1 <= inner[at] <= outer[at] + outer[size] - inner[size] + 1 for at, size in sides)
    return inside and 0 < inner["y"] + inner["height"] / 2 < page.viewport_size["height"]


def percent(text):
    return float(text.split("%")[0]) / 100


def test_a_question_shows_the_trees_own_cut_on_held_out_rows(page, credit, held_out):
    page.goto(held_out)
    for node in np.flatnonzero(np.isfinite(credit.tree_.threshold)):
        card(page, node).click()
        cut = f"≤ {credit.tree_.threshold[node]:g}"
        assert page.inner_text("#panel .chosen .split").startswith(cut)
        assert cut in page.inner_text("#panel .branches")
        assert "In training, this question removed" in page.inner_text("#panel")


def test_training_rows_show_why_a_question_won(page, credit, written):
    page.goto(written(credit, *NEW_CREDIT, held_out=True, training=CREDIT).as_uri())
    card(page, 1).click()
    sheet = credit.worksheet(*CREDIT, 1).query("chosen")
    name, score = page.locator("#panel .chosen td").all_inner_texts()[:2]
    assert (name, float(score)) == (sheet.index[0], pytest.approx(sheet.score.item(), rel=0.01))


def test_beside_groups_of_levels_stand_the_figures_of_the_groups(page, credit, written):
    X, y = CREDIT
    page.goto(written(credit, X, y).as_uri())
    titles, texts = (page.locator(f"#panel .worksheet {cells}").all_inner_texts() for cells in ("th", ".chosen td"))
    shown, branch = dict(zip(titles, texts, strict=False)), credit.decision_path(X)[:, [1]].toarray().ravel()

    def gini(groups):
        bad = (y == "bad").groupby(groups).transform("mean")
        return (2 * bad * (1 - bad)).mean()

    assert float(shown["Gini"]) == pytest.approx(gini(branch), abs=5e-4)
    assert float(shown["Gini"]) != pytest.approx(gini(X[shown["feature"]]), abs=5e-4)


def test_a_leaf_has_both_its_figures_labelled(page, credit, held_out):
    page.goto(held_out)
    card(page, leaf := credit.apply(NEW_CREDIT[0][:1])[0]).click()
    rows = [row.split("\t") for row in page.locator("#panel .figures tbody tr").all_inner_texts()]
    assert [row[0] for row in rows] == ["Training data", "Held-out data"]
    for row, (X, y) in zip(rows, (CREDIT, NEW_CREDIT), strict=True):
        bad = y[credit.apply(X) == leaf] == "bad"
        assert (int(row[1]), percent(row[3])) == pytest.approx((len(bad), bad.mean()), abs=1e-3)


def test_the_slider_steps_through_the_subtrees(page, credit, held_out):
    X, y = NEW_CREDIT
    page.goto(held_out)
    for step, inner in enumerate([credit.tree_.n_children > 0, *subtrees(credit.tree_)]):
        page.fill("#step", str(step))
        subtree = trees.model_of(credit.tree_.collapsed(inner))
        assert page.locator("#picture .node").count() == subtree.tree_.n_nodes
        counts = confusion_matrix(y, subtree.predict(X)).ravel()
        assert page.locator(".confusion td").all_inner_texts() == list(map(str, counts))
        assert f"{roc_auc_score(y, subtree.predict_proba(X)[:, 1]):.3f}" in page.inner_text("#scores")
        leaf = page.locator("#rules tbody tr").first.get_attribute("data-node")
        card(page, leaf).click()
        assert page.inner_text("#panel h2") == f"Leaf {leaf}"
        assert page.locator("#panel .chosen").count() == 0
    assert page.inner_text("#size") == "1 leaf"


def test_rules_sort_by_the_events_rate_and_stay_sorted(page, credit, held_out):
    page.goto(held_out)

    def rates():
        return [percent(text) for text in page.locator("#rules td.lead").all_inner_texts()]

    assert rates() == pytest.approx(credit.validate(*NEW_CREDIT).segments.rate.tolist(), abs=1e-3)
    page.click("#rules th:has-text('rate of bad')")
    assert rates() == sorted(rates(), reverse=True)
    page.click("#rules th:has-text('rate of bad')")
    page.fill("#step", "1")
    assert rates() == sorted(rates())


def test_a_rule_is_found_in_the_picture_which_unfolds(page, large):
    page.goto(large)
    leaves = page.eval_on_selector_all("#rules tbody tr", "rows => rows.map(row => row.dataset.node)")
    folded = [leaf for leaf in leaves if not card(page, leaf).count()]
    for leaf in (folded[0], folded[-1]):
        page.click(f'#rules tr[data-node="{leaf}"] .rule')
        assert in_sight(page, card(page, leaf))
        assert page.inner_text("#panel h2") == f"Leaf {leaf}"
    page.emulate_media(media="print")
    assert page.is_visible("#printed svg")
    assert page.is_hidden("#view")
    assert page.eval_on_selector("#rules .scroll", "box => box.scrollHeight <= box.clientHeight + 1")


def test_the_view_follows_the_keys_and_stays_on_resizing(page, held_out):
    page.goto(held_out)
    for _ in range(3):
        page.click("#zoom-in")
    card(page, 0).click()
    visited, focused = set(), page.locator(".node.selected:focus")
    for key in ["Tab"] * 6 + ["ArrowDown", "ArrowLeft", "ArrowUp"]:
        page.keyboard.press(key)
        assert in_sight(page, focused)
        visited.add(focused.get_attribute("data-node"))
    assert len(visited) > 6
    before = focused.bounding_box()
    page.set_viewport_size({"width": 1300, "height": 880})
    assert focused.bounding_box() == pytest.approx(before, abs=1)
    page.eval_on_selector("#panel", "panel => panel.scrollTop = 200")
    page.click("#zoom-fit")
    assert in_sight(page, page.locator("#picture svg"))
    card(page, 1).click()
    assert page.eval_on_selector("#panel", "panel => panel.scrollTop") == 0


def test_dragging_and_zooming_with_the_mouse(page, held_out):
    page.goto(held_out)
    first = card(page, 4).bounding_box()
    x, y = first["x"] + first["width"] / 2, first["y"] + first["height"] / 2
    page.mouse.move(x, y)
    for _ in range(4):
        page.dispatch_event("#view", "wheel", {"deltaY": -100, "ctrlKey": True, "clientX": x, "clientY": y})
    zoomed = card(page, 4).bounding_box()
    assert zoomed["width"] > 2 * first["width"]
    assert zoomed["y"] + zoomed["height"] / 2 == pytest.approx(y, abs=5)
    page.mouse.down()
    page.mouse.move(x - 80, y - 30)
    page.mouse.up()
    assert card(page, 4).bounding_box()["x"] == pytest.approx(zoomed["x"] - 80, abs=1)
    assert page.get_attribute(".node.selected", "data-node") == "0"


def test_a_phone_can_pinch_and_read_the_rules(browser, held_out):
    phone = browser.new_page(viewport={"width": 390, "height": 800}, is_mobile=True, has_touch=True)
    phone.goto(held_out)
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    assert phone.locator("#rules td.text").first.bounding_box()["width"] > 300
    frame, touch = phone.locator("#view").bounding_box(), phone.context.new_cdp_session(phone)
    for kind, apart in [("touchStart", 20), *(("touchMove", apart) for apart in range(30, 120, 10))]:
        fingers = [{"x": 195 + side * apart, "y": frame["y"] + 150} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    phone.wait_for_function("visualViewport.scale > 1.5")
    phone.close()


def test_a_model_trees_leaf_has_a_term_to_a_line(page, written):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(200, 3)) * [1, 100, 1], columns=["slight", "heavy", "middling"])
    y = X @ [1, 0.2, 5] + random.normal(size=200)
    model = ModelTreeRegressor().fit(X, y)
    page.goto(written(model, X, y).as_uri())
    page.click("#rules tbody tr")
    assert page.locator(".equation .text").all_inner_texts() == ["", "× heavy", "× middling", "× slight"]
    assert f"{r2_score(y, model.predict(X)):.3f}" in page.inner_text("#scores")
    assert sum(int(bar.get_attribute("title")) for bar in page.locator(".histogram div").all()) == len(y)


def test_a_view_can_come_from_elsewhere_and_a_late_panel_is_dropped(page, held_out):
    page.goto(held_out)
    page.evaluate("""() => {
        window.answers = {};
        const panel = (node) => new Promise((resolve) => (answers[node] = resolve));
        show({ parts: { ...state.view.parts, size: "edited" }, unfolded: null, panel });
    }""")
    card(page, 1).click()
    page.evaluate("answers[1]('new'); answers[0]('stale')")
    assert (page.inner_text("#size"), page.inner_text("#panel")) == ("edited", "new")


def test_names_stay_text(page, written):
    page.goto(written(*trees.awkward()).as_uri())
    assert page.title() == "Decision tree for <i>y</i>"
    for step in ("1", "0"):
        page.fill("#step", step)
    assert all(name in page.text_content("main") for name in [trees.NAME, *trees.LEVELS[:3], *trees.LABELS])
    assert page.locator("main b, h1 i, figcaption i").count() == 0
    assert page.locator("script").count() == 2
