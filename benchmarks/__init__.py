"""Timings and quality figures beside the peers. Run each as ``python -m benchmarks.NAME``."""

import os

os.environ.setdefault("SAPWOOD_COMPILE", "always")  # a warm-up on a small table must compile the kernels
