"""ID3, C4.5 and model trees beside Weka's Id3, J48 and M5P, and C4.5's memory on a large table with missing values.

Needs Java and Weka 3.6 (Debian: `apt install weka`; elsewhere set WEKA_JAR). Weka's time is the build time
that it reports itself, without starting Java or reading the file. Ours is all of `fit`, from a frame.

    python -m benchmarks.weka [speed] [memory]
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sapwood
from benchmarks import tables, timing

JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
TARGET = 20


def table(n_rows, n_classes, n_text=0, missing=0.0):
    """`tables.continuous`, with some columns cut into 3 to 6 levels of text, and some cells blanked."""
    X, y = tables.continuous(n_rows, n_classes=n_classes)
    frame = pd.DataFrame(X).add_prefix("x")
    for j in np.linspace(0, 19, n_text).astype(int):
        names = np.array(list("abcdef")[: 3 + j % 4])
        frame[f"x{j}"] = names[pd.qcut(X[:, j], len(names), labels=False)]
    if missing:
        frame = frame.mask(np.random.default_rng(1).random(frame.shape) < missing)
    return frame, pd.Series(np.char.add("c", y.astype(str)) if n_classes else y, name="y")


def write_arff(path, frame):
    with path.open("w") as stream:
        print("@relation table", file=stream)
        for name, column in frame.items():
            kind = "numeric" if column.dtype.kind == "f" else "{" + ",".join(sorted(column.dropna().unique())) + "}"
            print("@attribute", name, kind, file=stream)
        print("@data", file=stream)
        frame.to_csv(stream, header=False, index=False, na_rep="?")


def weka(learner, X, y):
    """Weka's build time, and the leaves of its tree."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.arff")
        write_arff(path, X.assign(y=y))
        command = ["java", "-Xmx8g", "-cp", JAR, f"weka.classifiers.trees.{learner}", "-t", path, "-no-cv"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds = float(re.search(r"Time taken to build model: ([\d.]+)", printed)[1])
    stated = re.search(r"Number of (?:Leaves|Rules)\s*:\s*(\d+)", printed)
    return seconds, int(stated[1]) if stated else len(re.findall(r" = \w+: ", printed))


CASES = [
    ("C4.5, 100,000 x 20 numbers", sapwood.C45Classifier, "J48", (100_000, 2)),
    ("C4.5, 100,000 x 20, 8 text columns, 10% missing", sapwood.C45Classifier, "J48", (100_000, 2, 8, 0.1)),
    ("ID3, 200,000 x 20 text columns", sapwood.ID3Classifier, "Id3", (200_000, 2, 20)),
    ("M5, 50,000 x 20 numbers", sapwood.ModelTreeRegressor, "M5P", (50_000, 0)),
    ("M5, 20,000 x 20, 8 text columns, 10% missing", sapwood.ModelTreeRegressor, "M5P", (20_000, 0, 8, 0.1)),
]


def speed():
    timing.header("case", "sapwood", "Weka", "ratio", "target", "leaves", "Weka's leaves")
    for name, estimator, learner, shape in CASES:
        X, y = table(*shape)
        leaves = estimator().fit(X, y).get_n_leaves()
        ours = timing.best_time(lambda estimator=estimator, X=X, y=y: estimator().fit(X, y))
        theirs, their_leaves = weka(learner, X, y)
        ratio = theirs / ours
        times = timing.seconds(ours), timing.seconds(theirs)
        timing.row(name, *times, f"{ratio:.0f}x", timing.verdict(ratio, TARGET), leaves, their_leaves)


def memory():
    """Peak memory is the whole process's, so this runs last."""
    X, y = tables.continuous(1_000_000)
    X[np.random.default_rng(1).random(X.shape, np.float32) < 0.3] = np.nan
    start = time.perf_counter()
    leaves = sapwood.C45Classifier().fit(X, y).get_n_leaves()
    elapsed, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    timing.header("case", "time", "the table", "peak memory of the process", "leaves")
    sizes = (f"{size / 1e6:,.0f} MB" for size in (X.nbytes, peak))
    timing.row("C4.5, 1,000,000 x 20 numbers, 30% missing", timing.seconds(elapsed), *sizes, leaves)


if __name__ == "__main__":
    for part in (speed, memory):
        if part.__name__ in (sys.argv[1:] or ["speed"]):
            part()
