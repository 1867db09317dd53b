"""The editor's steps on 1,000,000 x 20, against scikit-learn's tree of depth 1: ``python -m benchmarks.editor``.

The aim is at least 10x for ranking the root's candidates and for making a split. Nothing is answered from a cache:
each timing is of a new editor. With ``--processor``, times are processor times, which suit a busy machine.
"""

import sys
import time

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sapwood
from benchmarks.timing import header, row, seconds, verdict

ROWS, COLUMNS, HELD_OUT, REPEATS = 1_000_000, 20, 200_000, 2
clock = time.process_time if "--processor" in sys.argv else time.perf_counter


def scored(step):
    """A step, with the scores that a page shows after it."""
    return lambda editor: (step(editor), editor.scores)


# In order, on one editor: the name, the job and the aim.
STEPS = [
    ("the best split, with its search, and score", scored(lambda editor: editor.split(0)), 10),
    ("split at own cuts, and score", scored(lambda editor: editor.split(0, "x1", at=[-1, 0.5])), 10),
    ("rank a child's candidates", lambda editor: editor.ranking(2), None),
    ("split that child, and score", scored(lambda editor: editor.split(2, "x2", at=0)), None),
    ("chart a column at the root", lambda editor: editor.profile(0, "x3", 100), None),
    ("grow two levels below a child", lambda editor: editor.grow(1, max_depth=2), None),
    ("undo", lambda editor: editor.undo(), None),
    ("the model", lambda editor: editor.model, None),
]
WORKSHEET = [("the root's candidates, with every figure", lambda editor: editor.candidates(0), 10)]


def timed(job, *arguments):
    start = clock()
    result = job(*arguments)
    return clock() - start, result


def times_of(estimator, X, y, steps):
    """The time to begin, and then that of each step."""
    n_held_out = len(y) * HELD_OUT // (ROWS + HELD_OUT)
    held_out = {"X_val": X[:n_held_out], "y_val": y[:n_held_out]}
    begin, editor = timed(lambda: estimator.edit(X[n_held_out:], y[n_held_out:], **held_out))
    return [begin, *(timed(job, editor)[0] for _, job, _ in steps)]


def with_text_and_missing_values(X, random):
    """Five columns become text, and twelve lose a tenth of their values. Also the same as codes, for scikit-learn."""
    codes = X.copy()
    codes[:, -5:] = random.integers(0, [2, 5, 12, 50, 200], (len(X), 5))
    codes[:, -12:][random.random((len(X), 12)) < 0.1] = np.nan
    table = pd.DataFrame(codes).add_prefix("x")
    return table.assign(
        **{name: table[name].astype("category").cat.rename_categories(str) for name in table.columns[-5:]}
    ), codes


def measure(name, estimator, peer, X, y, codes=None):
    theirs = timed(peer.fit, (X if codes is None else codes)[HELD_OUT:], y[HELD_OUT:])[0]
    header(name, "sapwood", "scikit-learn, depth 1", "ratio", "aim")
    for steps in (STEPS, WORKSHEET):
        times_of(estimator, X[:60_000], y[:60_000], steps)  # compiles
        begin, *ours = np.min([times_of(estimator, X, y, steps) for _ in range(REPEATS)], axis=0)
        lines = [("edit(), which sorts the table", begin, None)] * (steps is STEPS)
        for step, own, aim in lines + [(step, own, aim) for (step, _, aim), own in zip(steps, ours, strict=True)]:
            row(step, seconds(own), seconds(theirs), f"{theirs / own:,.1f}x", verdict(theirs / own, aim))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS + HELD_OUT, COLUMNS))
    number = X[:, 0] + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + random.normal(size=len(X))
    measure("two classes", sapwood.CARTClassifier(), DecisionTreeClassifier(max_depth=1), X, number > 1.5)
    measure("a number", sapwood.CARTRegressor(), DecisionTreeRegressor(max_depth=1), X, number)
    table, codes = with_text_and_missing_values(X, random)
    peer = DecisionTreeClassifier(max_depth=1)
    measure("with text and missing values", sapwood.CARTClassifier(), peer, table, number > 1.5, codes)
