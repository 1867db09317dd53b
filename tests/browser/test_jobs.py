"""Whole jobs, in Chromium."""

import json
import re
import runpy
import sqlite3
import xml.etree.ElementTree as ET
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import sapwood
from tests.browser import tables
from tests.browser.serving import Server


def assert_script_remakes_model(person, folder):
    """Gives the model."""
    path = person.download("model", folder)
    runpy.run_path(str(person.download("script", folder)))["model"].save(folder / "again.json")
    assert json.loads((folder / "again.json").read_bytes()) == json.loads(path.read_bytes())
    return sapwood.load(path)


def test_a_policy_tree_from_the_file_to_the_downloads(edit, visit, tmp_path):
    loans, later = tables.loans(), tables.loans(200, seed=1)
    loans.to_csv(tmp_path / "loans.csv", index=False)
    later.to_csv(tmp_path / "later.csv", index=False)
    person = visit(edit("loans.csv", "--test", "later.csv"))
    page = person.page

    assert (page.input_value("#target"), page.input_value("#event")) == ("status", "bad")
    assert not page.is_checked("[data-column=loan_id]")
    assert person.texts("tr:has([data-column=income]) .figure") == [str(loans.income.isna().sum())]
    person.choose("#target", "age")
    assert (page.input_value("#task"), page.locator("#event").count()) == ("regression", 0)
    person.choose("#target", "status")
    person.choose("#use-all", False)
    for name in ("income", "home", "opened"):
        person.choose(f"[type=checkbox][data-column={name}]", True)
    page.reload()
    person.start()
    assert sorted(person.texts("#columns b")) == ["home", "income", "opened"]
    person.sees("[data-name=income] .sparkline .missing")

    person.open_column("income")
    page.fill(".cut input", "30")
    page.click(".add")
    page.keyboard.type("60")
    page.select_option("[name=missing]", "own")
    person.sees(".result:has-text('30 < income ≤ 60'):has-text('income is missing')")
    band = pd.cut(loans.income, [0, 30, 60, 100], labels=False).fillna(3)
    figures = (loans.status == "bad").groupby(band).agg(["mean", "size"])
    previewed = [re.findall(r"[\d.]+", text) for text in person.texts(".result .branches td:nth-child(2)")]
    np.testing.assert_allclose(np.array(previewed, float), figures * [100, 1], atol=0.051)
    assert (page.inner_text("#size"), page.locator("#picture .node").count()) == ("1 leaf", 5)
    page.click(".split .primary")
    person.sees_tree("4 leaves")

    person.select(1)
    person.open_column("home")
    for level, letter in {"rent": "A", "own": "C", "family": "C"}.items():
        page.get_by_role("group", name=level).get_by_label(letter).check()
    page.click(".split .primary")
    person.sees_tree("5 leaves")

    model = assert_script_remakes_model(person, tmp_path)
    leaf = pd.Series(model.apply(loans))
    segment = band + 0.5 * ((band == 0) & (loans.home == "rent"))
    assert leaf.nunique() == 5 and (leaf.groupby(segment).nunique() == 1).all()
    for side, rows in (("train", loans), ("held_out", later)):
        auc = roc_auc_score(rows.status == "bad", model.predict_proba(rows)[:, 0])
        assert person.texts(f"#scores .pair .{side}")[0].startswith(f"{auc:.3f}")
    with closing(sqlite3.connect(":memory:")) as database:
        loans.to_sql("loans", database)
        assert pd.read_sql(person.download("sqlite", tmp_path).read_text(), database)["leaf"].tolist() == leaf.tolist()
    assert "income" in "".join(ET.parse(person.download("svg", tmp_path)).getroot().itertext())
    assert person.download("png", tmp_path).read_bytes().startswith(b"\x89PNG")
    assert person.download("pdf", tmp_path).read_bytes().startswith(b"%PDF")
    pack = openpyxl.load_workbook(person.download("pack", tmp_path))
    cells = {cell for sheet in pack for row in sheet.values for cell in row}
    assert set(pd.Series(model.apply(later)).value_counts()) <= cells


