"""Redraw the report and the validation charts: ``python docs/images/redraw_report.py``. It needs Chromium."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright
from sklearn.model_selection import train_test_split

import sapwood

HERE = Path(__file__).parent

if __name__ == "__main__":
    table = pd.read_csv(HERE.parents[1] / "examples" / "credit.csv")
    X, X_test, y, y_test = train_test_split(table.drop(columns="class"), table["class"], test_size=0.4, random_state=0)
    model = sapwood.CARTClassifier(max_leaf_nodes=6, min_samples_leaf=40, prune=False).fit(X, y)
    model.validate(X_test, y_test).save(HERE / "validation.png")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        model.report(report := Path(folder) / "report.html", X_test, y_test, held_out=True, training=(X, y))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 880})
        page.goto(report.as_uri())
        rules = page.locator("#rules").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1360, "height": rules["y"] + rules["height"] + 12}
        page.screenshot(path=HERE / "report.png", full_page=True, clip=clip)
