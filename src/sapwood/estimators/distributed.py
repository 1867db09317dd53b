"""The estimators' methods for a Dask frame, and the cluster that the command line names.

Importing this module imports Dask, so the estimators do it only when they are handed a Dask frame.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

try:
    import dask.dataframe
    from dask.delayed import Delayed
    from distributed import Client
except ImportError as error:
    raise ImportError("fitting on a cluster needs Dask: pip install 'dask[dataframe,distributed]'") from error

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sapwood.data.encode import encode, select_columns, warn_of_identifiers
from sapwood.data.examples import Examples, examples_for
from sapwood.data.partitions import Survey, describe_surveyed, merge_surveys, survey, worth_surveying
from sapwood.data.sources import open_source
from sapwood.data.target import check_counts
from sapwood.estimators.parameters import check_parameters
from sapwood.learn.distributed.answers import answer, score
from sapwood.learn.distributed.blocks import Block, Table, encode_partition, encode_table, join, with_targets_clipped
from sapwood.learn.distributed.cart import CartRules
from sapwood.learn.distributed.cluster import Cluster, local_cluster, merged, shared, task
from sapwood.learn.distributed.grow import grow
from sapwood.learn.distributed.hold_out import HoldOut
from sapwood.learn.distributed.id3 import ID3Rules
from sapwood.learn.distributed.measure import tally_blocks, validate_blocks
from sapwood.learn.distributed.rules import Rules
from sapwood.learn.distributed.source import Partitioned
from sapwood.learn.outliers import fences
from sapwood.learn.pruning import pruning_path, with_alphas
from sapwood.learn.selection import LEAST_ROWS, Pruned, Selection
from sapwood.learn.tally import Shape
from sapwood.tree.schema import Schema
from sapwood.tree.target import Target
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from sapwood.estimators.pruning import PrunedEstimator

__all__ = ["answer", "connect", "fit", "score", "split_for_score"]

MOST_ROWS_SAMPLED, MOST_CELLS_SAMPLED = 100_000, 2_000_000  # of the first rows, which show how rows repeat

Estimator = TypeVar("Estimator", bound="PrunedEstimator")


@contextmanager
def connect(address: str = "local") -> Iterator[Client]:
    """Use the Dask scheduler at ``address`` or, for ``"local"``, worker processes on loopback only."""
    with local_cluster() if address == "local" else Client(address) as client:
        yield client


def fit(estimator: Estimator, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any, y_val: Any) -> Estimator:
    """`PrunedEstimator.fit`, with one held-out share in the place of cross-validation."""
    check_parameters(estimator, estimator._allowed)
    estimator._check_stepwise(X_val is not None)
    holds_out = estimator._tests_sizes and X_val is None
    _refuse_undistributed(estimator, holds_out, X_val)
    source = Partitioned.of(X, y, sample_weight, groups)
    with Cluster.current() as cluster:
        found, header = _describe(cluster, estimator, source)
        validation = None if X_val is None else _validation(header.schema, X_val, y_val)
        counts, hold_out = sample_weight is not None and estimator.weights_are == "counts", None
        small = found.n_rows < LEAST_ROWS
        if estimator._needs_sampling:
            first_rows = _first_rows(source, found, header.schema)
            hold_out = _hold_out(cluster, estimator, first_rows, estimator._n_folds(0), estimator.random_state)
            counts = hold_out.counts
            if small and counts:
                small = cluster.fetch(task(_total_weight, first_rows)) < LEAST_ROWS
        estimator.weights_are_ = "counts" if counts else "relative" if hold_out and sample_weight is not None else None
        table, held = encode_table(
            cluster, source, found, header, counts, hold_out if holds_out and not small else None
        )
        if not table.n_rows:
            raise ValueError("every row is in the groups that were held out. Drop groups, or give X_val")
        grower, schema = _Grower(cluster, estimator, found, table), table.header.schema
        if not estimator._tests_sizes or (holds_out and small):
            settings = estimator._settings(schema, table.n_rows)
            grown = estimator._finished(grower.grow(table, settings), settings, tested=False)
            return estimator._keep_untested(grown, validation if isinstance(validation, Examples) else None)
        select = partial(grower.select, estimator._selection(found.totals, small), validation or held)
        return estimator._keep(*estimator._tuned(select, schema, table.n_rows, small))


class _Grower(NamedTuple):
    cluster: Cluster
    estimator: Any
    found: Survey
    table: Table

    @property
    def efficiency(self) -> float:
        """Kish's effective size, per row. It is that of the whole table at every node."""
        if self.estimator.weights_are_ != "relative":
            return 1.0
        return (self.table.summary.weight / self.table.summary.root_of_squares) ** 2 / self.table.n_rows

    def grow(self, table: Table, settings: Any) -> Tree:
        """A tree with its alphas."""
        rules = _rules(self.estimator, settings, table, self.found)
        tree = grow(self.cluster, table, rules, self.found.middle if rules.criterion == "squared_error" else 0.0)
        if self.estimator.weights_are_ == "relative":
            tree = replace(tree, effective_rows=tree.rows * self.efficiency)
        return with_alphas(tree, self.estimator.prune_risk)

    def select(self, selection: Selection, held_out: Any, settings: Any, robust: bool) -> Pruned:
        """Grow a tree, and choose its size on examples or on blocks."""
        table, cluster = self.table, self.cluster
        if limits := robust and fences(table.summary.extremes, table.n_rows):
            table = replace(table, blocks=with_targets_clipped(cluster, table.blocks, limits))
        tree = self.grow(table, settings)
        if isinstance(held_out, Examples):
            path = pruning_path(tree)
            pruned = selection.choose(tree, path, selection.losses(tree, held_out, path.alpha), "validation set")
        else:
            blocks = with_targets_clipped(cluster, held_out, limits) if limits else held_out
            pruned = validate_blocks(cluster, tree, blocks, selection, self.efficiency)
        if not limits:
            return pruned
        shape = Shape(tree.n_children, tree.splits, tree.missing, tree.missing_seen)
        mean = tally_blocks(cluster, self.table, shape, tree.criterion).sums[:, 0]
        return pruned._replace(grown=replace(pruned.grown, mean=mean, capped=limits))


