"""Several processes that run one command together, on one machine or on many.

They share a file system. All go through the same steps, and meet at each call of this module.
Until `join` is called, a process is a team of one, whatever its environment says.
"""

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from s2ut.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

PATIENCE = timedelta(days=30)  # the leader may be waiting for another run's training


@dataclass
class _Place:
    rank: int = 0
    size: int = 1
    group: Any = None
    """Carries the meetings. Nothing else may hold on to it: see `_leave`."""


_place = _Place()


def join(meeting: str = "env://") -> None:
    """Join the processes that torchrun's environment variables describe, if there are several."""
    count = int(os.environ.get("WORLD_SIZE", 1))
    if count == 1 or _place.size > 1:
        return
    import torch

    backend, own = "gloo", int(os.environ["RANK"])
    if gpus := torch.cuda.device_count():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % gpus)
        backend = "cpu:gloo,cuda:nccl"
    torch.distributed.init_process_group(backend, meeting, PATIENCE, count, own)
    _place.rank, _place.size = own, count
    _place.group = torch.distributed.new_group(timeout=PATIENCE, backend="gloo")
    atexit.register(_leave)


def _leave() -> None:
    """Wait for gloo's threads: one that frees a message while Python exits aborts the process.

    They end with the last reference to their group, and libraries keep theirs to the default one.
    """
    from torch import distributed

    distributed.destroy_process_group()
    _place.group = None


def rank() -> int:
    return _place.rank


def size() -> int:
    return _place.size


def leads() -> bool:
    return _place.rank == 0


def gather(value: T) -> list[T]:
    """Every process's value, by rank."""
    if size() == 1:
        return [value]
    from torch import distributed

    values: list[Any] = [None] * size()
    distributed.all_gather_object(values, value, _place.group)
    return values


def each(work: Callable[[], R]) -> list[R]:
    """What `work` gives in every process, each on its own. A user's error in one stops them all."""
    count, _place.size = _place.size, 1
    outcome: Any
    try:
        outcome = work()
    except (UserError, OSError) as error:
        outcome = error
    finally:
        _place.size = count
    outcomes = gather(outcome)
    for outcome in outcomes:
        if isinstance(outcome, UserError | OSError):
            raise outcome
    return outcomes


def alone(work: Callable[[], R]) -> R:
    """The leader works, and the others wait for its result."""
    results: list[Any] = each(lambda: work() if leads() else None)
    return results[0]


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's shard."""
    return items[rank() :: size()] if size() > 1 else items


def spread(work: Callable[[Sequence[T]], Iterable[R]], items: Sequence[T]) -> list[R]:
    """A result for each item, in order. Each process gives `work` its own shard."""
    shard = share(items)
    shards = each(lambda: list(work(shard)))
    return [shards[index % size()][index // size()] for index in range(len(items))]
