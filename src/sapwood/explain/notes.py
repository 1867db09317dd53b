"""What a reader must know besides the branches, to reach the model's answers and to judge them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sapwood.explain import spelling
from sapwood.explain.wording import Wording
from sapwood.tree.tree import BLEND, FORCED, PERSON, STOP


def notes(wording: Wording, inner: np.ndarray, training_figures: bool = True) -> list[str]:
    """The notes for a tree of which the branches of the nodes marked ``inner`` are shown.

    Without ``training_figures``, those on the training rows' rates and counts are left out.
    """
    found = list(_on_figures(wording)) if training_figures else []
    found += [*_on_bounds(wording), *on_answers(wording), *_on_steering(wording, inner), *_on_reading(wording)]
    if wording.with_missing:
        found += _on_missing(wording, inner)
    if wording.tree.note == "too_small":
        found.append(wording.say("The table is too small to cross-validate, so the tree was kept whole."))
    return found


def _on_figures(wording: Wording) -> Iterator[str]:
    tree, say = wording.tree, wording.say
    if wording.by_rate and tree.n_nodes > 1:
        yield say("Lift is a node's rate divided by the overall rate ({}).", wording.event_rate(0))
    if wording.weighted and wording.exposure is None:
        yield say("Rates, shares, class counts and means use the sample weights.")


def _on_bounds(wording: Wording) -> Iterator[str]:
    tree, say = wording.tree, wording.say
    if tree.equations is not None and tree.bounds is not None:
        low, high = (wording.amount(bound) for bound in tree.bounds)
        yield say("What an equation gives is kept between {} and {}.", low, high)


def on_answers(wording: Wording) -> Iterator[str]:
    """Why a prediction is not simply what the node's rows were."""
    tree, say = wording.tree, wording.say
    if tree.shrinkage and tree.n_nodes > 1:
        pull = spelling.rounded(tree.shrinkage)
        yield say("A prediction is drawn toward the parent node's, most where rows are few (shrinkage {}).", pull)
    if tree.monotone and not np.allclose(tree.value, tree.observed):
        yield say("To keep a column's direction, a prediction can be far from its rows' own figure.")
    if tree.capped is not None:
        low, high = (wording.amount(limit) for limit in tree.capped)
        yield say("In the predictions, a few extreme targets count only as far as {} to {}.", low, high)
    if tree.class_weight is not None:
        yield say("Rates count the rows as they are. Answers and probabilities follow the class weights.")
    if tree.costs is not None:
        yield say("An answer has the least expected cost, so it may not be the commonest class.")


def _on_steering(wording: Wording, inner: np.ndarray) -> Iterator[str]:
    """What was asked of the learner, or decided for it."""
    tree, say = wording.tree, wording.say
    for chooser, template in (
        (FORCED, "Forced, not learned: the split at {}."),
        (PERSON, "Made by a person: the split at {}."),
    ):
        if tree.chosen_by is not None and (nodes := wording.numbers[inner & (tree.chosen_by == chooser)].tolist()):
            yield say(template, say("node {}" if len(nodes) == 1 else "nodes {}", say.listed(map(str, nodes))))
    for name, step in tree.round_to.items():
        yield say("Only multiples of {0} were tried as cuts of {1}.", spelling.exact(step), spelling.literal(name))
    what = say("the prediction") if wording.event is None else say("the probability of {}", wording.event_name)
    for name, direction in tree.monotone.items():
        template = "As {} rises, {} never falls." if direction == "up" else "As {} rises, {} never rises."
        yield say(template, spelling.literal(name), what)


def _on_reading(wording: Wording) -> Iterator[str]:
    """How a value is read before it is compared. Columns that are read alike share a note."""
    say = wording.say
    with_codes: dict[str, list[str]] = defaultdict(list)
    flags: dict[float, list[str]] = defaultdict(list)
    surrogates = wording.tree.splits.feature.tolist() if wording.with_missing else []
    for feature in sorted({*wording.used, *surrogates}):
        column, name = wording.columns[feature], wording.names[feature]
        if column.missing_codes:
            with_codes[say.listed(map(_code, column.missing_codes))].append(name)
        if feature in wording.flags:
            flags[wording.flags[feature]].append(name)
        if column.spellings:
            pairs = [say("{!r} is read as {!r}", text, level) for text, level in column.spellings]
            yield say("In {}, {}.", name, say.joined("; ", pairs))
    for codes, names in with_codes.items():
        yield say("Counted as missing in {}: {}.", say.listed(names), codes)
    for cut, names in flags.items():
        yield say("In {}, no is 0 and yes is 1 (or any number above {}).", say.listed(names), spelling.exact(cut))
    if wording.tree.float32 and wording.used:
        yield say(
            "Values are rounded to float32 before they are compared, as in scikit-learn; the cuts are exact then."
        )


def _code(code: object) -> str:
    return spelling.exact(code) if isinstance(code, float) else spelling.level(code)


def _on_missing(wording: Wording, inner: np.ndarray) -> Iterator[str]:
    tree, say = wording.tree, wording.say
    with_surrogates = np.diff(tree.splits.start) > 1
    plain = inner & ~with_surrogates
    if (plain & (tree.missing >= 0) & ~np.isin(tree.feature, list(wording.with_missing))).any():
        yield say("Unless a branch says otherwise, a missing value takes the branch with most rows.")
    if (inner & with_surrogates).any():
        yield say("A row with a missing value is sent by a surrogate: a similar question.")
    if (plain & (tree.missing == BLEND)).any():
        yield say("A row with a missing value is shared among the branches, by their rows.")
    if (plain & (tree.missing == STOP)).any():
        yield say("A missing value with no branch stops at the question, whose rows answer for it.")
    if any(wording.columns[feature].levels for feature in np.unique(tree.feature[inner])):
        yield say("A category that no branch takes counts as missing.")
    if tree.equations is not None:
        ends = np.flatnonzero(~inner & np.append(True, inner[tree.parent[1:]]))
        used, fill = np.unique(tree.equations.select(ends).feature), tree.equations.fill
        if fills := [f"{wording.names[j]} = {wording.figure(j, fill[j])}" for j in used if j in wording.with_missing]:
            yield say("In an equation, a missing value counts as {}.", say.listed(fills))
