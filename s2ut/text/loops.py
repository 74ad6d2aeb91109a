"""Telling when a decoder has gone round in circles."""

from collections.abc import Sequence
from itertools import groupby
from operator import eq

TIMES = 4
SHORTEST_WORDS, SHORTEST_UNITS = 8, 40
LONGEST_PERIOD = 200


def loops(items: Sequence[object], shortest: int = SHORTEST_WORDS) -> bool:
    """Whether something comes four times in a row, and so fills `shortest` items or more.

    >>> loops("and so on and on and on and on and on".split()), loops("no no no no".split())
    (True, False)
    """
    for period in range(1, min(len(items) // TIMES, LONGEST_PERIOD) + 1):
        for same, run in groupby(map(eq, items, items[period:])):
            if same and period + sum(run) >= max(TIMES * period, shortest):
                return True
    return False