def test_a_number_by_keyboard_in_chinese(edit, visit, tmp_path):
    (houses := tables.houses()).to_csv(tmp_path / "houses.csv", index=False)
    server = edit("houses.csv", "--lang", "zh")
    person = visit(server)
    page, keys = person.page, person.page.keyboard
    person.choose("#held_out", "0.0")
    words = page.inner_text("body")
    page.press("#start", "Enter")
    person.sees_tree("1 个叶结点")

    keys.press("/")
    keys.type("ARE")
    assert person.texts("#columns > li:visible b") == ["area"]
    keys.press("Enter")
    person.sees(".result .branches")
    words += page.inner_text("body")
    for typed, complaint in (("大", "不能在"), ("900", "同一个分支")):
        keys.press("Control+a")
        keys.type(typed)
        person.sees(f".mistake:has-text('{complaint}')")
    keys.press("Control+a")
    keys.type("150")
    keys.press("Enter")
    person.sees_tree("2 个叶结点")
    means = houses.price.groupby(houses.area <= 150).transform("mean")
    assert person.texts("#scores .pair .train")[0].startswith(f"{r2_score(houses.price, means):.3f}")

    keys.press("ArrowDown")
    keys.press("Enter")
    person.sees("#panel:has(.answer) #columns li:first-child > button:focus")
    keys.press("ArrowDown")
    keys.press("Enter")
    person.sees("#columns li:nth-child(2) .result .branches")
    keys.press("Escape")
    keys.press("Escape")
    person.sees("#picture .node.selected:focus")
    for key, size in (("s", 3), ("c", 2), ("Control+z", 3), ("Control+z", 2), ("Control+y", 3)):
        keys.press(key)
        person.sees_tree(f"{size} 个叶结点")
    with page.expect_response("**/step?*"):
        keys.press("g")
    person.sees_tree()
    words += page.inner_text("body")
    english = set(re.findall("[A-Za-z]{2,}", words))
    assert english <= {"houses", "csv", "area", "price", "English", "Esc", "Enter"}

    page.press("#finish", "Enter")
    person.sees("#finished:has-text('houses-edited.json')")
    assert server.wait()[0] == 0
    edits = sapwood.load(tmp_path / "houses-edited.json").edits_
    assert [step["action"] for step in edits] == ["split", "split", "grow"]


def test_dragging_reloading_and_a_second_window(edit, visit, tmp_path):
    tables.loans().to_csv(tmp_path / "loans.csv", index=False)
    server = edit("loans.csv")
    person = visit(server)
    page = person.page
    person.start()
    assert page.inner_text("#source") == "Held-out data · 100 rows"
    page.keyboard.press("s")
    person.sees_tree("2 leaves")
    person.select(2)
    person.open_column("age")
    page.fill(".cut input", "30")
    person.sees(".handles [aria-valuetext='30']")

    handle = page.locator(".handles input")
    box, place = handle.bounding_box(), int(handle.input_value()) / int(handle.get_attribute("max"))
    page.mouse.move(box["x"] + 9 + place * (box["width"] - 18), box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.75 * box["width"], box["y"] + box["height"] / 2, steps=4)
    page.mouse.up()
    cut = page.input_value(".cut input")
    assert 50 < float(cut) < 65
    person.sees(f".result:has-text('age ≤ {cut}')")

    page.reload()
    person.sees(f".result:has-text('age ≤ {cut}')")
    assert (page.inner_text("#size"), page.inner_text("#panel h2")) == ("2 leaves", "Leaf 2")

    other = visit(server)
    other.sees_tree("2 leaves")
    other.page.click("#undo")
    other.sees_tree("1 leaf")
    page.click(".split .primary")
    person.sees("#message:has-text('changed in another window')")
    person.sees_tree("1 leaf")

    held = []  # a step that takes long
    page.route("**/step?*", lambda route: held.append(route))
    page.click("[data-action=grow]")
    person.sees("#busy:has-text('Growing the tree')")
    held[0].continue_()
    page.wait_for_selector("#busy", state="hidden")

    server.close()
    page.unroute("**/step?*")
    page.click("#undo")
    person.sees("#message:has-text('The editor has stopped')")


def test_overfitting_shows(edit, visit, tmp_path):
    tables.loans().to_csv(tmp_path / "loans.csv", index=False)
    person = visit(edit("loans.csv", "--no-prune"))
    person.start()
    person.page.keyboard.press("s")
    person.sees_tree("2 leaves")
    person.page.keyboard.press("g")
    person.sees("#scores .changed:has-text('Held-out was best with 2 leaves')")
    person.page.click("nav [href='#validation']")
    assert person.page.evaluate("scrollY") > 500
    assert person.page.locator("#scores").bounding_box()["y"] >= 0


def test_a_table_of_counts_and_the_automatic_tree(edit, visit, tmp_path):
    counts = tables.loans(2000).assign(poor=lambda loans: loans.income < 20).value_counts(["home", "poor", "status"])
    counts.to_csv(tmp_path / "counts.csv")
    person = visit(edit("counts.csv", "--target", "status"))
    person.page.click("#more summary")
    person.choose("#weights", "count")
    assert person.texts("#event option:checked") == [f"bad ({counts[:, :, 'bad'].sum()})"]
    person.choose("#start-automatic", True)
    person.start()
    training, held_out = (int(text.replace(",", "")) for text in person.texts(".figures td:nth-child(2)"))
    assert training + held_out == 2000 and 400 < held_out < 600
    model = assert_script_remakes_model(person, tmp_path)
    assert model.tree_.schema.names[model.tree_.feature[0]] == "poor"


