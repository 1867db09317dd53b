"""How a table's rows came about: which belong together, and how much each tells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.data.repeats import Repeats, first_places, row_hashes

HARMLESS_COPIES = 0.02  # of the rows of each class: so few leak too little to change a size or a score
MOST_COUNTS = 2**53  # in all; a float counts no further
LEAST_RECORDS = 8  # the sizes of fewer can share a divisor by chance


@dataclass(frozen=True, eq=False)
class Sampling:
    """Examples, with what folds and shrinkage must know of them."""

    examples: Examples  # with `copies`, if the weights are counts
    weights_are: str | None = None  # "counts" or "relative"; None if there are no weights
    groups: np.ndarray | None = None  # per row, from 0: the rows of a group stay in one fold
    draw: np.ndarray | None = None  # per row, from 0: rows with the same number are copies of one draw
    merged: np.ndarray | None = None  # after `without_copies`: how many of the user's rows each row stands for
    design_effect: float = 1.0  # how many rows of the user's groups tell as much as one independent row
    truth_table: bool = False  # rows must repeat, and identical ones always have the same target

    @cached_property
    def n_draws(self) -> int:
        """How many rows the table would have with counts expanded and copies removed."""
        if self.examples.copies is not None:
            return int(self.examples.copies.sum())
        return self.examples.n_rows if self.draw is None else int(self.draw.max()) + 1

    @property
    def relative_weight(self) -> np.ndarray | None:
        """Each row's weight, if it is relative or stands for copies, scaled so that it can be squared."""
        weight = self.examples.weight
        relative = self.weights_are == "relative" or self.merged is not None
        return None if weight is None or not relative else weight / weight.max()

    @cached_property
    def effective_size(self) -> float:
        """The number of equally weighted, independent rows that would tell as much (Kish 1965)."""
        size = self.n_draws / self.design_effect
        if (weight := self.relative_weight) is None:
            return size
        return float(size * weight.mean() ** 2 / np.square(weight).mean())

    def without_copies(self) -> "Sampling":
        """With one row for each draw, which weighs as much as all its copies."""
        if self.draw is None or self.groups is None:
            return self
        rows = first_places(self.draw, self.n_draws)
        weight = np.bincount(self.draw, self.examples.weight).astype(np.float64)
        examples = replace(self.examples.take(rows), weight=weight)
        return Sampling(examples, self.weights_are, self.groups[rows], merged=np.bincount(self.draw))


def sampling_of(
    examples: Examples, weights_are: str = "auto", groups: np.ndarray | None = None, least_records: int = LEAST_RECORDS
) -> Sampling:
    """Settle what the weights are, and find the copies. Given ``groups``, only those say which rows belong together.

    A class is taken to have been stacked only if it has ``least_records`` different rows.
    """
    weight, n_levels = examples.weight, examples.schema.n_levels
    plain = Sampling(examples, None if weight is None else "relative", groups)
    if groups is not None:
        plain = replace(plain, design_effect=_design_effect(examples, groups))
    if weight is not None and weights_are == "counts":
        return replace(plain, examples=with_counts(examples), weights_are="counts")
    is_open = weights_are == "auto" and examples.schema.target.exposure is None  # a rate is no repeated draw
    may_be_counts = is_open and weight is not None and are_whole(weight) and weight.max() > 1
    if groups is not None and not may_be_counts:
        return plain
    hashes = row_hashes(examples.X)
    if may_be_counts and is_table_of_counts(counts := Repeats.of(hashes, examples.y, weight), examples.X, n_levels):
        return replace(plain, examples=with_counts(examples), weights_are="counts", truth_table=counts.agree)
    smallest_class = np.bincount(examples.schema.target.strata(examples.y)).min()
    if groups is not None or np.count_nonzero(np.diff(np.sort(hashes)) == 0) <= HARMLESS_COPIES * smallest_class:
        return plain
    repeats = Repeats.of(hashes, examples.y)
    label = examples.schema.target.strata(repeats.outcome)  # per record
    if (np.bincount(label, repeats.size - 1) <= HARMLESS_COPIES * np.bincount(label, repeats.size)).all():
        return plain
    are_draws = repeats.are_draws(examples.X, n_levels)
    if are_draws and not repeats.disagree:
        return replace(plain, truth_table=repeats.agree)
    draw = _draws_of_stack(repeats, label, least_records) if repeats.disagree else None
    if are_draws:
        return replace(plain, groups=draw, draw=draw)
    pattern = repeats.pattern[repeats.record]
    common, alone = repeats.common_patterns()[pattern], -1 - (np.arange(len(pattern)) if draw is None else draw)
    if not repeats.disagree:
        draw = pd.factorize(np.where(common, alone, repeats.record))[0]
    return replace(plain, groups=pd.factorize(np.where(common, alone, pattern))[0], draw=draw)


def _design_effect(examples: Examples, groups: np.ndarray) -> float:
    """From 1 if the target has nothing to do with the groups, to a group's size if it is the same throughout each.

    The correlation within groups is squared, because a mild one says little about splits on what varies within them.
    """
    y = (examples.y == examples.class_totals().argmax()) * 1.0 if examples.n_classes else examples.y
    size, variance = np.bincount(groups), y.var(ddof=1) if len(y) > 1 else 0.0
    if len(size) == len(y) or not variance:
        return 1.0
    within = np.square(y - (np.bincount(groups, y) / size)[groups]).sum() / (len(y) - len(size))
    return float(1 + (size.mean() - 1) * max(1 - within / variance, 0) ** 2)


def are_whole(weight: np.ndarray) -> bool:
    return bool(weight.max() < MOST_COUNTS / len(weight) and (weight == np.floor(weight)).all())


def is_table_of_counts(repeats: Repeats, X: np.ndarray, n_levels: np.ndarray) -> bool:
    """A survey's weights can be whole numbers too. But a table of counts lists each record only once."""
    return len(repeats.size) == X.shape[0] and repeats.are_draws(X, n_levels, rows=False)


def with_counts(examples: Examples) -> Examples:
    """The examples with each weight read as so many identical rows."""
    if examples.weight is None:
        return examples
    if not are_whole(examples.weight):
        odd = np.argmax(examples.weight % 1 if (examples.weight % 1).any() else examples.weight)
        raise ValueError(
            f"weights_are='counts' needs whole numbers that add up to less than 2**53, but sample_weight has "
            f"{examples.weight[odd]}. Round the weights, or pass weights_are='relative'"
        )
    return replace(examples, copies=examples.weight.astype(np.int64))


def _draws_of_stack(repeats: Repeats, label: np.ndarray, least_records: int) -> np.ndarray | None:
    """Each row's draw, if every record of a class has a multiple of k rows: that class was stacked k times."""
    times = np.zeros(label.max() + 1, np.int64)
    np.gcd.at(times, label, repeats.size.astype(np.int64))
    times[np.bincount(label) < least_records] = 1
    if times.max() == 1:
        return None
    place = pd.Series(repeats.record).groupby(repeats.record).cumcount().to_numpy() // times[label][repeats.record]
    return pd.factorize(repeats.record * (place.max() + 1) + place)[0]
