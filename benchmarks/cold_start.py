"""A newcomer's first run, with an empty kernel cache: python -m benchmarks.cold_start [--compile]

Each figure is the least processor time of a whole process, in three runs.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(__file__).parent.parent / "tests" / "data"
REFERENCE = f"import pandas as pd; X = pd.read_csv(r'{DATA}/reference/{{}}.train.csv')[:200]; y = X.pop(X.columns[-1])"
BUNDLED = (
    "from sklearn import datasets; X, y = datasets.load_{}(return_X_y=True, as_frame=True); X, y = X[:200], y[:200]"
)
CLASSIFIERS, REGRESSORS = ("CARTClassifier", "ID3Classifier", "C45Classifier"), ("CARTRegressor", "ModelTreeRegressor")
TABLES = {
    "contact lenses": (REFERENCE.format("contact-lenses"), CLASSIFIERS),
    "iris": (BUNDLED.format("iris"), CLASSIFIERS),
    "wine": (BUNDLED.format("wine"), CLASSIFIERS),
    "Pima, 200 rows": (REFERENCE.format("diabetes"), CLASSIFIERS),
    "cpu": (REFERENCE.format("cpu"), REGRESSORS),
    "diabetes, 200 rows": (BUNDLED.format("diabetes"), REGRESSORS),
}
SCIKIT_LEARN = """from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier, export_text
print(export_text(DecisionTreeClassifier().fit(*load_iris(return_X_y=True))))"""


def processor_seconds(*arguments, cache=None, mode="auto", runs=3):
    def once():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache or empty, "SAPWOOD_COMPILE": mode}
            subprocess.run([sys.executable, *arguments], env=environment, check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(once() for _ in range(runs))


def main():
    peer = processor_seconds("-c", SCIKIT_LEARN)
    print(f"scikit-learn imports, fits and prints iris in {peer:.2f} s")
    for table, (reading, learners) in TABLES.items():
        for learner in learners:
            code = f"import sapwood; {reading}; print(sapwood.{learner}().fit(X, y).to_text())"
            seconds = processor_seconds("-c", code)
            print(f"{table:20} {learner:20} {seconds:5.2f} s {seconds / peer:5.1f} times", flush=True)

    command = "-m", "sapwood", "fit", "iris"
    with tempfile.TemporaryDirectory() as cache:
        processor_seconds(*command, cache=cache, mode="always", runs=1)
        cold, warm = processor_seconds(*command), processor_seconds(*command, cache=cache)
    print(f"sapwood fit iris: {cold:.2f} s cold, {warm:.2f} s warm, {cold / warm:.1f} times")
    if "--compile" in sys.argv:
        print(f"sapwood compile: {processor_seconds('-m', 'sapwood', 'compile', runs=1):.0f} s")


if __name__ == "__main__":
    main()
