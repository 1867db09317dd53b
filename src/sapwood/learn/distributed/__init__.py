"""Growing a tree on a Dask cluster. Importing any module here imports Dask.

`blocks` leaves the encoded rows on the workers. `grow` then takes a level of the tree at a time: the workers
fill `histograms`, `search` scores the cuts between buckets, and `inside` tries the cuts within those few
buckets whose `ceilings` could beat them. Small nodes are finished as `subtrees` by the one-machine learner.
The client holds only the `top` of the tree.
"""
