"""Splitting work into batches, and over threads, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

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


def batch_ends(
    sizes: np.ndarray, budget: int, most: int | None = None, multiple: int = 1
) -> Iterator[int]:
    """Where to cut rows into batches of at most `most` that are within `budget` once padded.

    A row over the budget is a batch of its own. A count of rows that the budget decides is rounded
    down to a `multiple`, if it has one.
    """
    end = 0
    while end < len(sizes):
        longest = np.maximum.accumulate(sizes[end : end + budget // max(sizes[end], 1)][:most])
        count = max(int((longest * np.arange(1, len(longest) + 1) <= budget).sum()), 1)
        if count > multiple and count not in (most, len(sizes) - end):
            count -= count % multiple
        yield (end := end + count)


def by_length(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Every index once, in batches of like length."""
    order = np.argsort(lengths, kind="stable")
    ends = batch_ends(np.asarray(lengths)[order], budget)
    return [order[first:after].tolist() for first, after in pairwise([0, *ends])]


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
