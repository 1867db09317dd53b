"""Sending the rows of a sparse matrix down a tree, in time that depends on their stored cells and not on its depth.

Trees on such tables are hundreds of questions deep, and a row answers nearly all of them with a 0. So the nodes are
laid out in *chains*: the runs of nodes through which a 0 leads. A row marks the nodes that ask about its stored
cells, and leaps along a chain to the next mark.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import int64, kernel, uint64
from sapwood.tree.routing import Cells, choose_branch, lowest_bit
from sapwood.tree.tables import Splits, starts
from sapwood.tree.tree import Tree

MARKS_PER_STEP = 4  # a step down the tree takes about as long as making so many marks
WORD_BITS = 5  # a word of marks has 2^5 places

# The places that a low and a high value lead to. The threshold is NaN where `choose_branch` must be asked.
STEP = np.dtype([("threshold", np.float64), ("feature", np.uint32), ("next", np.uint32, 2)], align=True)


class Chains(NamedTuple):
    """A tree laid out for `descend_sparse`."""

    steps: np.ndarray  # STEP, per place
    node: np.ndarray  # per place
    place: np.ndarray  # per node
    first_child: np.ndarray
    stops: np.ndarray  # uint32 words, with a bit for each place at which every row stops, such as a chain's end
    asking_start: np.ndarray  # per feature and one more
    asking: np.ndarray  # the other places, by the feature that they ask about

    @classmethod
    def of(cls, tree: Tree) -> "Chains":
        n_features, first_child = len(tree.schema.columns), tree.first_child.astype(np.int64)
        node, place, stops = np.empty(tree.n_nodes, np.int64), np.full(tree.n_nodes, -1), np.zeros(tree.n_nodes, bool)
        _lay_out(first_child, tree.splits, tree.missing, Cells.of(np.zeros((1, n_features))), node, place, stops)
        # A node that few rows reach, and that many leave, is not worth marking: whoever gets there stops.
        feature, share = tree.feature[node], tree.rows[node] / (tree.rows[0] or 1)
        stops[:-1] |= MARKS_PER_STEP * share[:-1] ** 2 <= share[:-1] - share[1:]
        words = np.packbits(np.append(stops, np.zeros(-len(stops) % 32, bool)), bitorder="little").view("<u4")
        asking = np.flatnonzero(~stops)
        asking_start = starts(np.bincount(feature[asking], minlength=n_features))
        steps, two_way = np.zeros(tree.n_nodes, STEP), tree.n_children[node] == 2
        steps["threshold"], steps["feature"] = np.where(two_way, tree.threshold[node], np.nan), np.maximum(feature, 0)
        steps["next"][two_way] = place[np.add.outer(first_child[node[two_way]], [0, 1])]
        return cls(steps, node, place, first_child, words, asking_start, asking[feature[asking].argsort()])

    def descend(self, tree: Tree, X: Any, start: int, stop: int, reached: np.ndarray) -> None:
        """`descent.descend`, for a CSR matrix."""
        first, last = X.indptr[start], X.indptr[stop]
        row_start, features = X.indptr[start : stop + 1] - np.int64(first), X.indices[first:last].astype(np.uint32)
        values, row = np.require(X.data[first:last], requirements=["C", "W"]), np.zeros(X.shape[1])
        buffers = row, Cells.of(row[None]), np.empty_like(self.stops)
        _descend(self, tree.splits, tree.missing, row_start, features, values, *buffers, reached[start:stop])


@kernel
def _lay_out(
    first_child: np.ndarray,
    splits: Splits,
    missing: np.ndarray,
    zeros: Cells,
    node_at: np.ndarray,
    place: np.ndarray,
    ends: np.ndarray,
) -> None:
    n_placed = 0
    for top in range(len(place)):
        node = int64(top)
        while place[node] < 0:
            node_at[n_placed], place[node] = node, n_placed
            branch = choose_branch(splits, missing, node, zeros, int64(0))[0]
            ends[n_placed], n_placed = branch < 0, n_placed + 1
            node = node if branch < 0 else first_child[node] + branch


@kernel
def _descend(
    chains: Chains,
    splits: Splits,
    missing: np.ndarray,
    row_start: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    row: np.ndarray,
    row_as_cells: Cells,
    marks: np.ndarray,
    reached: np.ndarray,
) -> None:
    """``row`` is all 0 between rows."""
    asking, asking_start, in_word = chains.asking, chains.asking_start, 2**WORD_BITS - 1
    for i in range(len(reached)):
        for word in range(len(marks)):
            marks[word] = chains.stops[word]
        stored = range(uint64(row_start[i]), uint64(row_start[i + 1]))
        for j in stored:
            row[features[j]] = values[j]
            for k in range(uint64(asking_start[features[j]]), uint64(asking_start[features[j] + uint64(1)])):
                marks[uint64(asking[k] >> WORD_BITS)] |= np.uint32(1 << (asking[k] & in_word))
        place = int64(0)
        while True:
            word = place >> WORD_BITS
            bits = int64(marks[uint64(word)]) & -1 << (place & in_word)
            while not bits:
                word += 1
                bits = int64(marks[uint64(word)])
            place = (word << WORD_BITS) + lowest_bit(bits)
            step = chains.steps[uint64(place)]
            if not (np.isnan(step.threshold) or np.isnan(row[step.feature])):
                place = int64(step.next[uint64(row[step.feature] > step.threshold)])
                continue
            reached[i] = node = chains.node[uint64(place)]
            branch = choose_branch(splits, missing, node, row_as_cells, int64(0))[0]
            if branch < 0:
                break
            place = chains.place[chains.first_child[node] + branch]
        for j in stored:
            row[features[j]] = 0.0
