"""CHAID the slow and obvious way: on lists of rows, with SciPy's tests."""

from functools import cache
from itertools import combinations, pairwise
from math import comb, log

import numpy as np
from scipy import special, stats

MISSING = "~missing"  # sorts last


def banded(x, n_intervals):
    """Each value as the largest of its band."""
    band = np.floor(x.rank() * n_intervals / (x.count() + 1))
    return x.groupby(band).transform("max")


def compared(samples):
    """The statistic, the degrees of freedom and log p, for several samples of the target."""
    if samples[0].dtype.kind == "f":
        freedom = [len(samples) - 1, sum(map(len, samples)) - len(samples)]
        if not freedom[1]:
            return 0.0, freedom, 0.0
        statistic = stats.f_oneway(*samples).statistic
        return statistic, freedom, stats.f.logsf(statistic, *freedom)
    classes = np.unique(np.concatenate(samples))
    found = stats.chi2_contingency([[np.sum(own == k) for k in classes] for own in samples], correction=False)
    return found.statistic, [found.dof], log(found.pvalue)


def first_largest(items, key):
    values = list(map(key, items))
    return next(item for item, value in zip(items, values, strict=True) if value >= max(values) - 1e-9)


def grouping(x, y, ordered, alpha_merge, leaf):
    """One column's groups of categories and their test, with the adjusted p; None if only one group is left."""
    x = x.astype(object).fillna(MISSING).to_numpy()
    floating = ordered and (x == MISSING).any()
    groups = [[value] for value in sorted({value for value in x if not (floating and value == MISSING)})]
    c = len(groups) + floating

    has = {value: x == value for value in set(x)}

    def members(group):
        return np.any([has[value] for value in group], axis=0)

    def sample(group):
        return y[members(group)]

    def test(groups):
        return remembered(tuple(map(tuple, groups)))

    remembered = cache(lambda groups: compared(list(map(sample, groups))))

    def most_similar(member=None):
        pairs = pairwise(groups) if ordered else combinations(groups, 2)
        return first_largest([pair for pair in pairs if member in (None, *pair)], lambda pair: test(pair)[2])

    def merge(first, second):
        groups.remove(second)
        first += second

    while len(groups) > 2 and test(pair := most_similar())[2] > log(alpha_merge):
        merge(*pair)
    while len(groups) > 1 and len(sample(smallest := min(groups, key=lambda group: len(sample(group))))) < leaf:
        merge(*most_similar(smallest))
    if floating and groups:
        partner = first_largest(groups, lambda group: test([group, [MISSING]])[2])
        alone, joined = [*groups, [MISSING]], [group + [MISSING] * (group is partner) for group in groups]
        allowed = min(len(sample(group)) for group in alone) >= leaf
        groups = alone if allowed and (len(joined) == 1 or test(alone)[2] < test(joined)[2] - 1e-9) else joined
    if (r := len(groups)) < 2:
        return None
    if floating:
        ways = comb(c - 2, r - 2) + r * comb(c - 2, r - 1)
    else:
        ways = comb(c - 1, r - 1) if ordered else special.stirling2(c, r, exact=True)
    statistic, freedom, log_p = test(groups)
    return list(map(members, groups)), (statistic, freedom, log_p + log(ways))


def nodes(X, y, *, leaf, parent, max_depth=3, alpha_split=0.05, alpha_merge=0.05, n_intervals=10):
    """Breadth first, each node's rows, its column and its test. A leaf has None for the last two."""
    ordered = {name: X[name].dtype.kind == "f" for name in X}
    X = X.assign(**{name: banded(X[name], n_intervals) for name in X if ordered[name]})
    waiting = [(np.arange(len(y)), 0)]
    for rows, depth in waiting:
        found = {}
        if depth < max_depth and len(rows) >= parent and len(set(y[rows])) > 1:
            found = {name: grouping(X[name].iloc[rows], y[rows], ordered[name], alpha_merge, leaf) for name in X}
        tests = {name: own[1] for name, own in found.items() if own and own[1][2] <= log(alpha_split)}
        if not tests:
            yield rows, None, None
            continue
        best = first_largest(list(tests), lambda name, tests=tests: -tests[name][2])
        waiting.extend((rows[mask], depth + 1) for mask in found[best][0])
        yield rows, best, tests[best]
