"""Units come one to a frame of 20 ms. Models see them as runs: a unit and how long it lasts."""

import numpy as np

HOP = 320
"""Samples to a frame."""
WINDOW = 400
"""Samples that a frame hears."""


def collapse(frames: np.ndarray) -> np.ndarray:
    """(runs, 2): each run's unit and duration.

    >>> collapse(np.array([7, 7, 7, 2, 7])).tolist()
    [[7, 3], [2, 1], [7, 1]]
    """
    starts = np.flatnonzero(np.diff(frames, prepend=-1))
    return np.stack([frames[starts], np.diff(starts, append=len(frames))], axis=1).astype(np.int32)


def expand(runs: np.ndarray) -> np.ndarray:
    return np.repeat(runs[:, 0], runs[:, 1])
