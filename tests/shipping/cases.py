"""Models, and rows chosen to catch an export out. One set of cases drives the tests of every export."""

import datetime as dt
import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

import sapwood
from sapwood.data.encode import encode
from sapwood.learn.pruning import with_alphas
from sapwood.tree import predict
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Equation, Equations, Split, Splits, Term
from sapwood.tree.tree import BLEND, STOP, Tree

HOSTILE_LEVELS = [
    *["a", "A", "a ", " a", "", "it's", 'say "x"', "C:\\new\\", "'); DROP TABLE t; --", "*/ /*", "%s ? :a $1"],
    *["${x}", "两\n行", "🌳", "é", "e\u0301", "NULL", "nan", '"""', "a|"],
]
LABELS = {
    "text": np.array(["<b>", "<B>", "C:\\it's\\", "好瓜\n"], object),
    "whole": np.array([-3, 0, 7, 2**40]),
    "float": np.array([-1.0, 0.0, 2.0, 1e15]),
    "flag": np.array([False, True]),
    "date": np.array([dt.date(1969, 12, 31), dt.date(2024, 2, 29), dt.date(2030, 1, 1)]),
}
READING_RULES = {
    'R&D "net" <5%': {"missing_codes": (-999, 0.1, "unset")},
    "select": {"missing_codes": (1, 2.5)},
    "纹理": {"spellings": (("清 晰", "清晰"), ("it's", "模糊"), ("1", "稍糊"))},
    "size": {"spellings": (("s", "S"), ("XL ", "XL")), "missing_codes": ("M", "?")},
    "grade": {"spellings": (("G7", "g7"), ("G30", "g30"), ("g1 ", "g1"))},
    "day": {"missing_codes": ("1970-01-03", "1969-12-20")},
}
EPOCH = dt.datetime(1970, 1, 1)


class Case(NamedTuple):
    model: object
    rows: pd.DataFrame


def random_table(rng, n_rows):
    """A column of every kind, under names that would break careless code, with missing values in all."""

    def pick(values):
        return [values[i] for i in rng.integers(len(values), size=n_rows)]

    def micros(size):
        return pd.to_timedelta(rng.integers(-size, size, n_rows), unit="us")

    grades = [f"g{k}" for k in range(40, 0, -1)]
    columns = {
        'R&D "net" <5%': rng.normal(size=n_rows),
        "select": rng.integers(-5, 40, n_rows) / 10,
        "prediction": pick([1e-300, 2e-9, 3e-9, -1e-320, 1e308, 1.7e308, 0.0, 2.0**60, np.inf, -np.inf]),
        "it's`a]b\\": pd.Series(pick(HOSTILE_LEVELS), dtype="str"),
        "纹理": pd.Series(pick(["清晰", "模糊", "稍糊"]), dtype="str"),
        "flag": pd.Series(pick([True, False]), dtype="boolean"),
        "code": pd.Categorical(pick([-1, 7, 10, 2**40])),
        "dose": pd.Categorical(pick([0.1, 0.25, 3.0])),
        "size": pd.Categorical(pick(["S", "M", "L", "XL"]), ["S", "M", "L", "XL"], ordered=True),
        "grade": pd.Categorical(pick(grades), grades, ordered=True),
        "day": EPOCH + pd.to_timedelta(rng.integers(-30, 30, n_rows), unit="D"),
        "moment": EPOCH + micros(10**15),
        "instant": (pd.Timestamp("2024-03-31", tz="UTC") + micros(10**10)).tz_convert("Europe/Berlin"),
        "clock": (EPOCH + micros(10**11)).time,
        "wait": micros(10**12),
    }
    frame = pd.DataFrame(columns)
    return frame.mask(rng.random(frame.shape) < rng.choice([0, 0.1, 0.25], frame.shape[1]))


def decoded(column, x):
    """A cell that is encoded as x, or as near as its kind allows."""
    if math.isnan(x):
        return None
    if column.levels:
        return column.levels[int(np.clip(x, 0, len(column.levels) - 1))]
    if column.kind is Kind.NUMBER:
        return x
    span = dt.timedelta(**{"days" if column.kind is Kind.DATE else "microseconds": int(x)})
    if column.kind is Kind.DURATION:
        return span
    if column.kind is Kind.TIME:
        return (EPOCH + span).time()
    if column.kind is Kind.DATE:
        return EPOCH + span + dt.timedelta(hours=23, minutes=59)
    return (EPOCH + span).replace(tzinfo=dt.UTC if column.time_zone else None)


