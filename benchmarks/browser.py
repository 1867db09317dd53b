"""The editor's page on a million rows: ``python -m benchmarks.browser``. It needs Chromium.

Each time runs, in the browser, from a click to the frame that shows all of its answer: after a step, that is the
picture, the scores, the tables and the selected node's columns. The first round warms the server up and is not counted.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.tables import continuous
from benchmarks.timing import best_time, header, row, seconds, verdict

ROWS, HELD_OUT_ROWS, ROUNDS, TARGET = 1_000_000, 250_000, 3, 10
RANKED = "#panel:not([aria-busy]) #columns"

# Milliseconds from a click on `clicked`, or else from the start of loading, to the frame that first shows `awaited`.
STOPWATCH = """async ([clicked, awaited]) => {
  const start = clicked ? performance.now() : 0;
  if (clicked) document.querySelector(clicked).dispatchEvent(new MouseEvent("click", { bubbles: true }));
  do await new Promise(requestAnimationFrame);
  while (!document.querySelector(awaited));
  return performance.now() - start;
}"""

CLICKS = {
    "Make the best split": ("[data-action=split]", f"body:has(#undo:enabled) {RANKED}"),
    "Rank a child's columns": ('#picture .node[data-node="1"]', f"body:has([data-action=collapse]:disabled) {RANKED}"),
    "Open a column's chart, with its preview": ("#columns li:nth-child(2) > button", ".result table"),
    "Preview a second cut": (".add", ".result .branches tr:nth-child(3)"),
    "Make that split": (".split .primary", f"body:has([data-action=collapse]:enabled) {RANKED}"),
    "Undo": ("#undo", f"body:has(#redo:enabled) {RANKED}"),
}
OPENING, STARTING = "Load the page and rank the root's columns", "Start: read the table, sort its columns"
WITH_TARGET = (OPENING, "Make the best split", "Make that split")


def one_round(page, url):
    page.goto(url + "columns")
    began = time.perf_counter()
    with page.expect_navigation():
        page.click("#start")
    yield STARTING, time.perf_counter() - began
    yield OPENING, page.evaluate(STOPWATCH, [None, RANKED]) / 1000
    for name, click in CLICKS.items():
        page.wait_for_selector("#columns li:nth-child(-n+3) .sparkline:empty", state="detached")
        page.wait_for_timeout(300)  # as a person looks before the next click
        yield name, page.evaluate(STOPWATCH, click) / 1000


def page_times(page, folder):
    command = [sys.executable, "-m", "sapwood", "edit", "train.parquet", "--test", "test.parquet", "--no-browser"]
    times = defaultdict(list)
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            for _ in range(ROUNDS):
                for name, duration in one_round(page, url):
                    times[name].append(duration)
        finally:
            server.terminate()
    return {name: min(durations[1:]) for name, durations in times.items()}


def measure(page, task, n_classes, rival):
    X, y = continuous(ROWS + HELD_OUT_ROWS, n_classes=n_classes)
    theirs = best_time(lambda: rival(max_depth=1).fit(X[:ROWS], y[:ROWS]), budget=5)
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(X).add_prefix("x").assign(y=y)
        table[:ROWS].to_parquet(Path(folder, "train.parquet"), use_dictionary=False)
        table[ROWS:].to_parquet(Path(folder, "test.parquet"), use_dictionary=False)
        for name, ours in page_times(page, folder).items():
            aim = verdict(theirs / ours, TARGET if name in WITH_TARGET else None)
            row(task, name, seconds(ours), seconds(theirs), f"{theirs / ours:.1f}x", aim)


if __name__ == "__main__":
    print(f"{ROWS:,} training rows of 20 columns, and {HELD_OUT_ROWS:,} held-out rows")
    header("Target", "In the browser", "sapwood", "scikit-learn, depth 1", "Ratio", "Aim")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(600_000)
        measure(page, "Two classes", 2, DecisionTreeClassifier)
        measure(page, "A number", 0, DecisionTreeRegressor)
