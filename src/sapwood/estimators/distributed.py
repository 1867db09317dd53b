"""The estimators' methods for a Dask frame, and the cluster and the files that the command line names.

Importing this module imports Dask, so the estimators do it only when they are handed a Dask frame.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

try:
    import dask
    import dask.array
    import dask.dataframe as dd
    from dask.delayed import Delayed
    from distributed import Client
except ImportError as error:
    raise ImportError("fitting on a cluster needs Dask: pip install 'sapwood[dask]'") from error

from sapwood.data.encode import IdentifierWarning, encode, select_columns
from sapwood.data.examples import Examples, examples_for
from sapwood.data.partitions import Partition, Survey, describe_surveyed, merge_surveys, naming, survey
from sapwood.data.sources import open_source
from sapwood.data.target import class_weights, cost_matrix, encode_numbers, open_target
from sapwood.estimators.cart import CART
from sapwood.estimators.parameters import check_parameters
from sapwood.estimators.pruning import PrunedEstimator
from sapwood.learn import selection
from sapwood.learn.distributed.blocks import HoldOut, Table, encode_blocks, encode_partition
from sapwood.learn.distributed.cart import CartRules
from sapwood.learn.distributed.cluster import Cluster, large_graphs, local_cluster, merged, shared, task
from sapwood.learn.distributed.grow import grow
from sapwood.learn.distributed.measure import validate_blocks
from sapwood.learn.distributed.rules import Rules
from sapwood.learn.pruning import with_alphas
from sapwood.tree import predict
from sapwood.tree.schema import Kind, Schema
from sapwood.tree.tree import Tree

Pruned = TypeVar("Pruned", bound=PrunedEstimator)


@contextmanager
def connect(address: str = "local") -> Iterator[Client]:
    """Use the Dask scheduler at ``address`` or, for ``"local"``, worker processes that listen on loopback only."""
    with local_cluster() if address == "local" else Client(address) as client:
        yield client


def read_files(pattern: str) -> dd.DataFrame:
    """The files that a name, a folder or a glob stands for, as a lazy frame: CSV by that suffix, else Parquet."""
    from fsspec import get_fs_token_paths

    files, _, paths = get_fs_token_paths(pattern)
    if not paths or not files.exists(paths[0]):
        raise FileNotFoundError(f"no file matches {pattern!r}")
    if paths[0].lower().endswith(".csv"):
        return dd.read_csv(pattern, assume_missing=True)
    return dd.read_parquet(pattern)


def fit(estimator: Pruned, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any) -> Pruned:
    """`PrunedEstimator.fit`, with one fold of a cross-validation in the place of all."""
    check_parameters(estimator, estimator._allowed)
    tested = bool(estimator.prune and estimator.ccp_alpha is None)
    _refuse_undistributed(estimator, needs_folds=tested and X_val is None)
    X = _as_frame(X)
    partitions = _partitions(X, y, sample_weight)
    with Cluster.current() as cluster:
        found, header = _describe(cluster, estimator, X, partitions)
        n_rows = sum(found.rows.values())
        too_small = tested and X_val is None and n_rows < selection.LEAST_ROWS
        hold_out = _hold_out(estimator, n_rows) if tested and X_val is None and not too_small else None
        n_rows -= hold_out.count(n_rows) if hold_out else 0
        rules = _rules(estimator, header, found, n_rows, tested and not too_small)
        validation = None if X_val is None else _validation(header.schema, X_val, y_val)
        blocks, held = encode_blocks(cluster, partitions, found.rows, header.schema, hold_out)
        kept = cluster.keep([*blocks, *held])
        table = Table(header, kept[: len(blocks)], n_rows)
        centre = found.middle if rules.criterion == "squared_error" else 0.0
        grown, risk = (
            with_alphas(grow(cluster, table, rules, centre), estimator.prune_risk),
            estimator.prune_risk,
        )
        if too_small or not estimator.prune:
            return estimator._keep(replace(grown, note="too_small") if too_small else grown, None)
        if not tested:
            return estimator._keep(grown, selection.untested(grown, risk, estimator.ccp_alpha))
        if isinstance(validation, Examples):
            return estimator._keep(grown, selection.validate(grown, validation, risk, estimator.prune_rule))
        held = validation or kept[len(blocks) :]
        return estimator._keep(grown, validate_blocks(cluster, grown, held, risk, estimator.prune_rule))


def _refuse_undistributed(estimator: PrunedEstimator, needs_folds: bool) -> None:
    if not isinstance(estimator, CART):
        estimator._refuse_dask()
    if getattr(estimator, "missing", None) == "surrogate":
        raise ValueError("missing='surrogate' is not distributed: on a Dask frame, use missing='learn'")
    if needs_folds and not isinstance(estimator.cv, Integral):
        raise ValueError(
            "a splitter or a list of folds as cv is not distributed: on a Dask frame, give X_val and y_val, "
            "or a number, to hold out one row in that many"
        )


def _as_frame(X: Any) -> dd.DataFrame:
    if isinstance(X, dask.array.Array) and X.ndim == 2:
        return dd.from_dask_array(X.rechunk({1: -1}))
    if not isinstance(X, dd.DataFrame):
        raise TypeError(f"X must be a Dask DataFrame or a 2-D Dask array, not a Dask {type(X).__name__}")
    return X


def _as_series(column: Any, name: str, X: dd.DataFrame) -> dd.Series:
    if isinstance(column, dask.array.Array) and column.ndim == 1:
        column = dd.from_dask_array(column)
    elif isinstance(column, dd.DataFrame) and len(column.columns) == 1:
        column = column[column.columns[0]]
    if not isinstance(column, dd.Series):
        raise TypeError(
            f"X is a Dask frame, so {name} must be one Dask column, not a {type(column).__name__}"
        )
    if column.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} partitions but {name} has {column.npartitions}: take both from one Dask frame"
        )
    return column


def _partitions(X: dd.DataFrame, y: Any, sample_weight: Any) -> list[Delayed]:
    """A `Partition` for each of X's. They are one expression, so that a file is read once for all three."""
    columns = [_as_series(y, "y", X)]
    if sample_weight is not None:
        columns.append(_as_series(sample_weight, "sample_weight", X))
    options = {"enforce_metadata": False, "align_dataframes": False, "clear_divisions": True}
    # Tuning would join the partitions of a narrow read, which then no longer pair with the others.
    with dask.config.set({"optimization.tune.active": False}):
        return dd.map_partitions(Partition, X, *columns, meta=X._meta, **options).to_delayed()


