"""Peak memory and Ctrl-C, each in a fresh process (Linux): python -m benchmarks.footprint"""

import signal
import subprocess
import sys
import time

from benchmarks.timing import best_time, header, row, seconds

MEMORY = """
import re, sapwood
from pathlib import Path
from benchmarks.tables import continuous
def kilobytes(field):
    return int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
X, y = continuous({rows}, n_classes={classes})
model = sapwood.CART{kind}(prune={prune})
model.fit(X[:6000], y[:6000])
Path("/proc/self/clear_refs").write_text("5")
before = kilobytes("VmRSS")
model.fit(X, y)
print((kilobytes("VmHWM") - before) * 1024 / X.nbytes)
"""
LONG = """
import sapwood, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from benchmarks.tables import continuous
X, y = continuous(3_000_000)
sapwood.CARTClassifier().fit(X[:20_000], y[:20_000])
print(flush=True)
sapwood.CARTClassifier().fit(X, y)
"""


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def memory():
    header("peak memory on top of the table", "prune=False (at most 1.5x)", "cross-validated (at most 3.5x)")
    for rows, classes in ((200_000, 2), (200_000, 7), (200_000, 0), (1_000_000, 2)):
        kind = "Classifier" if classes else "Regressor"
        peaks = (float(python(MEMORY.format(rows=rows, classes=classes, kind=kind, prune=p))) for p in (False, True))
        row(f"{rows:,} x 20, " + (f"{classes} classes" if classes else "regression"), *(f"{p:.2f}x" for p in peaks))


def interrupt():
    header("Ctrl-C during the default fit of 3,000,000 x 20", "the process ends after")
    for delay in (0.2, 2):
        with subprocess.Popen(
            [sys.executable, "-c", LONG], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            process.stdout.readline()
            time.sleep(delay)
            process.send_signal(signal.SIGINT)
            row(f"{delay} s in", seconds(best_time(process.wait, 0)))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["memory", "interrupt"]:
        globals()[part]()
