"""What the cluster does: where it listens, what reaches the client, and the loss of a worker."""

import asyncio
import os
import pickle
import signal

import dask
import psutil
import pytest

from sapwood import CARTClassifier, CARTRegressor
from sapwood.learn.distributed import grow
from sapwood.learn.distributed.cluster import Cluster
from tests.distributed.tables import assert_fits_alike, cut_up, mixed_table


def test_every_port_is_on_loopback(cluster):
    processes = map(psutil.Process, [os.getpid(), *cluster.run(os.getpid).values()])
    ports = [port.laddr for process in processes for port in process.net_connections() if port.status == "LISTEN"]
    assert len(ports) >= 3
    assert {port.ip for port in ports} == {"127.0.0.1"}


def test_the_client_fetches_no_more_for_more_rows(by_histograms, monkeypatch):
    fetched, fetch = {}, Cluster.fetch

    def counting(self, value):
        result = fetch(self, value)
        fetched[n_rows] = fetched.get(n_rows, 0) + len(pickle.dumps(result))
        return result

    monkeypatch.setattr(Cluster, "fetch", counting)
    for n_rows in 2000, 40_000:
        X, targets = mixed_table(n_rows)
        CARTClassifier(max_depth=2).fit(cut_up(X, 4), cut_up(targets["two"], 4))
    assert fetched[40_000] < 1.2 * fetched[2000] < 30_000


def test_a_fit_leaves_nothing_on_the_workers(by_histograms):
    X, targets = mixed_table(500)
    before = set(by_histograms.futures)
    model = CARTClassifier(max_depth=2).fit(cut_up(X, 4), cut_up(targets["two"], 4))
    by_histograms.sync(asyncio.sleep, 0)  # futures are released on the client's own loop
    assert model.get_depth() > 0
    assert set(by_histograms.futures) <= before


def have_two_workers(client):
    """Dask now and then fails to restart a killed worker, so another is started in its place."""
    try:
        client.wait_for_workers(2, timeout=30)
    except TimeoutError:
        client.cluster.scale(len(client.cluster.worker_spec) + 1)
        client.wait_for_workers(2, timeout=120)


@pytest.mark.parametrize("step", ["split_nodes", "finish_subtrees"])
def test_a_worker_killed_in_mid_fit_changes_nothing(cluster, monkeypatch, step):
    """The victim is the worker that holds most, and the rest of the step is submitted as it dies."""
    have_two_workers(cluster)
    calls, killed, original = [], [], getattr(grow, step)

    def killing(*arguments):
        calls.append(step)
        if len(calls) == (2 if step == "split_nodes" else 1):
            held = cluster.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            killed.append(victim)
            os.kill(cluster.run(os.getpid)[victim], signal.SIGKILL)
        return original(*arguments)

    monkeypatch.setattr(grow, step, killing)
    X, targets = mixed_table(3000)
    with dask.config.set({"sapwood.subtree-size": "100kB"}):
        assert_fits_alike(CARTRegressor(prune=False, min_samples_leaf=5), X, targets["number"], cuts=6)
    have_two_workers(cluster)
    assert len(killed) == 1
    assert killed[0] not in cluster.nthreads()
