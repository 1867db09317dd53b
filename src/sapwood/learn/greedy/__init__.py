"""CART, ID3 and C4.5: the learners that choose each split by the impurity that it removes.

They share a node's totals (`node`), its histogram (`histogram`), the search of each column (`search`) and the carrying
out of a split (`divide`). Each learner's own file has its settings, when it stops, which candidate it chooses, and how
it finishes the tree. `grow` puts them together.
"""
