"""Whole commands, from process start to exit, beside pandas and scikit-learn scripts that do the same.

python -m benchmarks.command_line [rows]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import best_time, header, race, row, seconds

FIT = """
import pickle, sys
import pandas as pd
from sklearn.tree import DecisionTreeClassifier
table = pd.read_csv("table.csv")
y = table.pop("y")
model = DecisionTreeClassifier(max_depth=int(sys.argv[1]) or None).fit(table, y)
pickle.dump(model, open("model.pickle", "wb"))
"""
PREDICT = """
import pickle, sys
import pandas as pd
model = pickle.load(open("model.pickle", "rb"))
table = pd.read_csv("table.csv")
shares = model.predict_proba(table[model.feature_names_in_])
answers = pd.DataFrame(shares, columns=model.classes_)
answers["prediction"] = model.classes_[shares.argmax(axis=1)]
(table.join(answers) if sys.argv[1] == "all" else answers).to_csv("theirs.csv", index=False)
"""


def write_table(path, n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(20, n_rows)).round(6)
    signal = X[0] + X[1] * X[2] + np.sin(3 * X[3]) + random.normal(0, 0.5, n_rows)
    columns = {f"x{j}": column for j, column in enumerate(X)} | {"y": np.where(signal > 0, "yes", "no")}
    pa.csv.write_csv(pa.table(columns), path, pa.csv.WriteOptions(quoting_style="none"))


def main(n_rows=1_000_000):
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments):
            return lambda: subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)

        def sapwood(line):
            return python("-m", "sapwood", *line.split())

        write_table(Path(folder, "table.csv"), n_rows)
        header(f"CSV of {n_rows:,} x 20", "sapwood", "pandas and scikit-learn", "ratio", "target")
        fit = "fit table.csv --target y --no-prune --folds 0 -o model.json"
        race("fit, full depth", sapwood(fit), python("-c", FIT, "0"), 10, budget=6)
        race("fit, depth 8", sapwood(f"{fit} --max-depth 8"), python("-c", FIT, "8"), 10, budget=6)
        predict = sapwood("predict model.json table.csv -o ours.csv")
        race("predict", predict, python("-c", PREDICT, "all"), 2, budget=4)
        race("predict, where the script writes only the answers", predict, python("-c", PREDICT, "answers"), budget=4)

        header("command", "time")
        for line in ("--help", "fit --help", "fit iris"):
            sapwood(line)()
            row(f"sapwood {line}", seconds(best_time(sapwood(line))))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
