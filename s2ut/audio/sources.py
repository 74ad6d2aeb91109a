"""Source speech as users have it: a recording, or the filterbanks that fairseq stored for one."""

import hashlib
from pathlib import Path

import numpy as np

from s2ut.audio import files as audio
from s2ut.audio import slices
from s2ut.errors import UserError
from s2ut.formats.arrays import read_matrix
from s2ut.formats.files import digest

BINS, FRAMES_A_SECOND = 80, 100

Speech = audio.Samples
"""Samples, or (frames, 80) log-mel filterbanks."""


def is_filterbanks(path: Path) -> bool:
    if (archive := slices.container(path)) == path:
        return path.suffix.lower() == ".npy"
    if not archive.is_file():
        return False
    with slices.open_slice(path) as file:
        return file.read(6) == np.lib.format.MAGIC_PREFIX


def _filterbanks(path: Path) -> Speech:
    frames = read_matrix(path, slices.open_slice)
    if frames.shape[1] != BINS:
        raise UserError(f"{path}: expected filterbanks of {BINS} bins, not {frames.shape[1]}")
    return frames


def read(path: Path) -> Speech:
    return _filterbanks(path) if is_filterbanks(path) else audio.read(path)


def seconds(speech: Speech) -> float:
    return len(speech) / (audio.RATE if speech.ndim == 1 else FRAMES_A_SECOND)


def measure(path: Path) -> tuple[str, float]:
    """A digest that is the same under any name and in any lossless format, and the seconds."""
    if is_filterbanks(path):
        frames = _filterbanks(path)
        return digest(frames.data), seconds(frames)
    hashed, count = hashlib.sha256(), 0
    with audio.opened(path) as file:
        for block in audio.blocks(file):
            hashed.update(block.data)
            count += len(block)
        return f"{hashed.hexdigest()[:16]}-{file.samplerate}", count / file.samplerate
