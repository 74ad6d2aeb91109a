"""Kaldi's log-mel filterbanks, as fairseq's speech recipes use them."""

from collections.abc import Sequence
from functools import cache

import kaldi_native_fbank as knf
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from s2ut.audio.files import RATE, Samples
from s2ut.audio.sources import BINS, FRAMES_A_SECOND

STEP, FFT, PRE_EMPHASIS = RATE // FRAMES_A_SECOND, 512, 0.97
BLOCK = 256  # frames that fit a processor's cache
SOFT_RANGE = 12  # in the natural log of power: 52 dB
SOFT_SCALE = 2.5


@cache
def _kaldi() -> tuple[Samples, Samples]:
    """Kaldi's own window and mel filters."""
    options = knf.FbankOptions()
    options.mel_opts.num_bins = BINS
    window = np.array(knf.FeatureWindowFunction(options.frame_opts).window, np.float32)
    return window, knf.MelBanks(options.mel_opts, options.frame_opts).get_matrix().T.copy()


def log_mel(samples: Samples) -> Samples:
    """Kaldi's steps with no dither, over many frames at once. Its own code takes one at a time."""
    (window, filters), blocks = _kaldi(), []
    frames = sliding_window_view(samples * np.float32(32768), len(window))[::STEP]
    for first in range(0, len(frames), BLOCK):
        x = frames[first : first + BLOCK]
        x = x - x.mean(axis=1, keepdims=True)
        x -= PRE_EMPHASIS * np.concatenate([x[:, :1], x[:, :-1]], axis=1)
        spectrum = torch.fft.rfft(torch.from_numpy(x * window), FFT)
        power = spectrum.real.square() + spectrum.imag.square()
        blocks.append((power @ torch.from_numpy(filters)).numpy())
    return np.log(np.maximum(np.concatenate(blocks), np.finfo(np.float32).eps))


def normalised(frames: Samples, normalisation: str, statistics: Sequence[float] = ()) -> Samples:
    """(frames, 80) log-mel filterbanks, normalised over the utterance or by fixed `statistics`.

    `cmvn` gives each bin mean 0 and variance 1. In a clip of a word or two, those statistics are
    mostly the word's own sound, and removing them removes it. `soft` takes out only half of each
    bin's mean, with a floor that hides how quiet the room was.
    """
    if normalisation == "global":
        means, deviations = np.array(statistics, np.float32).reshape(2, BINS)
        return (frames - means) / deviations
    if normalisation == "soft":
        frames = np.maximum(frames, frames.max() - SOFT_RANGE)
        return (frames - (frames.mean(axis=0) + frames.mean()) / 2) / SOFT_SCALE
    return (frames - frames.mean(axis=0)) / np.maximum(frames.std(axis=0), 1e-5)
