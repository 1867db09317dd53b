"""The little that the learner asks of Dask: sums over blocks, and bringing rows together."""

import logging
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed
from dask.utils import parse_bytes
from distributed import Client, LocalCluster, futures_of, get_client, wait

FAN_IN = 8  # results added up by one task
GROUP = "group"  # the column that `gather` sorts rows by

# The one-machine learner needs about five times the size of its rows, and Dask spills at 60% of the memory.
TASKS_IN_MEMORY = 12
LARGEST_TASK = 2**28  # bytes; larger ones would keep a single thread busy for too long

# Dask has glibc hand back every freed array, so each task faults its buffers in afresh. Keep up to 64 MiB.
REUSE_MEMORY = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**26,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**24,
}


@contextmanager
def local_cluster(**options: Any) -> Iterator[Client]:
    """A client of workers on this machine. Every port is on loopback, and there is no dashboard."""
    options.setdefault("silence_logs", logging.ERROR)  # every shuffle logs a warning
    http = {"dashboard_address": "127.0.0.1:0"}  # Dask always serves its health checks, by default on 8787
    with (
        dask.config.set(REUSE_MEMORY),
        LocalCluster(
            host="127.0.0.1", protocol="tcp://", dashboard_address=None, scheduler_kwargs=http, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@dataclass(frozen=True)
class Cluster:
    client: Client
    threads: int  # of all workers together
    task_size: int  # the bytes of rows, or of histograms, that one task may hold
    subtree_size: int  # the bytes of rows in a node that one task may finish

    @classmethod
    @contextmanager
    def current(cls) -> Iterator["Cluster"]:
        """The user's client. Without one, a worker in this process, which spills to disk like any other."""
        try:
            client = get_client()
        except ValueError:
            client = None
        if client is not None:
            yield cls.of(client)
        else:
            with local_cluster(processes=False, n_workers=1) as client:
                yield cls.of(client)

    @classmethod
    def of(cls, client: Client) -> "Cluster":
        workers = [worker for worker in client.scheduler_info()["workers"].values() if worker["memory_limit"]]
        shares = [worker["memory_limit"] // worker["nthreads"] // TASKS_IN_MEMORY for worker in workers]
        task_size = parse_bytes(dask.config.get("sapwood.task-size", min([LARGEST_TASK, *shares])))
        subtree_size = parse_bytes(dask.config.get("sapwood.subtree-size", task_size))
        return cls(client, max(sum(client.nthreads().values()), 1), task_size, subtree_size)

    def keep(self, values: Sequence[Delayed]) -> list[Delayed]:
        """Start computing these, and leave them on the workers. Dask computes again whatever is lost."""
        with large_graphs():
            return list(self.client.persist(list(values)))

    def homes(self, kept: Sequence[Delayed]) -> list[str | None]:
        """A worker that holds each of these, once they have all been computed."""
        futures = [futures_of(value)[0] for value in kept]
        wait(futures)
        holders = self.client.who_has(futures)
        return [min(holders.get(future.key, ()), default=None) for future in futures]

    def fetch(self, value: Delayed) -> Any:
        with large_graphs():
            return self.client.compute(value).result()


@contextmanager
def large_graphs() -> Iterator[None]:
    """A large tree travels in the graph. Scattered, as Dask's warning advises, it could be lost."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def task(function: Callable[..., Any], *arguments: Any, home: str | None = None) -> Delayed:
    """A call to make once the `Delayed` arguments have values: on the worker ``home``, if that is alive.

    Left to itself, Dask evens out a burst of short tasks by moving their blocks, which costs more.
    """
    with nullcontext() if home is None else dask.annotate(workers=[home], allow_other_workers=True):
        return dask.delayed(function, pure=False)(*arguments)


def at_homes(
    homes: Sequence[str | None], function: Callable[..., Any], *arguments: list[Delayed] | Any
) -> list[Delayed]:
    """A task for each block. An argument that is a list has an entry for each."""
    return [
        task(function, *(given[i] if isinstance(given, list) else given for given in arguments), home=home)
        for i, home in enumerate(homes)
    ]


def shared(value: Any) -> Delayed:
    """An argument for many tasks, which is sent once and which Dask does not look into."""
    return dask.delayed(value, name=f"{type(value).__name__}-{uuid.uuid4().hex}", traverse=False)


def merged(merge: Callable[[list[Any]], Any], parts: Iterable[Delayed], home: str | None = None) -> Delayed:
    """Merge results, a few at a time."""
    parts = list(parts)
    while True:
        parts = [task(merge, parts[i : i + FAN_IN], home=home) for i in range(0, len(parts), FAN_IN)]
        if len(parts) == 1:
            return parts[0]


def merged_at_homes(homes: Sequence[str | None], merge: Callable[[list[Any]], Any], parts: list[Delayed]) -> Delayed:
    """Each worker merges its own blocks' results first, and so sends only one."""
    own: dict[str | None, list[Delayed]] = {}
    for home, part in zip(homes, parts, strict=True):
        own.setdefault(home, []).append(part)
    return merged(merge, [merged(merge, results, home) for home, results in own.items()])


def gather(frames: list[Delayed], empty: pd.DataFrame, n_groups: int) -> list[Delayed]:
    """For each number in the frames' `GROUP` column, a frame of all its rows. ``empty`` has the columns."""
    if n_groups == 1:
        return [task(pd.concat, frames)]
    rows = dd.from_delayed(frames, empty, verify_meta=False)
    return rows.set_index(GROUP, divisions=[*range(n_groups), n_groups]).to_delayed()
