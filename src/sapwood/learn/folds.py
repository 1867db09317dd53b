"""Dealing rows into folds."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sapwood.data.repeats import first_places
from sapwood.data.sampling import Sampling

ENOUGH_ROWS = 20_000  # once so many have been held out, further folds would add little,
ENOUGH_EVENTS = 1_000  # unless fewer than so many of them are outside the commonest class


class Part(NamedTuple):
    """Some of a table's rows."""

    rows: np.ndarray
    copies: np.ndarray | None = None  # if the weights are counts, how many of each row's


class Fold(NamedTuple):
    train: Part
    test: Part


class ShuffledFolds(Sequence[Fold]):
    """Folds of nearly equal size that share out each class as evenly as it can be, however small it is.

    A group stays in one fold. The copies that a count stands for are dealt at random, as their rows would be.
    With ``enough``, only the first folds are given: as many as a precise loss needs.
    """

    def __init__(self, sampling: Sampling, n_folds: int, random: np.random.RandomState, enough: bool = False) -> None:
        examples, groups = sampling.examples, sampling.groups
        label = examples.schema.target.strata(examples.y)
        self.n_folds = min(n_folds, n_units(sampling))
        self.copies: np.ndarray | None = None  # (rows, folds)
        if groups is not None:
            size = np.bincount(groups)
            order = random.permutation(len(size))
            order = order[np.argsort(-size[order], kind="stable")]
            self.fold = self._dealt(order, label[first_places(groups, len(size))])[groups]
        elif examples.copies is not None:
            generator = np.random.default_rng(random.randint(2**31 - 1))
            copies = generator.multinomial(examples.copies, np.full(self.n_folds, 1 / self.n_folds))
            self.copies = copies[:, copies.any(axis=0)]
            self.n_folds = self.copies.shape[1]
        else:
            self.fold = self._dealt(random.permutation(examples.n_rows), label)
        self.length = (
            min(self.n_folds, int(np.ceil(self.n_folds * _share_needed(sampling)))) if enough else self.n_folds
        )

    def _dealt(self, order: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Each item's fold, if they are dealt like cards: class by class, and within a class in this order."""
        fold = np.empty(len(order), np.int32)
        fold[order[label[order].argsort(kind="stable")]] = np.arange(len(order), dtype=np.int32) % self.n_folds
        return fold

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Fold:  # type: ignore[override]
        if index >= self.length:
            raise IndexError(index)
        if self.copies is None:
            return Fold(Part(np.flatnonzero(self.fold != index)), Part(np.flatnonzero(self.fold == index)))
        held_out = self.copies[:, index]
        sides = self.copies.sum(axis=1) - held_out, held_out
        return Fold(*(Part(np.flatnonzero(copies), copies[copies > 0]) for copies in sides))


def n_units(sampling: Sampling) -> int:
    """How many things there are to deal: groups, or else draws."""
    return sampling.n_draws if sampling.groups is None else int(sampling.groups.max()) + 1


def _share_needed(sampling: Sampling) -> float:
    """The share of the table that must be held out for a precise loss."""
    examples, size = sampling.examples, min(sampling.effective_size, n_units(sampling))
    if size <= ENOUGH_ROWS or not examples.n_classes:
        return ENOUGH_ROWS / size
    counts = np.bincount(examples.y, examples.copies)
    return max(ENOUGH_ROWS / size, ENOUGH_EVENTS / max(size * (1 - counts.max() / counts.sum()), 1))


def given_folds(splits: Iterable[tuple[Any, Any]], n_given: int, kept: np.ndarray | None) -> list[Fold]:
    """Check the user's (train, test) lists of ``n_given`` rows, of which only the ``kept`` have weight."""
    folds = []
    for train, test in splits:
        member = np.zeros((2, n_given), bool)
        try:
            member[0, np.asarray(train)], member[1, np.asarray(test)] = True, True
        except IndexError as error:
            raise ValueError(f"cv must give non-empty lists of this table's rows: {error}") from None
        if member.all(axis=0).any():
            raise ValueError(f"a split of cv both grows and tests on row {member.all(axis=0).argmax()}")
        member = member if kept is None else member[:, kept]
        if member.any(axis=1).all():
            folds.append(Fold(Part(np.flatnonzero(member[0])), Part(np.flatnonzero(member[1]))))
    if not folds:
        raise ValueError("cv gave no split with rows to grow on and rows to test on. A generator works only once")
    return folds
