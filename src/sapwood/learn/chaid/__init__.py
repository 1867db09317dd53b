"""CHAID (Kass 1980): merge the categories that a test cannot tell apart, and split on the most significant column.

`grow` is the algorithm. `categories` prepares the table for it, `merging` finds one column's groups, `significance` has
the tests, and `tails` their distributions.
"""
