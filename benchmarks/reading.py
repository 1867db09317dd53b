"""`read_table` against `pandas.read_csv`, in processor time, on wide and on long files.

Run with ``python -m benchmarks.reading``, or name the shapes: ``python -m benchmarks.reading 100x1000``.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sapwood
from benchmarks.timing import header, row, seconds

SHAPES = ("100x1000", "1000000x5")
TARGET = 20  # times pandas, which leaves amounts and dates as text


def moments(random, n):
    return pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 3e8, n), "s")


CELLS = {
    "few labels": lambda random, n: random.choice(["red", "green", "blue", "light grey"], n),
    "distinct text": lambda random, n: np.char.add("item ", random.integers(0, 1e9, n).astype(str)),
    "decimals": lambda random, n: random.normal(size=n).round(4),
    "whole numbers, some missing": lambda random, n: np.where(
        random.random(n) < 0.1, "?", random.poisson(50, n).astype(str)
    ),
    "amounts, $1,234.56": lambda random, n: [f"${amount:,.2f}" for amount in random.lognormal(7, 1, n)],
    "ISO times": lambda random, n: moments(random, n).astype(str),
    "dates, 31/01/2024": lambda random, n: moments(random, n).strftime("%d/%m/%Y"),
}


def processor_time(call, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def main(shapes):
    header("Rows x columns", "Cells", "sapwood", "pandas", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for shape in shapes:
            n_rows, n_columns = map(int, shape.split("x"))
            for name, make in CELLS.items():
                cells = np.asarray(make(np.random.default_rng(0), n_rows * n_columns), object)
                pd.DataFrame(cells.reshape(n_rows, n_columns)).add_prefix("c").to_csv(path, index=False)
                repeats = 3 if cells.size < 1e6 else 1
                ours = processor_time(lambda: sapwood.read_table(path), repeats)
                theirs = processor_time(lambda: pd.read_csv(path), repeats)
                ratio = f"{ours / theirs:.1f}x" + (" (missed)" if ours > TARGET * theirs else "")
                row(shape, name, seconds(ours), seconds(theirs), ratio)


if __name__ == "__main__":
    main(sys.argv[1:] or SHAPES)