def test_saved_models_from_the_command_and_from_the_page(edit, visit, tmp_path):
    (loans := tables.loans()).to_csv(tmp_path / "loans.csv", index=False)
    X, y = loans[["income", "home", "age"]], loans.status
    (c45 := sapwood.C45Classifier(prune=False).fit(X, y)).save(tmp_path / "c45.json")
    (chaid := sapwood.CHAIDClassifier().fit(X, y)).save(tmp_path / "chaid.json")
    person = visit(edit("loans.csv", "--model", "c45.json"))
    page = person.page
    person.sees_tree(f"{c45.get_n_leaves()} leaves")
    assert "may have been fitted on these rows" in page.inner_text("header")
    page.click("[data-action=collapse]")
    person.sees_tree("1 leaf")

    page.click("nav a[href^=columns]")
    page.set_input_files("#model", tmp_path / "loans.csv")
    person.sees("#message:has-text('cannot load loans.csv')")
    page.set_input_files("#model", tmp_path / "chaid.json")
    person.sees(".start:has-text('chaid.json')")
    person.start()
    person.sees_tree(f"{chaid.get_n_leaves()} leaves")
    assert "loans-edited.json" in page.inner_text("#message")
    assert sapwood.load(tmp_path / "loans-edited.json").get_n_leaves() == 1

    (tmp_path / "chaid.json").unlink()
    person.select(1)
    person.open_column("age")
    page.click(".split .primary")
    person.sees("#undo:enabled")
    assert isinstance(assert_script_remakes_model(person, tmp_path), sapwood.CHAIDClassifier)


def test_a_form_begins_with_the_best_split_whatever_its_kind(edit, visit, tmp_path):
    row = np.arange(600)
    phone = np.where(row % 3 == 0, None, np.where(row % 2, "fixed", "mobile"))
    pd.DataFrame({"phone": phone, "shop": [f"s{k}" for k in row % 120], "lost": row % 3 == 0}).to_csv(
        tmp_path / "calls.csv", index=False
    )
    person = visit(edit("calls.csv"))
    person.choose("#held_out", "0.0")
    person.start()
    for column, words in (("phone", "missing"), ("shop", "20 rarer levels")):
        person.open_column(column)
        assert words in person.page.inner_text("form.split")
        assert sorted(person.texts(".result .branches td")) == ["0.0% 400 rows", "100.0% 200 rows"]
        person.page.keyboard.press("Escape")


def test_text_stays_text(edit, visit, tmp_path):
    tables.odd_text().to_csv(tmp_path / "it's <odd>.csv", index=False)
    person = visit(edit("it's <odd>.csv"))
    page = person.page
    assert person.texts("#choices tbody th") == list(tables.odd_text())
    person.choose("[type=checkbox][data-column=__proto__]", False)
    person.start()
    assert (page.title(), person.texts("#columns b")) == ("Decision tree for </title><i>y", [tables.ODD_COLUMN])
    person.open_column("<img")
    assert tables.ODD_LEVELS[0] in page.inner_text(".levels")
    page.click("[data-proposal=each_level]")
    person.sees(".result .branches tr:nth-child(3)")
    assert page.locator("img, main script, b:text-is('bad'), b:text-is('x')").count() == 0
    page.click(".split .primary")
    person.sees_tree("3 leaves")
    assert page.locator("img, main script, b:text-is('bad'), b:text-is('x')").count() == 0
    assert page.evaluate("window.ran") is None
    model = assert_script_remakes_model(person, tmp_path)
    assert model.predict(tables.odd_text()).tolist() == tables.odd_text()["</title><i>y"].tolist()


FROM_PYTHON = """
import sapwood
from sklearn.datasets import load_iris

X, y = load_iris(return_X_y=True, as_frame=True)
editor = sapwood.CARTClassifier(max_depth=1).edit(X, y.map(dict(enumerate(["setosa", "versicolor", "virginica"]))))
editor.split(0, "petal length (cm)", at=2.5)
editor.open(browser=False)
print(editor.model.get_n_leaves())
"""


@pytest.fixture
def from_python(tmp_path):
    with closing(Server(tmp_path, "-c", FROM_PYTHON)) as server:
        yield server


def test_an_editor_from_python_gets_the_edits(from_python, visit):
    person = visit(from_python)
    person.sees_tree("2 leaves")
    assert person.texts("#panel .branches td") == ["100% setosa 50 rows", "50% versicolor 100 rows"]
    person.select(2)
    person.page.click("[data-action=split]")
    person.sees("#warnings:has-text('max_depth')")
    person.page.click("#finish")
    person.sees("#finished:has-text('editor.model')")
    assert from_python.wait() == (0, "3\n")
