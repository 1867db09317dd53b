"""Optimal small trees: the least training loss under limits on depth, leaves and leaf size.

From the bottom up:

clock       the time limit, and turns of work
objective   what a tree costs
plans       a tree while it is searched, its limits, and the best one so far
table       every feature as sorted columns, so that every split is a cut of one
lanes       the best stump on each side of 31 cuts, in one pass over the rows
depth_two   the best tree of depth two, by branch and bound over such passes
convert     from the greedy `Tree` to a plan, and back
proof       the best deeper tree, by the same branch and bound over depth-two trees
lookahead   good trees quickly, without a proof
search      greedy tree, lookahead and proof in turn, until the proof closes or the time is up
sizing      the number of leaves, chosen on held-out rows
"""
