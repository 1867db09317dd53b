"""Held-out quality of the default tree beside its peers': python -m benchmarks.quality [tuning] [postcodes]

Four folds of each table. By default the tables are those on which the defaults were not tuned. With `postcodes`, each
gets a column of random codes. Needs R with rpart and partykit (Debian: r-cran-rpart, r-cran-partykit).
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks import tables
from benchmarks.timing import header, row
from sapwood import CARTClassifier, CARTRegressor

CLASSIC = {"min_samples_leaf": 1, "shrinkage": 0, "prune_rule": "min", "cv": 10}  # the defaults of version 0.1
R_SECONDS = 120  # both peers try every subset of a category's levels, which can take for ever

R_SCRIPT = """
library(rpart); suppressMessages(library(partykit))
table <- read.csv("table.csv", stringsAsFactors = TRUE, na.strings = "")
classify <- {classify}
if (classify) table$y <- factor(table$y)
answers <- matrix(0, nrow(table), if (classify) nlevels(table$y) + 1 else 2)
for (fold in unique(table$fold)) {{
  test <- table$fold == fold
  train <- table[!test, names(table) != "fold"]
  tree <- {learner}(y ~ ., train)
  leaves <- if (inherits(tree, "rpart")) sum(tree$frame$var == "<leaf>") else width(tree)
  values <- if (classify) predict(tree, table[test, ], type = "prob") else predict(tree, table[test, ])
  answers[test, ] <- cbind(values, leaves)
}}
write.csv(answers, "answers.csv", row.names = FALSE)
"""


def in_r(learner, X, y, fold):
    """Per row, the values and the leaves of the tree that was grown without its fold; None if R cannot fit it."""
    with tempfile.TemporaryDirectory() as folder:
        table = X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1).assign(y=y, fold=fold)
        table.to_csv(Path(folder, "table.csv"), index=False)
        script = R_SCRIPT.format(learner=learner, classify=str(y.dtype.kind == "i").upper())
        try:
            subprocess.run(["Rscript", "-e", script], cwd=folder, check=True, timeout=R_SECONDS, capture_output=True)
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired):
            return None
        return pd.read_csv(Path(folder, "answers.csv")).to_numpy()


def in_python(model, X, y, fold, one_hot=False):
    X, classify = pd.get_dummies(X) if one_hot else X, y.dtype.kind == "i"
    answers = np.zeros((len(y), y.max() + 2 if classify else 2))
    for test in (fold == k for k in np.unique(fold)):
        model.fit(X[~test], y[~test])
        answers[test, :-1] = model.predict_proba(X[test]) if classify else model.predict(X[test])[:, None]
        answers[test, -1] = model.get_n_leaves()
    return answers


def fold_scores(values, y):
    if y.dtype.kind != "i":
        return {"R²": r2_score(y, values[:, 0])}
    area = roc_auc_score(y, values[:, 1] if y.max() == 1 else values, multi_class="ovr")
    return {"accuracy": np.mean(values.argmax(axis=1) == y), "AUC": area, "log loss": log_loss(y, values)}


def scores(answers, y, fold):
    """The mean scores over the folds, and the median number of leaves."""
    found = pd.DataFrame(fold_scores(answers[fold == k, :-1], y[fold == k]) for k in np.unique(fold))
    return {**found.mean(), "leaves": np.median(answers[:, -1])}


def run(listed, classify, postcodes):
    ours, theirs = (CARTClassifier, DecisionTreeClassifier) if classify else (CARTRegressor, DecisionTreeRegressor)
    learners = {
        "sapwood": partial(in_python, ours()),
        "sapwood, classic settings": partial(in_python, ours("gini" if classify else "squared_error", **CLASSIC)),
        "scikit-learn, one-hot": partial(in_python, theirs(random_state=0), one_hot=True),
    } | ({} if postcodes else {name: partial(in_r, name) for name in ("rpart", "ctree")})
    results = []
    for name, X, target in tables.public_tables(listed):
        y = pd.factorize(target, sort=True)[0] if classify else target.to_numpy(float)
        fold, splitter = np.zeros(len(X), int), StratifiedKFold if classify else KFold
        for k, (_, test) in enumerate(splitter(4, shuffle=True, random_state=0).split(X, y)):
            fold[test] = k
        if postcodes:
            X = X.assign(postcode=np.random.default_rng(0).integers(0, min(len(X) // 5, 500), len(X)).astype(str))
        for learner, fit in learners.items():
            if (answers := fit(X, y, fold)) is not None:
                results.append({"table": name, "learner": learner, **scores(answers, y, fold)})
    return pd.DataFrame(results).set_index(["learner", "table"])


def show(results):
    """Each peer is set beside sapwood on the tables that it could fit."""
    names, ours = list(results.columns), results.loc["sapwood"]
    header("table", *names)
    for table, figures in ours.iterrows():
        row(table, *(f"{figure:.3g}" for figure in figures))
    header("learner", "tables", *names, *(f"sapwood's lead in {name}: mean, median" for name in names[:-1]))
    for learner, own in results.groupby("learner", sort=False):
        own = own.droplevel("learner")
        lead = (ours - own).dropna()
        means = [f"{own[name].mean():.3f}" for name in names[:-1]]
        leads = [f"{lead[name].mean():+.3f}, {lead[name].median():+.3f}" for name in names[:-1]]
        row(learner, len(own), *means, f"{own.leaves.median():g}", *leads)


if __name__ == "__main__":
    lists = (
        (tables.BUSINESS, tables.AMOUNTS) if "tuning" in sys.argv else (tables.UNSEEN_CLASSES, tables.UNSEEN_AMOUNTS)
    )
    for listed, classify in zip(lists, (True, False), strict=True):
        show(run(listed, classify, "postcodes" in sys.argv))
