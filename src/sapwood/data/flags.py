"""Which columns of a matrix are flags, and which have missing values, in one pass."""

import numpy as np

from sapwood._jit import kernel
from sapwood._threads import parallel_map, spans

NO_FLAG, MISSING = 1, 2  # bits
LANES = 256  # cells looked at side by side
CELLS_PER_TASK = 500_000


def flags_and_missing(X: np.ndarray, threads: int = 1) -> tuple[list[bool], list[bool]]:
    """Per column, whether it has no value but 0 and 1, and whether it has a missing value."""
    n_rows, n_columns = X.shape
    by_column = X.flags.f_contiguous
    # Each run of cells is one column, or all rows end to end. A whole number of rows fills the lanes.
    runs = np.ascontiguousarray(X.T if by_column else X, np.float64).reshape(n_columns if by_column else 1, -1)
    runs.setflags(write=False)  # read-only and writeable arrays would be two types
    width = 1 if by_column else n_columns
    tasks = spans(n_rows, min(threads, X.size // CELLS_PER_TASK))
    found = np.zeros((len(tasks), len(runs), min(LANES // width, n_rows // 64) + 1, width), np.uint8)

    def look(task: int) -> None:
        _look(runs, tasks[task][0] * width, tasks[task][1] * width, found[task].reshape(len(runs), -1))

    parallel_map(look, range(len(tasks)), threads)
    bits = np.bitwise_or.reduce(found, axis=(0, 2)).ravel().tolist()
    return [not own & NO_FLAG for own in bits], [own >= MISSING for own in bits]


@kernel
def _look(runs: np.ndarray, start: int, stop: int, found: np.ndarray) -> None:
    for run in range(len(runs)):
        lanes = found[run]
        for first in range(start, stop, len(lanes)):
            cells = runs[run, first : min(first + len(lanes), stop)]
            for i in range(len(cells)):
                x = cells[i]
                lanes[i] |= np.uint8(MISSING if np.isnan(x) else NO_FLAG if (x != 0) & (x != 1) else 0)
