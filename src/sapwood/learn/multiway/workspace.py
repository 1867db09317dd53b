"""What ID3 and C4.5 work with at one node."""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined
from sapwood.learn.criteria import ENTROPY, Judge
from sapwood.learn.multiway.columns import Columns, Histogram
from sapwood.learn.scan import Instances
from sapwood.tree.routing import Cells


class Plan(NamedTuple):
    """The table and the parameters, which never change."""

    cells: Cells
    columns: Columns
    labels: np.ndarray  # per row
    n_classes: int
    n_levels: np.ndarray  # per feature; 0 if it is ordered
    weight: np.ndarray  # per row, as splits are scored; empty if all are 1
    sample_weight: np.ndarray  # per row, as nodes are counted; empty if all are 1
    max_depth: int
    c45: bool  # otherwise ID3
    min_gain: float  # ID3's
    min_leaf: float  # C4.5's
    averaged: np.ndarray  # C4.5's `averaged_features`


SUMMARY = np.dtype([("n_sums", np.int64), ("weighted", np.int64), ("tolerance", np.float64)])


class OpenNode(NamedTuple):
    """What the threads that search one node share."""

    instances: Instances
    total: np.ndarray  # stats of the classes present
    slot: np.ndarray  # per class: its place among those present
    summary: np.ndarray  # one SUMMARY
    candidates: np.ndarray  # CANDIDATE, per feature


class Scratch(NamedTuple):
    """One thread's buffers."""

    known: np.ndarray  # stats
    gaps: np.ndarray
    left: np.ndarray
    buckets: np.ndarray  # (levels, stats)
    starts: np.ndarray  # per bucket and one more
    scan: np.ndarray
    histogram: Histogram


@inlined
def judge_at(node: OpenNode) -> Judge:
    summary = node.summary[0]
    return Judge(ENTROPY, summary.n_sums, 1, summary.tolerance, 0, -np.inf, np.inf)
