"""What a reader must know besides the branches, to reach the model's answers."""

import numpy as np

from sapwood.explain.wording import Wording
from sapwood.tree.tree import BLEND, STOP


def notes(wording: Wording, inner: np.ndarray) -> list[str]:
    """The notes for a tree of which the branches of the nodes marked ``inner`` are shown."""
    tree, say = wording.tree, wording.say
    found = _on_gaps(wording, inner) + on_answers(wording)
    if not np.allclose(tree.weight, tree.rows):
        found.append(say("Rates, class counts and means use the sample weights."))
    if tree.equations is not None:
        ends = np.flatnonzero(~inner & np.append(True, inner[tree.parent[1:]]))
        used, fill = np.unique(tree.equations.select(ends).feature), tree.equations.fill
        if fills := ", ".join(f"{wording.names[j]} = {wording.figure(j, fill[j])}" for j in used):
            found.append(say("In an equation, a missing value counts as {}.", fills))
    if tree.note == "too_small":
        found.append(say("The table is too small to cross-validate, so the tree was kept whole."))
    return found


def _on_gaps(wording: Wording, inner: np.ndarray) -> list[str]:
    tree, say, found = wording.tree, wording.say, []
    with_surrogates = np.diff(tree.splits.start) > 1
    plain = inner & ~with_surrogates
    if (plain & (tree.missing >= 0) & ~np.isin(tree.feature, list(wording.gappy))).any():
        found.append(say("Unless a branch says otherwise, a missing value takes the branch with most rows."))
    if (inner & with_surrogates).any():
        found.append(say("A row with a missing value is sent by a surrogate: a similar question."))
    if (plain & (tree.missing == BLEND)).any():
        found.append(say("A row with a missing value is shared among the branches, by their rows."))
    if (plain & (tree.missing == STOP)).any():
        found.append(say("A missing value with no branch stops at the question, whose rows answer for it."))
    if any(wording.columns[feature].levels for feature in np.unique(tree.feature[inner])):
        found.append(say("A category that no branch takes counts as missing."))
    return found


def on_answers(wording: Wording) -> list[str]:
    if wording.tree.costs is not None:
        return [wording.say("An answer has the least expected cost, so it may not be the commonest class.")]
    if wording.tree.class_weight is not None:
        return [wording.say("An answer follows the class weights, so it may not be the commonest class.")]
    return []
