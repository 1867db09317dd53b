"""Which rows of a Dask frame are held out. As in local folds, copies and groups stay on one side."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.data.repeats import Repeats, row_hashes
from sapwood.data.sampling import sampling_of


class HoldOut(NamedTuple):
    """One row, group or count in ``every``, at random. Which rows does not depend on the partitions."""

    every: int
    seed: int
    counts: bool = False  # the weights are counts, which are shared out between the two sides
    draws: bool = False  # identical rows are independent draws
    common: np.ndarray = np.empty(0, np.uint64)  # the hashes of the patterns whose rows are, even if others are not

    @classmethod
    def suiting(cls, first_rows: Examples, weights_are: str, every: int, seed: int) -> "HoldOut":
        """The first rows are enough to tell: keeping identical rows together does no harm where they are few."""
        if sampling_of(first_rows, weights_are).weights_are == "counts":
            return cls(every, seed, counts=True)
        hashes = row_hashes(first_rows.X)
        repeats = Repeats.of(hashes, first_rows.y)
        common = np.unique(hashes[repeats.first_row[repeats.common_patterns()[repeats.pattern]]])
        return cls(every, seed, draws=repeats.are_draws(first_rows.X, first_rows.schema.n_levels), common=common)

    def held(self, examples: Examples, start: int, groups: pd.Series | None) -> np.ndarray:
        """Per row, how many of its counts are held out, or else whether it is. ``start`` is the first row's number."""
        copies = examples.weight.astype(np.int64) if self.counts and examples.weight is not None else 1
        if groups is not None:
            return copies * self._chosen(pd.util.hash_pandas_object(groups, index=False).to_numpy())
        if self.counts:
            return np.random.default_rng([self.seed, start]).binomial(copies, 1 / self.every, examples.n_rows)
        run, place = np.divmod(np.arange(start, start + examples.n_rows), self.every)
        by_place = pd.util.hash_array(run + (self.seed << 32)) % np.uint64(self.every) == place  # one of each run
        if self.draws:
            return by_place
        hashes = row_hashes(examples.X)
        return np.where(np.isin(hashes, self.common), by_place, self._chosen(hashes))

    def _chosen(self, hashes: np.ndarray) -> np.ndarray:
        return pd.util.hash_array(hashes + np.uint64(self.seed)) % np.uint64(self.every) == 0
