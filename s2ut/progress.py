"""What a user sees while waiting: messages, and progress with the time left."""

import math
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Self, TypeVar

from rich import progress as bars
from rich.console import Console

from s2ut import team

T = TypeVar("T")
LOG_SECONDS = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    if team.leads():
        console.print(message)


class Progress:
    """A bar on a terminal; in a log file, a line every half minute."""

    def __init__(self, title: str, total: int, done: int = 0, seconds: float = math.inf) -> None:
        """`seconds`: when the work will stop, whether or not it is done."""
        self.seconds = seconds
        self.title, self.total, self.first = title, total, done
        self.started = self.logged = time.monotonic()
        self.bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not (console.is_terminal and team.leads()),
        )
        self.task = self.bar.add_task(title, total=total, completed=done, note="")

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def update(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        left = (now - self.started) / max(done - self.first, 1) * (self.total - done)
        left = min(left, max(self.started + self.seconds - now, 0))
        note = f"{timedelta(seconds=round(left))} left  {note}".strip()
        self.bar.update(self.task, completed=done, note=note)
        if self.bar.disable and now - self.logged > LOG_SECONDS:
            self.logged = now
            say(f"  {self.title}: {done}/{self.total}, {note}")


def track(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    with Progress(title, total) as progress:
        for done, item in enumerate(items, 1):
            yield item
            progress.update(done)
