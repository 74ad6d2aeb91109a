"""Sharing a recording's frames among the symbols of what it says."""

import numpy as np


def best_durations(scores: np.ndarray, frames: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Frames per letter on the best path through (batch, frames, letters) log-probabilities.

    A path visits every letter in order, so a row needs at least as many frames as letters.
    """
    batch, steps, width = scores.shape
    best = np.full((batch, width + 1), -np.inf, dtype=np.float32)  # column 0: before any letter
    best[:, 1] = scores[:, 0, 0]
    moved = np.zeros((steps, batch, width), dtype=bool)
    for step in range(1, steps):
        np.greater(best[:, :-1], best[:, 1:], out=moved[step])
        best[:, 1:] = np.maximum(best[:, :-1], best[:, 1:]) + scores[:, step]
    durations = np.zeros((batch, width), dtype=np.int64)
    rows, letter = np.arange(batch), letters - 1
    for step in reversed(range(steps)):
        inside = step < frames
        durations[rows, letter] += inside
        letter = letter - (moved[step, rows, letter] & inside)
    return durations
