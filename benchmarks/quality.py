"""Held-out quality of the default tree beside rpart's and scikit-learn's: python -m benchmarks.quality

Needs R with rpart (Debian: r-cran-rpart).
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from benchmarks.tables import business_tables
from benchmarks.timing import header, row
from sapwood import CARTClassifier

RPART = """
library(rpart)
table <- read.csv("table.csv", stringsAsFactors = TRUE, na.strings = "")
table$y <- factor(table$y)
answers <- matrix(0, nrow(table), nlevels(table$y) + 1)
for (fold in unique(table$fold)) {
  test <- table$fold == fold
  tree <- rpart(y ~ . - fold, table[!test, ])
  answers[test, ] <- cbind(predict(tree, table[test, ]), sum(tree$frame$var == "<leaf>"))
}
write.csv(answers, "answers.csv", row.names = FALSE)
"""


def rpart(X, y, fold):
    """Per row, the class probabilities and the leaves of the tree that was grown without its fold."""
    with tempfile.TemporaryDirectory() as folder:
        table = X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1).assign(y=y, fold=fold)
        table.to_csv(Path(folder, "table.csv"), index=False)
        subprocess.run(["Rscript", "-e", RPART], cwd=folder, check=True)
        return pd.read_csv(Path(folder, "answers.csv")).to_numpy()


def in_python(model, X, y, fold):
    answers = np.zeros((len(y), y.max() + 2))
    for test in (fold == k for k in np.unique(fold)):
        model.fit(X[~test], y[~test])
        answers[test, :-1], answers[test, -1] = model.predict_proba(X[test]), model.get_n_leaves()
    return answers


def scores(answers, y, fold):
    """Mean accuracy and AUC over the folds, and the median number of leaves."""
    found = []
    for test in (fold == k for k in np.unique(fold)):
        shares = answers[test, :-1]
        area = roc_auc_score(y[test], shares[:, 1] if y.max() == 1 else shares, multi_class="ovr")
        found.append((np.mean(shares.argmax(axis=1) == y[test]), area))
    return (*np.mean(found, axis=0), np.median(answers[:, -1]))


def main():
    results = {}
    header("table", "rows", "accuracy", "rpart", "AUC", "rpart", "leaves", "rpart", "AUC with postcodes", "rpart")
    for name, X, labels in business_tables():
        y, fold = pd.factorize(labels, sort=True)[0], np.zeros(len(X), int)
        for k, (_, test) in enumerate(StratifiedKFold(4, shuffle=True, random_state=0).split(X, y)):
            fold[test] = k
        codes = np.random.default_rng(0).integers(0, min(len(X) // 5, 500), len(X))
        noisy = X.assign(postcode=[f"P{code}" for code in codes])
        found = {
            "sapwood": in_python(CARTClassifier(), X, y, fold),
            "rpart": rpart(X, y, fold),
            "scikit-learn, one-hot": in_python(DecisionTreeClassifier(random_state=0), pd.get_dummies(X), y, fold),
            "sapwood, with postcodes": in_python(CARTClassifier(), noisy, y, fold),
        }
        if y.max() == 1:  # with more classes, rpart would try every subset of the postcodes
            found["rpart, with postcodes (two-class tables)"] = rpart(noisy, y, fold)
        found = {learner: scores(answers, y, fold) for learner, answers in found.items()}
        for learner, figures in found.items():
            results.setdefault(learner, []).append(figures)
        ours, theirs, _, *with_noise = found.values()
        pairs = [f"{figure:.3g}" for pair in zip(ours, theirs, strict=True) for figure in pair]
        row(name, len(y), *pairs, *(f"{figures[1]:.3g}" for figures in with_noise))
    header("defaults", "mean accuracy", "mean AUC", "median leaves")
    for learner, figures in results.items():
        accuracy, area, leaves = np.transpose(figures)
        row(learner, f"{accuracy.mean():.4f}", f"{area.mean():.4f}", f"{np.median(leaves):g}")


if __name__ == "__main__":
    main()
