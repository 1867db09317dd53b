"""Random trees that use everything a `Tree` can hold, for testing what reads one."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd

from sapwood import CARTClassifier
from sapwood.data.examples import training_examples
from sapwood.estimators.base import TreeClassifier, TreeRegressor
from sapwood.learn.tally import Shape, assemble, tally
from sapwood.tree.tables import Split, Splits
from sapwood.tree.tree import BLEND, STOP
from tests.reference import DATA


def table(rng, n_rows=400, gaps=0.15):
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows).round(2),
            "age": rng.integers(0, 30, n_rows),
            "colour": rng.choice(["red", "green", "blue", "grey"], n_rows),
            "town": rng.choice([f"t{k}" for k in range(24)], n_rows),
            "grade": pd.Categorical.from_codes(rng.integers(0, 4, n_rows), ["S", "M", "L", "XL"], ordered=True),
            "day": [dt.date(2020, 1, 1) + dt.timedelta(int(days)) for days in rng.integers(0, 90, n_rows)],
        }
    )
    return X.mask(rng.random(X.shape) < gaps * (rng.random(X.shape[1]) < 0.6))


def model_of(tree):
    model = TreeRegressor() if tree.schema.classes is None else TreeClassifier()
    model.tree_, model.n_jobs = tree, 1
    return model


def random_model(rng, X, y, routes=("branch",), n_splits=12, classify=True):
    """Random questions. Gaps take ``routes``: "branch", "own", "surrogate", "stop" or "blend"."""
    examples = training_examples(X, y, classify=classify)
    groups, nodes = [np.arange(len(y))], []
    reached = np.zeros(len(y), np.int64)
    for node, rows in enumerate(groups):
        reached[rows] = node
        route = rng.choice(routes)
        split = _random_split(rng, examples, rows, route != "surrogate") if n_splits and rng.random() < 0.9 else None
        if split is None:
            nodes.append((0, [], STOP, False))
            continue
        n_splits -= 1
        x = examples.X[rows, split.feature]
        n_branches = max(split.branches, default=1) + 1 + (route == "own")
        gap_branch = n_branches - 1 if route == "own" else rng.integers(n_branches)
        branch = np.where(x > split.threshold, 1, 0)
        for level, taken in zip(split.levels, split.branches, strict=True):
            branch[x == level] = taken
        branch[np.isnan(x)] = gap_branch
        others = [_random_split(rng, examples, rows, False) for _ in range(2 * (route == "surrogate"))]
        surrogates = [s._replace(flipped=not s.levels and rng.random() < 0.5) for s in others if s and s[0] != split[0]]
        missing = {"stop": STOP, "blend": BLEND}.get(route, gap_branch)
        nodes.append((n_branches, [split, *surrogates], missing, np.isnan(x).any()))
        groups += [rows[branch == b] for b in range(n_branches)]
    n_children, splits, missing, seen = zip(*nodes, strict=True)
    shape = Shape(np.array(n_children, np.int32), Splits.pack(splits), np.array(missing), np.array(seen))
    criterion = "gini" if classify else "squared_error"
    counted = tally(shape.n_children, reached, examples.y, None, examples.n_classes, criterion)
    return model_of(assemble(examples, shape, counted, criterion))


def _random_split(rng, examples, rows, multiway):
    feature = int(rng.integers(examples.X.shape[1]))
    values = np.unique(examples.X[rows, feature])
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return None
    if not examples.schema.n_levels[feature]:
        cut = rng.integers(len(values) - 1)
        return Split(feature, float(values[cut] + values[cut + 1]) / 2)
    n_branches = len(values) if multiway and len(values) < 5 and rng.random() < 0.5 else 2
    branches = rng.permutation(np.append(np.arange(n_branches), rng.random(len(values) - n_branches) < 0.2))
    return Split(feature, levels=values.astype(int).tolist(), branches=branches.astype(int).tolist())


def chain(depth):
    """A model that peels one row off at each of ``depth`` questions, and its table."""
    X, y = pd.DataFrame({"x": np.arange(depth + 1)}), np.arange(depth + 1) % 2
    examples = training_examples(X, y, classify=True)
    n_children = np.array([2] + [0, 2] * (depth - 1) + [0, 0], np.int32)
    splits = Splits.pack([[Split(0, node / 2 + 0.5)] if n else [] for node, n in enumerate(n_children)])
    shape = Shape(n_children, splits, np.where(n_children > 0, 1, STOP), np.zeros(len(n_children), bool))
    counted = tally(n_children, np.minimum(2 * np.arange(depth + 1) + 1, 2 * depth), examples.y, None, 2, "gini")
    return model_of(assemble(examples, shape, counted, "gini")), X, y


def with_tree(model, **changes):
    return model_of(replace(model.tree_, **changes))


def with_event(model, event):
    schema = model.tree_.schema
    return with_tree(model, schema=replace(schema, target=replace(schema.target, event=event)))


def loans(n_rows=2000):
    """About 5% bad loans, with more among the young and those who rent."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, n_rows), "home": rng.choice(["own", "rent"], n_rows)})
    bad = rng.random(n_rows) < 0.01 + 0.12 * (X.age < 30) + 0.04 * (X.home == "rent")
    return X, pd.Series(np.where(bad, "bad", "good"), name="loan")


def random_case(seed, routes, classify=True, gaps=0.15):
    rng = np.random.default_rng(seed)
    X = table(rng, gaps=gaps)
    y = rng.choice(["a", "b", "c"], len(X)) if classify else rng.normal(size=len(X))
    return random_model(rng, X, y, routes, classify=classify), X, y


def new_rows(seed):
    """Rows with gaps in every column, and with levels that no table has."""
    rng = np.random.default_rng(seed + 1000)
    X = table(rng, 150, gaps=0).astype(object)
    X.loc[::7, "colour"], X.loc[::5, "town"] = "pink", "elsewhere"
    return X.mask(rng.random(X.shape) < 0.15)


ALL_ROUTES = ("branch", "own", "surrogate", "stop", "blend")

NAME = 'R&D "net" <5% $a$ {0}'
LEVELS = ["</script><b>", "C:\\new\\", "&amp; 🙂", "two\nlines"]
LABELS = ["<b>", "C:\\new\\", "it's <!--", "$x^2$"]


def awkward():
    """A model whose every name needs escaping somewhere, and its table."""
    X, y = pd.DataFrame({NAME: LEVELS * 2}), pd.Series(LABELS * 2, name="<i>y</i>")
    return CARTClassifier(prune=False).fit(X, y), X, y


def watermelon():
    frame = pd.read_csv(DATA / "watermelon.csv")
    return frame.iloc[:, 1:-1], frame.iloc[:, -1]
