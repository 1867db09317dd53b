"""The machinery that grows every greedy tree: prepared columns, the nodes that wait, threads, and the log.

It knows nothing of criteria. A learner supplies the steps at one node (see `driver.Job`).
"""
