"""Trees of extreme shapes, and rows that reach all parts of them."""

import numpy as np
import pandas as pd

from sapwood.tree.schema import Column, Kind, Schema
from sapwood.tree.tables import Equation, Equations, Split, Term
from sapwood.tree.target import Target
from sapwood.tree.tree import BLEND, STOP
from tests.shipping.cases import Case, assembled, wrapped

CLASSES = np.array(["no", "yes"])


def _case(columns, nodes, rows, classes=CLASSES, **others):
    """``nodes`` has (number of children, split, missing) for an inner node, and None for a leaf."""
    n_children, splits, missing = zip(*((n[0], [n[1]], n[2]) if n else (0, [], STOP) for n in nodes), strict=True)
    schema, rng = Schema(tuple(columns), target=Target.of("y", classes)), np.random.default_rng(0)
    return Case(wrapped(assembled(schema, n_children, splits, missing, rng, **others)), pd.DataFrame(rows))


def chain(depth, blend=False):
    """Each split cuts one value off either end, in turn, and a gap goes anywhere."""
    nodes, low, high = [], 0, depth
    for level in range(depth):
        from_below = level % 2 == 0
        split = 2, Split(0, low + 0.5 if from_below else high - 0.5), BLEND if blend else level // 2 % 2
        nodes += [split] if level == 0 else [split, None] if from_below else [None, split]
        low, high = low + from_below, high - (not from_below)
    return _case([Column("x")], [*nodes, None, None], {"x": [np.nan, *np.linspace(0, depth, 101)]})


def balanced(depth, blend=False):
    """A full tree, whose every level asks about its own feature."""
    rng = np.random.default_rng(0)
    nodes = [
        (2, Split(level, rng.uniform(0.3, 0.7)), BLEND if blend else rng.integers(2))
        for level in range(depth)
        for _ in range(2**level)
    ]
    columns = [Column(f"x{level}") for level in range(depth)]
    rows = {c.name: np.where(rng.random(100) < 0.1, np.nan, rng.random(100)) for c in columns}
    return _case(columns, nodes + [None] * 2**depth, rows)


def _towns(n_levels):
    levels = tuple(f"t{k:06}" for k in range(n_levels))
    return Column("town", Kind.CATEGORY, levels), {"town": [None, "unseen", *levels[:: 1 + n_levels // 50]]}


def fan(n_levels, blend=False):
    """One branch for each level."""
    column, rows = _towns(n_levels)
    root = n_levels, Split(0, np.nan, range(n_levels), range(n_levels)), BLEND if blend else STOP
    return _case([column], [root] + [None] * n_levels, rows)


def long_equation(n_terms):
    column, rows = _towns(n_terms)
    equation = Equation(0.5, [Term(0, 1 / (k + 1), [k]) for k in range(n_terms)])
    return _case([column], [None], rows, None, equations=Equations.pack([equation], [3]))


def many_classes(n_classes):
    nodes = [(2, Split(0, 0.5), BLEND), None, None]
    return _case([Column("x")], nodes, {"x": [0, 1, np.nan]}, np.arange(n_classes))