def _refuse_undistributed(estimator: Any, holds_out: bool, X_val: Any) -> None:
    if getattr(estimator, "missing", None) == "surrogate":
        raise ValueError("missing='surrogate' is not distributed: on a Dask frame, use missing='learn'")
    if getattr(estimator, "criterion", None) == "absolute_error":
        raise ValueError("criterion='absolute_error' is not distributed: fit a sample that fits in memory")
    for name in ("max_features", "first_splits", "round_to"):
        if getattr(estimator, name, None):
            raise ValueError(f"{name} is not distributed: drop it, or fit a sample that fits in memory")
    if isinstance(estimator.prune, str) and dask.is_dask_collection(X_val):
        raise ValueError(f"prune={estimator.prune!r} needs X_val in memory: compute it first")
    if holds_out and not isinstance(estimator.cv, Integral | str):
        raise ValueError(
            "a splitter or a list of folds as cv is not distributed: on a Dask frame, give X_val and y_val, "
            "or a number, to hold out one row in that many"
        )


def split_for_score(
    model: Any,
    frame: Any,
    features: list[str],
    target: str,
    weights: str | None,
    groups: str | None,
    every: int,
    seed: int,
) -> tuple[Any, Any]:
    """The rows of a frame to fit ``model`` on, and one in ``every`` to score it on, chosen as a fit holds rows out."""
    source = Partitioned.of(frame[features], frame[target], weights and frame[weights])
    with Cluster.current() as cluster:
        found, header = _describe(cluster, model, source)
        # Another seed than the fit's, which would otherwise find no row left of those that it holds out.
        hold_out = _hold_out(cluster, model, _first_rows(source, found, header.schema), every, seed + 1)

    def side(rows: Any, tested: bool, partition_info: Any = None) -> Any:
        if not len(rows := rows[rows[weights] != 0] if weights else rows):
            return rows
        examples = examples_for(header.schema, rows[features], rows[target], rows[weights] if weights else None)
        start = partition_info["number"] * hold_out.every * MOST_ROWS_SAMPLED
        held = hold_out.held(examples, start, rows[groups] if groups else None)
        if not (weights and hold_out.counts):
            return rows[held.astype(bool) == tested]
        rows = rows.assign(**{weights: (held if tested else rows[weights] - held).astype(rows[weights].dtype)})
        return rows[rows[weights] != 0]

    return tuple(frame.map_partitions(side, tested, meta=frame._meta) for tested in (False, True))


