"""Redraw the pictures of the docs: ``python docs/images/redraw.py``. The report's needs Chromium."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_iris

import sapwood

HERE = Path(__file__).parent
DATA = HERE.parents[1] / "tests" / "data"


def table(name, target=None):
    frame = pd.read_csv(DATA / name)
    return frame.iloc[:, :-1], frame.iloc[:, -1].rename(target or frame.columns[-1])


def draw_trees():
    iris = load_iris(as_frame=True)
    X, y = iris.data, pd.Series(iris.target_names[iris.target], name="species")
    model = sapwood.CARTClassifier().fit(X, y)
    model.draw(HERE / "iris.svg", X, y, direction="right")
    model.draw(HERE / "iris-path.svg", row=X.iloc[70], direction="right")

    X, y = table("watermelon.csv")
    sapwood.ID3Classifier().fit(X.drop(columns="编号"), y).draw(HERE / "watermelon.svg", impurity=True, lang="zh")

    X, y = table("reference/penguins-mass.train.csv")
    sapwood.CARTRegressor().fit(X, y).draw(HERE / "penguins.svg", X, y)
    X, y = table("reference/cpu.train.csv", "performance")
    sapwood.ModelTreeRegressor().fit(X, y).draw(HERE / "model-tree.svg")


def draw_pruning():
    model = sapwood.CARTClassifier(min_samples_leaf=10).fit(*table("reference/credit-g.train.csv"))
    model.plot_pruning().figure.savefig(HERE / "pruning.png", dpi=110)


def draw_report():
    model = sapwood.CARTClassifier().fit(*table("reference/penguins.train.csv"))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        model.report(report, *table("reference/penguins.test.csv"), held_out=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 760})
        page.goto(report.as_uri())
        page.screenshot(path=HERE / "report.png", full_page=True)


if __name__ == "__main__":
    draw_trees()
    draw_pruning()
    draw_report()
