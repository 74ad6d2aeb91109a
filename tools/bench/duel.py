"""Timing two sides on the same jobs. Each has a process of its own, so that its memory shows.

They take turns job by job, so that a machine whose speed drifts treats them alike.
"""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch

Worker = Callable[[Any], Any]
Builder = Callable[[], Worker]
"""Loads a side, untimed, and gives what does one job."""

_worker: Worker


@dataclass(frozen=True)
class Job:
    name: str
    case: str
    """Jobs of one case are summed before the ratio is taken."""
    work: Any


def _build(builder: Builder) -> None:
    global _worker
    _worker = builder()


def _timed(work: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = _worker(work)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def _peak_megabytes() -> int:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() >> 20
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too
    return int(status.partition("VmHWM:")[2].split()[0]) >> 10


def duel(
    ours: Builder, stock: Builder, warm_up: Any, jobs: list[Job]
) -> tuple[dict[str, Any], list[tuple[Any, Any]]]:
    """The figures, and both sides' results for each job. No job is run twice."""
    spawn = get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as first, ProcessPoolExecutor(1, spawn) as second:
        sides = {"ours": first, "stock": second}
        for built in [first.submit(_build, ours), second.submit(_build, stock)]:
            built.result()
        rounds = [
            {name: side.submit(_timed, work).result() for name, side in sides.items()}
            for work in [warm_up, *(job.work for job in jobs)]
        ][1:]
        peaks = {name: side.submit(_peak_megabytes).result() for name, side in sides.items()}
    cases: dict[str, dict[str, float]] = {}
    for job, turns in zip(jobs, rounds, strict=True):
        totals = cases.setdefault(job.case, dict.fromkeys(sides, 0.0))
        for name in sides:
            totals[name] += turns[name][0]
    ratios = {case: totals["stock"] / totals["ours"] for case, totals in cases.items()}
    figures = {
        "ratio": round(geometric_mean(ratios.values()), 2),
        "by_case": {case: round(ratio, 2) for case, ratio in ratios.items()},
        "seconds": {
            job.name: {name: round(turns[name][0], 3) for name in sides}
            for job, turns in zip(jobs, rounds, strict=True)
        },
        "peak_megabytes": peaks,
    }
    return figures, [(turns["ours"][1], turns["stock"][1]) for turns in rounds]