def _describe(cluster: Cluster, estimator: Any, source: Partitioned) -> tuple[Survey, Examples]:
    """Read the target and the columns that are not plain numbers. Their survey, and examples without rows."""
    empty, classify = source.X._meta, is_classifier(estimator)
    if not len(empty.columns):
        raise ValueError("X has no columns")
    given_names = open_source(empty).names
    names = given_names or [f"x{j}" for j in range(len(empty.columns))]
    named = select_columns(estimator.categorical_features, names, "categorical_features")
    categorical = {empty.columns[j] for j in named}
    read = replace(source, X=source.X[worth_surveying(empty, categorical)])
    found = cluster.fetch(merged(merge_surveys, read.map(survey, categorical=categorical, classify=classify)))
    if found is None:
        raise ValueError("X has no rows, or every sample_weight is zero, so there is nothing to learn from")
    columns = describe_surveyed(found, empty, names, categorical)
    warn_of_identifiers(columns)
    schema = Schema(columns, given_names is not None, Target.of(found.target, found.values if classify else None))
    weight = np.empty(0) if source.weight is not None else None
    header = Examples(schema, np.empty((0, len(columns))), np.empty(0, np.int32 if classify else float), weight)
    return found, estimator._with_target_parameters(header, found.totals)


def _first_rows(source: Partitioned, found: Survey, schema: Schema) -> Delayed:
    """As examples, which stay on a worker."""
    wanted = min(MOST_ROWS_SAMPLED, MOST_CELLS_SAMPLED // len(schema.columns))
    partitions, blocks = source.map(encode_partition, schema=schema), []
    for number, n_rows in found.rows.items():
        if wanted > 0:
            blocks.append(task(Block.take, partitions[number], np.arange(min(n_rows, wanted))))
            wanted -= n_rows
    return task(Block.examples, task(join, blocks), shared(schema))


def _total_weight(examples: Examples) -> float:
    return float(examples.n_rows if examples.weight is None else examples.weight.sum())


def _hold_out(cluster: Cluster, estimator: Any, first_rows: Delayed, every: int, random_state: Any) -> HoldOut:
    seed = check_random_state(random_state).randint(2**31 - 1)
    return cluster.fetch(task(HoldOut.suiting, first_rows, estimator.weights_are, every, seed))


def _rules(estimator: Any, settings: Any, table: Table, found: Survey) -> Rules:
    if hasattr(estimator, "min_gain"):
        return ID3Rules(table.header, settings, table.n_rows, found.weights)
    if estimator.criterion == "poisson":
        check_counts(found.target, *found.values)
    return CartRules(table.header, settings, table.n_rows, found.weights)


def _validation(schema: Schema, X_val: Any, y_val: Any) -> Examples | list[Delayed]:
    """Rows in memory stay there. Those of a Dask frame are read once, when the tree has been grown."""
    if not dask.is_dask_collection(X_val):
        return examples_for(schema, X_val, y_val)
    source = Partitioned.of(X_val, y_val)
    encode(source.X._meta, schema)  # a lacking column is reported at once
    return source.map(encode_partition, schema=schema)
