"""A fitted tree's answers for a Dask frame. Any learner's tree will do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd

from sapwood.data.encode import encode
from sapwood.data.partitions import Partition
from sapwood.data.target import encode_numbers, open_target
from sapwood.learn.distributed.cluster import large_graphs
from sapwood.learn.distributed.source import Partitioned, as_frame
from sapwood.tree import predict
from sapwood.tree.tree import Tree


def answer(question: Callable[..., np.ndarray], tree: Tree, X: Any, owner: str) -> Any:
    """A question from `predict`, lazily: a Series or a frame with X's index, or an array if X is one."""
    frame, ask = as_frame(X), partial(_answer_partition, question, tree, owner)
    answers = frame.map_partitions(ask, meta=ask(frame._meta))  # so a lacking column is reported at once
    return answers if frame is X else answers.to_dask_array(None if np.isnan(X.shape[0]) else X.chunks[0])


def _answer_partition(
    question: Callable[..., np.ndarray], tree: Tree, owner: str, X: pd.DataFrame
) -> pd.Series | pd.DataFrame:
    answers, classes = question(tree, encode(X, tree.schema, owner)), tree.schema.classes
    if answers.ndim == 2:
        return pd.DataFrame(answers, X.index, ["low", "high"] if classes is None else classes)
    if question is predict.apply:
        return pd.Series(answers, X.index, name="node")
    return pd.Series(answers, X.index, None if classes is None else pd.Series(classes).dtype, "prediction")


def score(tree: Tree, X: Any, y: Any, sample_weight: Any, owner: str) -> float:
    """Accuracy or R², from a few sums per partition."""
    with large_graphs():
        sums = dask.compute(*Partitioned.of(X, y, sample_weight).map(_score_partition, tree=tree, owner=owner))
    weight, loss, mean, spread = np.array(sums).T
    if not weight.any():
        raise ValueError("X has no rows, or every sample_weight is zero, so there is nothing to score")
    if tree.schema.classes is not None:
        return float(1 - loss.sum() / weight.sum())
    error = spread.sum() + weight @ (mean - np.average(mean, weights=weight)) ** 2
    return float(1 - loss.sum() / error) if error else float(not loss.any())


def _score_partition(_: int, partition: Partition, tree: Tree, owner: str) -> tuple[float, ...]:
    """The rows' weight and loss and, for regression, their mean and their squared error about it."""
    X, y, weight = partition.X, partition.y, partition.weights()
    if not len(X):
        return 0.0, 0.0, 0.0, 0.0
    predicted, target = predict.predict(tree, encode(X, tree.schema, owner)), open_target(y, len(X))
    if tree.schema.classes is not None:
        return weight.sum(), weight @ (predicted != y.to_numpy()), 0.0, 0.0
    actual = encode_numbers(*target)
    mean = np.average(actual, weights=weight)
    return weight.sum(), weight @ (actual - predicted) ** 2, mean, weight @ (actual - mean) ** 2
