"""A tree's conditions in words. Each selects exactly the rows that the tree sends that way."""

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import accumulate
from math import floor, inf

import numpy as np

from sapwood.data.order import natural_key
from sapwood.explain import spelling
from sapwood.explain.language import speaker
from sapwood.tree.conditions import Branch, Condition, Missing, Paths, shown_cut, split_conditions
from sapwood.tree.schema import Column, Kind
from sapwood.tree.tables import Split
from sapwood.tree.tree import Tree

LONG_LIST = 8  # more levels are written as a range or as "all but" the others, where they can be
OF_LEVELS = Kind.CATEGORY, Kind.ORDERED
BRIEF_LIST = 80  # characters; the levels that do not fit are only counted


class Phrases(Paths):
    """The words for the conditions of one tree.

    Parameters
    ----------
    tree : Tree
    lang : {"en", "zh"}
    typeset : bool
        Write for a picture: briefly, with mathematical signs and fewer digits. Cuts keep all of theirs.
    X : ndarray, optional
        Encoded rows that the words must hold for, besides rows like the training ones.
    brief : bool
        Cut long lists of levels short.

    Attributes
    ----------
    with_missing : set of int
        The features that the tree reads and that are known to have missing values. If there are none, the
        words leave missing values out.
    flags : dict
        The cut of each column of 0 and 1 whose branches read "no" and "yes".
    """

    def __init__(
        self, tree: Tree, lang: str = "en", typeset: bool = False, X: np.ndarray | None = None, brief: bool = False
    ) -> None:
        super().__init__(tree)
        self.say, self.brief, self.X = speaker(lang), brief or typeset, X
        self.at_most, self.at_least = ("≤", "≥") if typeset else ("<=", ">=")
        self.columns = tree.schema.columns
        self.names = [spelling.literal(column.name) for column in self.columns]
        read = [tree.feature[tree.n_children > 0], *([tree.equations.feature] if tree.equations else [])]
        self.used: list[int] = np.unique(np.concatenate(read)).tolist()
        self.with_missing = set(tree.feature[tree.missing_seen].tolist()) | set(filter(self._has_missing, self.used))
        self.flags = {j: cut for j in self.used if (cut := self._flag_cut(j)) is not None}
        self._ranks: dict[int, list[int]] = {}
        self._thresholds: dict[tuple[int, float], str] = {}  # each is in two branches, and in many rules

    def _has_missing(self, feature: int) -> bool:
        column = self.columns[feature]
        if column.had_missing or column.missing_codes:
            return True
        return self.X is not None and bool(np.isnan(self.X[:, feature]).any())

    def _flag_cut(self, feature: int) -> float | None:
        if not self.columns[feature].flag:
            return None
        if self.X is not None and not np.isin(np.nan_to_num(self.X[:, feature]), (0, 1)).all():
            return None
        cuts = np.unique(self.tree.threshold[self.tree.feature == feature])
        cuts = cuts[cuts < inf]
        return float(cuts[0]) if len(cuts) == 1 and 0 <= cuts[0] < 1 else None

    def phrase(self, condition: Condition, missing: bool = False, named: bool = True) -> str:
        """A condition, such as ``5.5 < age <= 13.5``. With ``missing`` it says so if missing values meet it too.

        Unless ``named``, it is the answer to a question that has named the feature: ``<= 13.5``.
        """
        name, say = self.names[condition.feature], self.say
        of_levels = self.columns[condition.feature].kind in OF_LEVELS
        values = (self._levels if of_levels else self._interval)(condition, name if named else None)
        if values is None and condition.missing is Missing.NONE:
            return say("{} is impossible", name) if named else say("impossible")
        if values is None:
            return say("{} is missing", name) if named else say("missing")
        if not values:
            if condition.missing is Missing.ALL:
                return say("{} is anything", name) if named else say("anything")
            return say("{} is not missing", name) if named else say("not missing")
        return say("{} or missing", values) if missing and condition.missing is Missing.ALL else values

    def branch(self, branch: Branch, named: bool = True) -> str:
        """What takes a branch. Missing values go unsaid if there were none, or if the notes say where they go."""
        unusual = bool(self.with_missing) and not self._largest[branch.node]
        return self.phrase(self.narrowed(branch), unusual or branch.asked.feature in self.with_missing, named)

    def branches(self, node: int, path: Mapping[int, Condition]) -> list[Branch]:
        """A node's branches in reading order: many branches of a category follow the order of its levels."""
        branches = super().branches(node, path)
        return branches if len(branches) <= 2 else [branches[k] for k in self.order([b.asked for b in branches])]

    def order(self, conditions: list[Condition]) -> list[int]:
        """The positions of one split's conditions, in reading order."""
        feature = conditions[0].feature
        if self.columns[feature].kind is not Kind.CATEGORY:
            return list(range(len(conditions)))
        rank = self.ranks(feature)
        first = [min((rank[code] for code in self._codes(c)), default=len(rank)) for c in conditions]
        return sorted(range(len(conditions)), key=first.__getitem__)

    def narrowed(self, branch: Branch) -> Condition:
        """A branch's own cuts, or those of its levels that can get this far."""
        asked, merged = branch.asked, branch.merged
        column = self.columns[asked.feature]
        if not column.levels or _by_exclusion(column, merged):  # what was excluded above is not said again
            return asked if asked.missing is merged.missing else asked._replace(missing=merged.missing)
        unreachable = asked.only and not merged.only  # the branch still needs a name
        return asked if unreachable else merged

    def lacking(self, feature: int) -> str:
        """That a row has no value by which a split on this feature could send it."""
        if self.columns[feature].levels:
            return self.say("{} is missing or new", self.names[feature])
        return self.say("{} is missing", self.names[feature])

    def surrogate(self, split: Split, branch: int, n_branches: int = 2) -> str:
        """What a surrogate asks of the rows that it sends down a branch."""
        return self.phrase(split_conditions(split, n_branches)[branch])

    @cached_property
    def _largest(self) -> np.ndarray:
        """Whether a node has the most rows of its siblings. Of equals, the first has."""
        by_size = np.lexsort((-self.tree.rows, self.tree.parent))
        largest = np.zeros(self.tree.n_nodes, bool)
        largest[by_size[self.tree.first_child[self.tree.n_children > 0]]] = True
        return largest

    # Numbers and dates

    def _interval(self, condition: Condition, name: str | None) -> str | None:
        """None if no value meets the condition, and empty if all do."""
        feature, above, upto = condition.feature, condition.above, condition.upto
        if above == inf:
            return None
        if above is None and upto is None:
            return ""
        if feature in self.flags and {above, upto} == {None, self.flags[feature]}:
            answer = self.level_name(upto is None)
            return answer if name is None else f"{name} = {answer}"
        # A date is named by the first day above the cut, which is right whatever a row's time of day.
        dated = self.columns[feature].kind is Kind.DATE
        below, beyond, from_ = ("<", self.at_least, self.at_most) if dated else (self.at_most, ">", "<")
        low = None if above is None else self.threshold(feature, above + dated)
        high = None if upto is None else self.threshold(feature, upto + dated)
        if low and high:
            return f"{low} {from_} {name or self.names[feature]} {below} {high}"
        words = f"{below} {high}" if high else f"{beyond} {low}"
        return words if name is None else f"{name} {words}"

    def threshold(self, feature: int, threshold: float) -> str:
        if (text := self._thresholds.get((feature, threshold))) is None:
            text = spelling.decoded(self.columns[feature], shown_cut(self.tree, threshold))
            self._thresholds[feature, threshold] = text
        return text

    # Levels

    def _levels(self, condition: Condition, name: str | None) -> str | None:
        """None if no level meets the condition, and empty if all do."""
        feature, say = condition.feature, self.say
        column = self.columns[feature]
        if _by_exclusion(column, condition):
            others = self.listed(feature, condition.excluded)
            return say("all but {}", others) if name is None else say("{} not in {{{}}}", name, others)
        codes, n_levels = self._codes(condition), len(column.levels)
        if isinstance(codes, range) and LONG_LIST < len(codes) < n_levels:
            ends = [self.level_name(column.levels[codes[end]]) for end in (0, -1)]
            return say("from {} to {}", *ends) if name is None else say("{} from {} to {}", name, *ends)
        if len(codes) in (0, n_levels) and (len(codes) != 1 or condition.missing is Missing.ALL):
            return "" if codes else None
        listed = self.listed(feature, codes)
        if name is None:
            return listed
        return f"{name} = {listed}" if len(codes) == 1 else say("{} in {{{}}}", name, listed)

    def _codes(self, condition: Condition) -> Collection[int]:
        """The levels that meet a condition: a range, if they are ordered."""
        column = self.columns[condition.feature]
        n_levels = len(column.levels)
        if column.kind is Kind.ORDERED:
            first = 0 if condition.above is None else floor(min(condition.above, n_levels)) + 1
            return range(first, n_levels if condition.upto is None else floor(condition.upto) + 1)
        return frozenset(range(n_levels)) - condition.excluded if condition.only is None else condition.only

    def level_name(self, level: object) -> str:
        if isinstance(level, bool | np.bool_):
            return self.say("yes") if level else self.say("no")
        return spelling.level(level)

    def ranks(self, feature: int) -> list[int]:
        """Each level's place in `level_order`."""
        if feature not in self._ranks:
            self._ranks[feature] = np.argsort(level_order(self.columns[feature])).tolist()
        return self._ranks[feature]

    def listed(self, feature: int, codes: Collection[int]) -> str:
        """Levels in their order. A brief list keeps those with the most rows."""
        column, rank = self.columns[feature], self.ranks(feature)
        shown = sorted(codes, key=rank.__getitem__)
        if self.brief and len(shown) > 2:
            sizes = column.level_rows
            largest = (sorted(shown, key=lambda code: -sizes[code]) if sizes else shown)[:LONG_LIST]
            ends = accumulate(len(str(column.levels[code])) for code in largest)
            n_fitting = max(sum(end <= BRIEF_LIST for end in ends), 1)
            if n_fitting + 1 < len(shown):
                shown = sorted(largest[:n_fitting], key=rank.__getitem__)
        names = self.say.listed([self.level_name(column.levels[code]) for code in shown])
        return names if len(shown) == len(codes) else self.say("{} and {:,} more", names, len(codes) - len(shown))


def level_order(column: Column) -> list[int]:
    """The levels' positions, in the declared order or else in the natural one."""
    order = list(column.declared or range(len(column.levels)))
    if column.kind is Kind.CATEGORY and not column.declared and isinstance(column.levels[0], str):
        order.sort(key=lambda code: natural_key(column.levels[code]))
    return order


def _by_exclusion(column: Column, condition: Condition) -> bool:
    """Whether a condition is better told by the levels that do not meet it."""
    n_excluded = len(condition.excluded) if condition.only is None else 0
    return n_excluded > 0 and len(column.levels) - n_excluded > max(LONG_LIST, n_excluded)
