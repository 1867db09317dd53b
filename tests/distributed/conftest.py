import dask
import pytest

from sapwood.learn.distributed.cluster import local_cluster


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes, started once."""
    with local_cluster(n_workers=2, threads_per_worker=1) as client:
        yield client


@pytest.fixture
def by_histograms(cluster):
    """Small tables would go straight to one worker. Keep every node distributed."""
    with dask.config.set({"sapwood.subtree-size": 0}):
        yield cluster
