"""From examples and settings to the arrays that the kernels work on."""

from dataclasses import dataclass

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.cart.workspace import Plan, Table, Work
from sapwood.learn.coding import Coded
from sapwood.learn.criteria import CRITERIA
from sapwood.learn.scan import UNWEIGHTED, Instances
from sapwood.tree.routing import Cells
from sapwood.tree.tree import split_weights

UNLIMITED = 2**31


@dataclass(frozen=True, eq=False)
class Settings:
    """How a CART tree grows. The names mean what the estimators' parameters do; sizes are in rows."""

    criterion: str = "gini"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    surrogates: bool = False
    monotonic: np.ndarray | None = None  # int64, per feature: -1, 0 or 1
    handicap_levels: bool = False  # take `chance_gain` from the gain of each split on a category
    bounds: tuple[float, float] = (-np.inf, np.inf)  # monotonic bounds, if this is a subtree of a larger tree


def limit(value: int | None) -> int:
    return UNLIMITED if value is None else int(min(value, UNLIMITED))


def plan_of(settings: Settings, n_classes: int, root_weight: float = 0.0) -> Plan:
    return Plan(
        criterion=CRITERIA[settings.criterion],
        n_classes=n_classes,
        max_depth=limit(settings.max_depth),
        min_split=limit(max(settings.min_samples_split, 2 * settings.min_samples_leaf)),
        min_leaf=limit(settings.min_samples_leaf),
        min_gain=float(settings.min_impurity_decrease * root_weight),
        best_first=settings.max_leaf_nodes is not None,
        learn_gaps=not settings.surrogates,
        handicap_levels=bool(settings.handicap_levels),
    )


def table_of(examples: Examples, settings: Settings, coded: Coded) -> Table:
    n_levels, (weight, cost) = examples.schema.n_levels, cart_weights(examples)
    labels, targets = (examples.y, np.empty(0)) if examples.n_classes else (np.empty(0, np.int32), examples.y)
    direction = np.zeros(len(n_levels), np.int64) if settings.monotonic is None else settings.monotonic
    return Table(Cells.of(examples.X), coded, labels, targets, weight, cost, n_levels, direction)


def work_of(table: Table, entries: np.ndarray, rows: np.ndarray | None) -> Work:
    n_rows = entries.shape[1]
    instances = Instances(
        label=np.empty(n_rows if len(table.labels) else 0, np.uint16),
        amount=np.empty(n_rows if len(table.targets) else 0),
        weight=np.empty(n_rows if len(table.weight) or len(table.cost) else 0),
    )
    at_position = np.arange(n_rows, dtype=np.uint32) if rows is None else rows.astype(np.uint32)
    sides = np.empty(entries.shape if any(table.n_levels.tolist()) else (0, 0), np.uint8)
    return Work(entries, at_position, np.empty(n_rows, np.uint32), instances, sides)


def cart_weights(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """`Table.weight` and `Table.cost`. Equal weights are no weights; others are scaled exactly, to about 1."""
    weight = examples.weight
    if examples.class_weight is not None:
        weight = examples.class_weight[examples.y] * (1 if weight is None else weight)
    cost = None if examples.costs is None else split_weights(examples.n_classes, None, examples.costs)
    return _near_one(weight), _near_one(cost)


def _near_one(weight: np.ndarray | None) -> np.ndarray:
    if weight is None or weight.min() == (heaviest := weight.max()):
        return UNWEIGHTED
    return np.ldexp(weight, -np.frexp(heaviest)[1])