def probes(tree, X, rng):
    """X; rows that reach each split, moved onto its threshold and just past it; and all again with missing values."""
    encoded = encode(X, tree.schema)
    start, nodes = predict.paths(tree, predict.apply(tree, encoded))
    visitor = dict(zip(nodes.tolist(), np.repeat(np.arange(len(X)), np.diff(start)), strict=True))
    rows = list(encoded[:100])
    for node, splits in enumerate(tree.splits.unpack()):
        row = encoded[visitor.get(node, 0)].copy()
        for feature, threshold in [(split.feature, cut) for split in splits for cut in split.cuts or [np.nan]]:
            if tree.schema.columns[feature].kind is Kind.NUMBER:
                near = [threshold, math.nextafter(threshold, math.inf)]
            else:
                near = [math.floor(threshold), math.floor(threshold) + 1] if math.isfinite(threshold) else []
            for row[feature] in [*near, np.nan]:  # the missing value stays, so that the next surrogate is asked
                rows.append(row.copy())
    rows = np.array(rows)[rng.permutation(len(rows))[:500]]
    holed = np.where(rng.random(rows.shape) < rng.random((len(rows), 1)), np.nan, rows)
    frame = {}
    for column, cells in zip(tree.schema.columns, np.vstack([rows, holed]).T.tolist(), strict=True):
        cells = [decoded(column, x) for x in cells]
        if column.levels and not isinstance(known := column.levels[-1], bool):
            unseen = [known + "  ", known.lower() + "x", "É"] if isinstance(known, str) else [99]
            cells = [unseen[i % len(unseen)] if x is None and i % 2 else x for i, x in enumerate(cells)]
        written = [code for code in column.missing_codes if column.levels or not isinstance(code, str)]
        if written := written + [text for text, _ in column.spellings]:
            cells = [x if i % 5 else written[i // 5 % len(written)] for i, x in enumerate(cells)]
        frame[column.name] = pd.Series(cells, dtype=float if column.kind is Kind.NUMBER else object)
    return pd.DataFrame(frame)


def learned(estimator, labels, parameters, rng):
    X = random_table(rng, 160)
    if estimator == "ModelTreeRegressor":  # an equation's products must neither overflow nor underflow
        X["prediction"] = X["prediction"].clip(-1e6, 1e6).round(12)
    X = X.iloc[:, np.sort(rng.permutation(X.shape[1])[: rng.integers(6, 16)])]
    encoded = encode(X, sapwood.CARTRegressor(max_depth=1, prune=False).fit(X, np.zeros(160)).tree_.schema)
    score = pd.DataFrame(encoded).rank(pct=True).fillna(1.2).to_numpy() @ rng.normal(size=X.shape[1]) ** 3
    y = score if labels is None else LABELS[labels][pd.qcut(score, len(LABELS[labels]), labels=False)]
    model = getattr(sapwood, estimator)(**parameters).fit(X, y, rng.choice([1, 1, 2.5], 160))
    return Case(model, probes(model.tree_, X, rng))


def wrapped(tree):
    """An estimator that holds a tree which no learner made."""
    model = sapwood.CARTRegressor() if tree.schema.classes is None else sapwood.CARTClassifier()
    return model._keep(with_alphas(tree, "impurity"), None)


def assembled(schema, n_children, splits, missing, rng, **others):
    """A tree of this shape, with random small counts, which make ties common."""
    n_nodes, classes = len(n_children), schema.classes
    counts = rng.integers(0, 3, (n_nodes, 1 if classes is None else len(classes))).astype(float)
    counts[counts.sum(axis=1) == 0, -1] = 1
    weight = counts.sum(axis=1)
    value = rng.normal(size=(n_nodes, 1)) if classes is None else counts / weight[:, None]
    weight[1 + np.cumsum(n_children)[np.array(n_children) > 2] - 1] = 0  # some empty branches
    criterion = "squared_error" if classes is None else "gini"
    per_node = missing, np.zeros(n_nodes, bool), weight, weight, value, np.ones(n_nodes)
    counts = None if classes is None else value * weight[:, None]
    return Tree(schema, criterion, np.array(n_children), Splits.pack(splits), *per_node, counts, **others)


def invented(labels, routes, extras, rng):
    """A random tree that mixes all that a Tree can hold."""
    X = random_table(rng, 100)
    y = np.zeros(100) if labels is None else np.resize(LABELS[labels], 100)
    seed = sapwood.CARTRegressor if labels is None else sapwood.CARTClassifier
    schema = seed(max_depth=1, prune=False).fit(X, y).tree_.schema
    if "rules" in extras:
        schema = replace(schema, columns=tuple(replace(c, **READING_RULES.get(c.name, {})) for c in schema.columns))
    encoded = encode(X, schema)
    known = [np.unique(x[~np.isnan(x)]) for x in encoded.T]

    def some_levels(j):
        n = len(schema.columns[j].levels)
        return sorted(rng.permutation(n)[: rng.choice([n, rng.integers(1, n + 1)])].tolist())

    def random_split(j, n_branches, surrogate):
        if schema.n_levels[j]:
            levels = some_levels(j)
            return Split(j, np.nan, levels, rng.integers(n_branches, size=len(levels)).tolist())
        if "bands" in extras and not surrogate and n_branches > 2:
            cuts = rng.choice(known[j], min(n_branches - rng.integers(1, 3), len(known[j])), replace=False)
            return Split.at(j, np.sort(cuts).tolist())
        threshold = np.inf if rng.random() < 0.1 else rng.choice(known[j]) + rng.choice([0, 0.5])
        return Split(j, float(threshold), flipped=surrogate and rng.random() < 0.5)

    n_children, splits, missing, n_nodes = [], [], [], 1
    while len(splits) < n_nodes:
        asked = 1 + rng.integers(4) * ("surrogates" in extras)
        features = rng.permutation(len(known))[: asked * (n_nodes < 20 or n_nodes < 90 * rng.random())].tolist()
        n = int(rng.integers(2, 7 if schema.n_levels[features[0]] or "bands" in extras else 4)) if features else 0
        splits.append([random_split(j, n, k > 0) for k, j in enumerate(features)])
        missing.append(rng.choice([*routes, rng.integers(n)]) if n else STOP)
        n_children.append(n)
        n_nodes += n
    others = {}
    if "costs" in extras:
        others["costs"] = rng.integers(1, 4, (len(schema.classes),) * 2) * (1 - np.eye(len(schema.classes)))
    if "equations" in extras:
        usable = [j for j, values in enumerate(known) if np.abs(values).max() < 1e100]

        def random_term(j):
            if schema.n_levels[j]:
                return Term(j, rng.normal(), some_levels(j))
            return Term(j, rng.normal() / np.abs(known[j]).max())

        terms = [list(map(random_term, rng.permutation(usable)[: rng.integers(6)].tolist())) for _ in splits]
        fill = [rng.choice(values) + (0 if n else 0.25) for values, n in zip(known, schema.n_levels, strict=True)]
        others["equations"] = Equations.pack([Equation(rng.normal(), own) for own in terms], fill)
        others["bounds"] = (-0.5, rng.choice([1.25, np.inf])) if "bounds" in extras else None
    tree = assembled(schema, n_children, splits, missing, rng, **others)
    return Case(wrapped(tree), probes(tree, X, rng))


def one_leaf(estimator, label, rng):
    X = random_table(rng, 20)[["select", "纹理"]]
    model = getattr(sapwood, estimator)().fit(X, [label] * 20)
    return Case(model, probes(model.tree_, X, rng))


GROWN = {"prune": False}
OPTIMAL = {**GROWN, "max_depth": 2}
RECIPES = {
    "cart": (learned, "CARTClassifier", "text", GROWN),
    "cart-pruned": (learned, "CARTClassifier", "flag", {"costs": {(True, False): 5}, "cv": 3}),
    "cart-surrogates": (learned, "CARTClassifier", "date", {**GROWN, "missing": "surrogate"}),
    "cart-regression": (learned, "CARTRegressor", None, {**GROWN, "min_samples_leaf": 2}),
    "id3": (learned, "ID3Classifier", "whole", {}),
    "c45": (learned, "C45Classifier", "text", GROWN),
    "c45-pruned": (learned, "C45Classifier", "flag", {}),
    "chaid": (learned, "CHAIDClassifier", "text", {"alpha_split": 0.9, "alpha_merge": 0.3}),
    "chaid-regression": (learned, "CHAIDRegressor", None, {"alpha_split": 0.9}),
    "model": (learned, "ModelTreeRegressor", None, {}),
    "model-linear": (learned, "ModelTreeRegressor", None, {"criterion": "linear"}),
    "optimal": (learned, "OptimalTreeClassifier", "float", OPTIMAL),
    "optimal-regression": (learned, "OptimalTreeRegressor", None, OPTIMAL),
    "one-leaf": (one_leaf, "CARTClassifier", "it's"),
    "one-leaf-regression": (one_leaf, "CARTRegressor", 0.1),
    "any-plain": (invented, "float", [STOP], []),
    "any-surrogates": (invented, "whole", [STOP], ["surrogates", "costs"]),
    "any-blend": (invented, "text", [BLEND, BLEND, STOP], []),
    "any-blend-costs": (invented, "date", [BLEND, BLEND, STOP], ["surrogates", "costs"]),
    "any-blend-regression": (invented, None, [BLEND], []),
    "any-equations": (invented, None, [STOP, BLEND], ["surrogates", "equations"]),
    "any-bands": (invented, "whole", [STOP], ["bands", "rules"]),
    "any-bands-blend": (invented, "flag", [STOP, BLEND], ["bands", "rules", "surrogates"]),
    "any-bands-bounds": (invented, None, [STOP], ["bands", "rules", "equations", "bounds"]),
}
CASES = [f"{name}:{seed}" for name in RECIPES for seed in range(1 if "one-leaf" in name else 3)]


@cache
def case(name):
    recipe, seed = name.split(":")
    make, *arguments = RECIPES[recipe]
    return make(*arguments, np.random.default_rng([int(seed), *recipe.encode()]))
