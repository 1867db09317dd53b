"""The estimators' methods for a Dask frame, and the cluster and the files that the command line names.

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
    import dask
    import dask.dataframe as dd
    from dask.delayed import Delayed
    from distributed import Client
    from fsspec import url_to_fs
except ImportError as error:
    raise ImportError("fitting on a cluster needs Dask: pip install 'dask[dataframe,distributed]'") from error

from sapwood.data.encode import encode, select_columns, warn_of_identifiers
from sapwood.data.examples import Examples, examples_for
from sapwood.data.partitions import Survey, describe_surveyed, merge_surveys, survey, worth_surveying
from sapwood.data.sources import open_source
from sapwood.data.target import check_counts
from sapwood.estimators.cart import CART
from sapwood.estimators.id3 import ID3Classifier
from sapwood.estimators.parameters import check_parameters
from sapwood.estimators.pruning import PrunedEstimator
from sapwood.learn import selection
from sapwood.learn.cart.prepare import Settings
from sapwood.learn.distributed.answers import answer, score
from sapwood.learn.distributed.blocks import HoldOut, encode_partition, encode_table
from sapwood.learn.distributed.cart import CartRules
from sapwood.learn.distributed.cluster import Cluster, local_cluster, merged
from sapwood.learn.distributed.grow import grow
from sapwood.learn.distributed.id3 import ID3Rules
from sapwood.learn.distributed.measure import validate_blocks
from sapwood.learn.distributed.rules import Rules
from sapwood.learn.distributed.source import Partitioned
from sapwood.learn.pruning import with_alphas
from sapwood.tree.schema import Schema
from sapwood.tree.target import Target

__all__ = ["answer", "connect", "fit", "read_files", "score"]

Pruned = TypeVar("Pruned", bound=PrunedEstimator)


@contextmanager
def connect(address: str = "local") -> Iterator[Client]:
    """Use the Dask scheduler at ``address`` or, for ``"local"``, worker processes on loopback only."""
    with local_cluster() if address == "local" else Client(address) as client:
        yield client


def read_files(pattern: str) -> dd.DataFrame:
    """A file, a folder or a glob as a lazy frame: CSV by that suffix, and otherwise Parquet."""
    system, path = url_to_fs(pattern)
    if not (paths := [system.unstrip_protocol(found) for found in system.glob(path)]):
        raise FileNotFoundError(f"no file matches {pattern!r}")
    if paths[0].lower().endswith(".csv"):
        return dd.read_csv(paths, assume_missing=True)
    with dask.config.set({"dataframe.convert-string": False}):  # which would turn dates and decimals to text
        return dd.read_parquet(paths if len(paths) > 1 else paths[0])


def fit(estimator: Pruned, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any) -> Pruned:
    """`PrunedEstimator.fit`, with one held-out share in the place of cross-validation."""
    check_parameters(estimator, estimator._allowed)
    tested, risk = bool(estimator.prune and estimator.ccp_alpha is None), estimator.prune_risk
    _refuse_undistributed(estimator, holds_out=tested and X_val is None)
    source = Partitioned.of(X, y, sample_weight)
    with Cluster.current() as cluster:
        found, header = _describe(cluster, estimator, source)
        validation = None if X_val is None else _validation(header.schema, X_val, y_val)
        hold_out = _hold_out(estimator, found.n_rows) if tested and validation is None else None
        too_small = tested and validation is None and hold_out is None
        table, held = encode_table(cluster, source, found, header, hold_out)
        rules = _rules(estimator, table.header, found, table.n_rows, tested and not too_small)
        centre = found.middle if rules.criterion == "squared_error" else 0.0
        grown = with_alphas(grow(cluster, table, rules, centre), risk)
        if too_small or not estimator.prune:
            return estimator._keep(replace(grown, note="too_small") if too_small else grown, None)
        if not tested:
            return estimator._keep(grown, selection.untested(grown, risk, estimator.ccp_alpha))
        if isinstance(validation, Examples):
            return estimator._keep(grown, selection.validate(grown, validation, risk, estimator.prune_rule))
        return estimator._keep(grown, validate_blocks(cluster, grown, validation or held, risk, estimator.prune_rule))


def _refuse_undistributed(estimator: PrunedEstimator, holds_out: bool) -> None:
    if not isinstance(estimator, CART | ID3Classifier):
        estimator._refuse_dask()
    if getattr(estimator, "missing", None) == "surrogate":
        raise ValueError("missing='surrogate' is not distributed: on a Dask frame, use missing='learn'")
    if holds_out and not isinstance(estimator.cv, Integral):
        raise ValueError(
            "a splitter or a list of folds as cv is not distributed: on a Dask frame, give X_val and y_val, "
            "or a number, to hold out one row in that many"
        )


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
    weight = np.empty(0) if len(source.columns) > 1 else None
    header = Examples(schema, np.empty((0, len(columns))), np.empty(0, np.int32 if classify else float), weight)
    return found, estimator._with_target_parameters(header, found.totals)


def _hold_out(estimator: PrunedEstimator, n_rows: int) -> HoldOut | None:
    """None if the table is too small."""
    if n_rows < selection.LEAST_ROWS:
        return None
    return HoldOut(min(int(estimator.cv), n_rows), check_random_state(estimator.random_state).randint(2**31 - 1))


def _rules(estimator: Any, header: Examples, found: Survey, n_rows: int, held_out: bool) -> Rules:
    if isinstance(estimator, ID3Classifier):
        settings = Settings("entropy", estimator.max_depth)
        return ID3Rules(header, settings, n_rows, found.weights, estimator.min_gain)
    if estimator.criterion == "poisson":
        check_counts(found.target, *found.values)
    return CartRules(header, estimator._settings(header.schema, n_rows, held_out), n_rows, found.weights)


def _validation(schema: Schema, X_val: Any, y_val: Any) -> Examples | list[Delayed]:
    """Rows in memory stay there. Those of a Dask frame are read once, when the tree has been grown."""
    if not dask.is_dask_collection(X_val):
        return examples_for(schema, X_val, y_val)
    source = Partitioned.of(X_val, y_val)
    encode(source.X._meta, schema)  # a lacking column is reported at once
    return source.map(encode_partition, schema=schema)