def _describe(
    cluster: Cluster, estimator: PrunedEstimator, X: dd.DataFrame, partitions: Sequence[Delayed]
) -> tuple[Survey, Examples]:
    """Read the table once. Its survey, and examples without rows."""
    source, classify = open_source(X._meta), is_classifier(estimator)
    if not source.n_columns:
        raise ValueError("X has no columns")
    names = source.names or [f"x{j}" for j in range(source.n_columns)]
    categorical = select_columns(estimator.categorical_features, names, "categorical_features")
    surveys = (task(survey, number, part, categorical, classify) for number, part in enumerate(partitions))
    if (found := cluster.fetch(merged(merge_surveys, surveys))) is None:
        raise ValueError("X has no rows, or every sample_weight is zero, so there is nothing to learn from")
    columns = describe_surveyed(found, X._meta, names, categorical)
    for column in columns:
        if column.kind is Kind.IGNORED:
            message = f"column {column.name!r} is set aside as an identifier: nearly every value differs"
            warnings.warn(message, IdentifierWarning, 4)
    schema = Schema(columns, source.names is not None, found.target, found.values if classify else None)
    y = np.empty(0, np.int32 if classify else np.float64)
    header = Examples(schema, np.empty((0, len(columns))), y, np.empty(0) if found.weighted else None)
    if not classify:
        return found, header
    weights = class_weights(estimator.class_weight, found.values, found.totals)  # type: ignore[attr-defined]
    return found, replace(header, class_weight=weights, costs=cost_matrix(estimator.costs, found.values))  # type: ignore[attr-defined]


