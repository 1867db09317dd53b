"""Optimal trees beside ConTree and greedy CART.

    python -m benchmarks.optimal FOLDER [PART ...]

FOLDER holds the UCI tables that are distributed with ConTree (Brita, van der Linden and Demirovic 2025), as
NAME.txt or NAME.txt.gz: space-separated, label first. The parts are below; the default is `proof anytime`.

proof      depths 2 and 3, until both have a proof: about a minute and a half
anytime    depth 3 within one second: a few seconds
deep4      depth 4 within ten seconds each: about three minutes
deep5      depth 5, likewise
held-out   accuracy with the defaults, on these and on the business tables: about three minutes
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks.tables import business_tables
from benchmarks.timing import header, row, seconds, verdict
from sapwood import CARTClassifier, OptimalTreeClassifier

FOLDS = 3


def contree_tables(folder):
    paths = sorted([*folder.glob("*.txt"), *folder.glob("*.txt.gz")])
    if not paths:
        raise SystemExit(f"{folder} has no tables named NAME.txt or NAME.txt.gz")
    for path in paths:
        table = np.loadtxt(path)
        yield path.name.split(".")[0], np.ascontiguousarray(table[:, 1:]), table[:, 0].astype(int)


def ours(depth, time_limit=None, n_jobs=-1):
    return OptimalTreeClassifier(depth, prune=False, time_limit=time_limit, n_jobs=n_jobs)


def contree(depth, time_limit=600):
    from pycontree import ConTree

    return ConTree(depth, time_limit=time_limit)


def fitted(model, X, y):
    """The training errors, and the least time of up to five fits within about a second."""
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    return int((model.predict(X) != y).sum()), min(times)


def proof(tables):
    for depth, target in (2, None), (3, 3):
        header(f"depth {depth}", "errors", "ConTree's", "time", "one thread", "ConTree", "ratio", "one thread")
        ratios = []
        for name, X, y in tables:
            errors, our_time = fitted(ours(depth), X, y)
            alone = fitted(ours(depth, n_jobs=1), X, y)[1]
            their_errors, their_time = fitted(contree(depth), X, y)
            ratios.append((their_time / our_time, their_time / alone))
            times = map(seconds, (our_time, alone, their_time))
            theirs = their_errors if their_errors == errors else f"{their_errors} (differs)"
            row(name, errors, theirs, *times, *(f"{ratio:.1f}x" for ratio in ratios[-1]))
        mean = np.exp(np.log(ratios).mean(axis=0))
        row("geometric mean", "", "", "", "", verdict(mean[0], target), *(f"{ratio:.1f}x" for ratio in mean))


def anytime(tables):
    header("depth 3 in 1 s", "greedy", "optimal", "found", "gap closed", "time", "proved")
    closed = []
    for name, X, y in tables:
        greedy = fitted(CARTClassifier(max_depth=3, prune=False), X, y)[0]
        least, model = fitted(ours(3), X, y)[0], ours(3, time_limit=1)
        found, taken = fitted(model, X, y)
        closed.append((greedy - found) / (greedy - least) if greedy > least else 1)
        row(name, greedy, least, found, f"{closed[-1]:.0%}", seconds(taken), model.is_optimal_)
    row("mean", "", "", "", f"{np.mean(closed):.1%}", "", "")


def deep(depth, tables):
    header(f"depth {depth} in 10 s", "errors", "ConTree's", "time", "ConTree", "proved")
    for name, X, y in tables:
        model = ours(depth, time_limit=10)
        (errors, our_time), (theirs, their_time) = fitted(model, X, y), fitted(contree(depth, 10), X, y)
        ours_shown = errors if errors <= theirs else f"{errors} (missed)"
        row(name, ours_shown, theirs, seconds(our_time), seconds(their_time), model.is_optimal_)


def held_out(tables):
    for title, group in ("UCI", tables), ("business", business_tables()):
        header(f"{title}, {FOLDS} folds", "optimal", "CART", "points", "leaves", "CART's", "time", "proved")
        gains = []
        for name, X, y in group:
            optimal, cart, (proved, taken) = np.mean(list(fold_results(X, y)), axis=0)
            gains.append(100 * (optimal[0] - cart[0]))
            figures = f"{optimal[0]:.3f} {cart[0]:.3f} {gains[-1]:+.1f} {optimal[1]:.1f} {cart[1]:.1f}".split()
            row(name, *figures, seconds(taken), f"{proved:.0%}")
        row("mean", "", "", f"{np.mean(gains):+.2f}", "", "", "", "")


def fold_results(X, y):
    """Per fold: each learner's accuracy and leaves, then the optimal tree's proof and its time."""
    for fold in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y):
        train, test = ((X.take(rows, axis=0), y.take(rows)) for rows in fold)
        start = time.perf_counter()
        optimal = OptimalTreeClassifier().fit(*train)
        taken = time.perf_counter() - start
        models = optimal, CARTClassifier(max_depth=optimal.max_depth).fit(*train)
        yield *((model.score(*test), model.get_n_leaves()) for model in models), (optimal.is_optimal_, taken)


PARTS = {"proof": proof, "anytime": anytime, "deep4": partial(deep, 4), "deep5": partial(deep, 5), "held-out": held_out}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part", default=["proof", "anytime"])
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    tables = list(contree_tables(arguments.folder))
    warnings.filterwarnings("ignore", "Fitting exceeds time limit|The least populated class")
    OptimalTreeClassifier().fit(*(part[:100] for part in tables[0][1:]))  # compiles
    for part in arguments.parts:
        PARTS[part](tables)


if __name__ == "__main__":
    main()
