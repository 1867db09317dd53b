"""Where a learner would send the missing values of a split that a person has made."""

import numpy as np

from sapwood.learn.candidates import Learner
from sapwood.learn.greedy.c45 import C45Settings
from sapwood.learn.greedy.id3 import ID3Settings
from sapwood.learn.tally import class_impurity, class_shares
from sapwood.tree.ties import TIE
from sapwood.tree.tree import BLEND, STOP, Tree, split_weights


def route_for_missing(learner: Learner, stump: Tree) -> int:
    """``stump`` is the counted split, with a last branch for missing values alone.

    C4.5 blends them, and ID3 gives them that branch if there are any. For the other learners they join the branch
    where they add least impurity or, if there are none, the heaviest.
    """
    any_missing = stump.weight[-1] > 0
    if isinstance(learner, C45Settings):
        return BLEND
    if isinstance(learner, ID3Settings):
        return stump.n_nodes - 2 if any_missing else STOP
    if any_missing:
        cost = np.where(stump.weight[1:-1] > 0, _impurity_added(stump), np.inf)
        return int(np.argmax(cost <= cost.min() + TIE * stump.impurity[0] * stump.split_weight()[0]))
    weight = stump.weight if stump.counts is None or stump.class_weight is None else stump.counts @ stump.class_weight
    return int(np.argmax(weight[1:-1] * (1 + TIE) >= weight[1:-1].max()))


def _impurity_added(stump: Tree) -> np.ndarray:
    """For each branch, its total impurity with the last branch's rows, less that of the two apart."""
    weight, own = stump.split_weight(), slice(1, -1)
    together = weight[own] + weight[-1]
    if stump.counts is not None:
        factors = split_weights(stump.counts.shape[1], stump.class_weight, stump.costs)
        impurity = class_impurity(class_shares(stump.counts[own] + stump.counts[-1], factors), stump.criterion)
        return impurity * together - stump.impurity[own] * weight[own] - stump.impurity[-1] * weight[-1]
    return weight[own] * (weight[-1] / together) * np.square(stump.value[own, 0] - stump.value[-1, 0])