def _hold_out(estimator: PrunedEstimator, n_rows: int) -> HoldOut:
    return HoldOut(
        min(int(estimator.cv), n_rows), check_random_state(estimator.random_state).randint(2**31 - 1)
    )


def _rules(estimator: PrunedEstimator, header: Examples, found: Survey, n_rows: int, held_out: bool) -> Rules:
    assert isinstance(estimator, CART)
    if estimator.criterion == "poisson" and (found.values[0] < 0 or not found.values[1]):
        raise ValueError(
            f"criterion='poisson' needs counts, none negative and not all 0, but the target {found.target!r} "
            f"runs from {found.values[0]} to {found.values[1]}"
        )
    return CartRules(header, estimator._settings(header.schema, n_rows, held_out), n_rows, found.weights)


def _validation(schema: Schema, X_val: Any, y_val: Any) -> Examples | list[Delayed]:
    """Rows in memory stay there. Those of a Dask frame are read once, when the tree has been grown."""
    if not dask.is_dask_collection(X_val):
        return examples_for(schema, X_val, y_val)
    X_val, known = _as_frame(X_val), shared(schema)
    encode(X_val._meta, schema)  # a missing column is reported now
    return [task(encode_partition, i, part, known) for i, part in enumerate(_partitions(X_val, y_val, None))]


def answer(question: Callable[..., np.ndarray], tree: Tree, X: Any, owner: str) -> Any:
    """`predict`, `predict_proba` or `apply`, lazily: a Series or a frame with X's index, or an array for one."""
    frame = _as_frame(X)
    meta = _answer_partition(frame._meta, question, tree, owner)  # a missing column is reported now
    answers = frame.map_partitions(
        partial(_answer_partition, question=question, tree=tree, owner=owner), meta=meta
    )
    return answers if frame is X else answers.to_dask_array(None if np.isnan(X.shape[0]) else X.chunks[0])


def _answer_partition(
    X: pd.DataFrame, question: Callable[..., np.ndarray], tree: Tree, owner: str
) -> pd.Series | pd.DataFrame:
    answers, classes = question(tree, encode(X, tree.schema, owner)), tree.schema.classes
    if answers.ndim == 2:
        return pd.DataFrame(answers, X.index, classes)
    if question is predict.apply:
        return pd.Series(answers, X.index, name="node")
    return pd.Series(answers, X.index, None if classes is None else pd.Series(classes).dtype, "prediction")


def score(tree: Tree, X: Any, y: Any, sample_weight: Any, owner: str) -> float:
    """Accuracy or R², from a few sums per partition."""
    known = shared(tree)
    parts = enumerate(_partitions(_as_frame(X), y, sample_weight))
    with large_graphs():
        sums = np.array(dask.compute(*(task(_score_partition, i, part, known, owner) for i, part in parts)))
    weight, loss, mean, spread = sums.T
    if not weight.any():
        raise ValueError("X has no rows, or every sample_weight is zero, so there is nothing to score")
    if tree.schema.classes is not None:
        return float(1 - loss.sum() / weight.sum())
    error = spread.sum() + weight @ (mean - np.average(mean, weights=weight)) ** 2
    return float(1 - loss.sum() / error) if error else float(not loss.any())


def _score_partition(number: int, partition: Partition, tree: Tree, owner: str) -> tuple[float, ...]:
    """The rows' weight and loss and, for regression, their mean and their squared error about it."""
    with naming(number):
        X, y, given = partition.weighty()
        if not len(X):
            return 0.0, 0.0, 0.0, 0.0
        weight = np.ones(len(X)) if given is None else given.to_numpy(np.float64)
        predicted, target = predict.predict(tree, encode(X, tree.schema, owner)), open_target(y, len(X))
        if tree.schema.classes is not None:
            return weight.sum(), weight @ (predicted != y.to_numpy()), 0.0, 0.0
        actual = encode_numbers(*target)
    mean = np.average(actual, weights=weight)
    return weight.sum(), weight @ (actual - predicted) ** 2, mean, weight @ (actual - mean) ** 2
