"""Splitting work into batches, and over threads, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def chunks(
    items: Iterable[T], size: float, weight: Callable[[T], float] = lambda _: 1
) -> Iterator[list[T]]:
    """Runs of items, in order. Each ends with the item that brings its weight up to `size`."""
    chunk, total = [], 0.0
    for item in items:
        chunk.append(item)
        if (total := total + weight(item)) >= size:
            yield chunk
            chunk, total = [], 0.0
    if chunk:
        yield chunk


def by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in batches of like length, each at most `budget` long once padded.

    Every index comes exactly once; an item over the budget is a batch of its own.
    """
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def usable_cores() -> int:
    """Those that this process may run on, which on a cluster are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on several threads, working only a few items ahead of the reader."""
    workers = min(usable_cores(), 8)
    ahead: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 2 * workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
