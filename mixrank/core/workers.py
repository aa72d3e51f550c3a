"""Spread work over threads or through dask, with a progress bar if it takes long."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8
DASK_FAN_IN = 8
PROGRESS_AFTER_SECONDS = 5.0


def in_dask(
    work: Callable[..., R], tasks: Sequence[tuple], merge: Callable[[Iterable[R]], R], title: str
) -> R:
    """Call `work` on each tuple of lazy arguments, and merge the results where they were computed."""
    from dask import delayed
    from tqdm.dask import TqdmCallback

    shared = delayed([work], traverse=False)  # The labels that `work` holds go into the graph once.
    level = leaves = [delayed(_call)(shared, *task) for task in tasks]
    while level is leaves or len(level) > 1:
        level = [delayed(merge)(level[i : i + DASK_FAN_IN]) for i in range(0, len(level), DASK_FAN_IN)]

    if client := _cluster_client():
        from distributed import as_completed

        result, *ticks = client.compute([level[0], *(delayed(bool)(leaf) for leaf in leaves)])
        deque(_progress(as_completed(ticks), title, len(ticks)), maxlen=0)
        return result.result()
    with TqdmCallback(tqdm_class=partial(_progress, None, title)):
        return level[0].compute()


def in_threads(work: Callable[[T], R], items: Sequence[T], title: str) -> Iterable[R]:
    """`map`, in threads."""
    return _progress(_map_ahead(work, items), title, len(items))


def _map_ahead(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Unlike `Executor.map`, this runs only a little ahead of its consumer, which bounds its memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _call(shared: list[Callable[..., R]], *arguments: Any) -> R:
    return shared[0](*arguments)


def _cluster_client() -> Any:
    """The dask.distributed client that dask would compute with, if there is one."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "compute") else None


def _progress(steps: Iterable[T] | None, title: str, total: int) -> Iterable[T]:
    return tqdm(steps, title, total, leave=False, delay=PROGRESS_AFTER_SECONDS)
