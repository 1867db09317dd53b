"""CART on a local Dask cluster, from Parquet files.

    python -m benchmarks.cluster [scaling] [memory] [spark]

scaling: ten times the rows, against the time. memory: files of twice the workers' memory. spark: beside
Spark MLlib on the same files and cores. Each fit is timed from the files, on an engine that has fitted once.
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil

import sapwood
from benchmarks.timing import header, row, seconds, verdict
from sapwood.learn.distributed.cluster import local_cluster

CORES = 2
FEATURES = [f"x{j}" for j in range(20)]
DEPTH = 8
ROWS_PER_FILE = 250_000
LARGE = 40  # files: 10,000,000 rows
WORKER_MEMORY = 1_000_000_000  # bytes; Python and its libraries take about a third of it


def table(seed):
    """Continuous columns, half of them noise, and two classes that overlap."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(len(FEATURES), ROWS_PER_FILE))
    signal = X[0] + X[1] * X[2] + 2 * np.sin(2 * X[3]) + np.abs(X[4]) - 0.8 + 0.3 * X[5:10].sum(axis=0)
    y = signal + random.normal(size=ROWS_PER_FILE) > 0
    return pd.DataFrame(X.T, columns=FEATURES).assign(y=y.astype(np.int32))


def files(folder, count):
    """The first ``count`` files, written if they are not there yet."""
    paths = [Path(folder, f"{number:04}.parquet") for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            table(number).to_parquet(path, use_dictionary=False)
    return list(map(str, paths))


def fit(paths, depth=DEPTH):
    """The time taken, and the model."""
    start = time.perf_counter()
    frame = dd.read_parquet(paths)
    model = sapwood.CARTClassifier(max_depth=depth, prune=False).fit(frame[FEATURES], frame["y"])
    return time.perf_counter() - start, model


@contextmanager
def warm_cluster(folder, **options):
    with local_cluster(n_workers=CORES, threads_per_worker=1, **options) as client:
        fit(files(folder, 4), depth=2)
        yield client


@contextmanager
def memory_samples():
    """A list that fills with this process's resident bytes. The scheduler runs in it too."""
    samples, done = [psutil.Process().memory_info().rss], threading.Event()

    def watch():
        while not done.wait(0.05):
            samples.append(psutil.Process().memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def scaling(folder):
    paths = files(folder, LARGE)
    with warm_cluster(folder):
        small, large = min(fit(paths[: LARGE // 10])[0] for _ in range(3)), fit(paths)[0]
    header(f"depth {DEPTH}", f"{LARGE * ROWS_PER_FILE // 10:,} rows", "ten times the rows", "ratio", "target")
    ratio = large / small
    row("fit", seconds(small), seconds(large), f"{ratio:.1f}", "at most 11" + " (missed)" * (ratio > 11))


def memory(folder):
    limit, depth = CORES * WORKER_MEMORY, 5
    count = 10 * int(np.ceil(2 * limit / Path(files(folder, 1)[0]).stat().st_size / 10))
    paths = files(folder, count)
    with warm_cluster(folder, memory_limit=WORKER_MEMORY):
        header(f"rows, depth {depth}", "files", "workers' memory", "fit", "client before", "client at most")
        for some in paths[: count // 10], paths:  # the first fits in memory, and the second spills
            with memory_samples() as samples:
                duration, model = fit(some, depth)
            sizes = [f"{n / 1e9:.2f} GB" for n in (sum(Path(path).stat().st_size for path in some), limit)]
            client = [f"{n / 1e6:.0f} MB" for n in (samples[0], max(samples))]
            row(f"{model.tree_.rows[0]:,.0f}", *sizes, seconds(duration), *client)


def spark(folder):
    paths, test = files(folder, LARGE), table(10_000)
    with warm_cluster(folder):
        our_time, model = fit(paths)
    their_time, their_accuracy = fit_with_spark(paths, test)
    header(f"{LARGE * ROWS_PER_FILE:,} x {len(FEATURES)}, depth {DEPTH}", "sapwood", "Spark MLlib", "ratio", "target")
    ratio = their_time / our_time
    row("fit", seconds(our_time), seconds(their_time), f"{ratio:.1f}x", verdict(ratio, 3))
    accuracy = model.score(test[FEATURES], test["y"])
    target = "no lower" + " (missed)" * (accuracy < their_accuracy)
    row("held-out accuracy", f"{accuracy:.5f}", f"{their_accuracy:.5f}", "", target)


def fit_with_spark(paths, test):
    """The time taken with MLlib's default of 32 bins, and the accuracy on ``test``."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "10g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    with SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate() as session:

        def read(*paths):
            assembler = VectorAssembler(inputCols=FEATURES, outputCol="features")
            return assembler.transform(session.read.parquet(*paths)).select("features", "y")

        learner = DecisionTreeClassifier(labelCol="y", maxDepth=DEPTH)
        learner.fit(read(paths[0]))
        start = time.perf_counter()
        model = learner.fit(read(*paths))
        duration = time.perf_counter() - start
        test.to_parquet(held_out := str(Path(paths[0]).with_name("test.parquet")))
        return duration, model.transform(read(held_out)).where("prediction = y").count() / len(test)


if __name__ == "__main__":
    parts = {"scaling": scaling, "memory": memory, "spark": spark}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](scratch)
