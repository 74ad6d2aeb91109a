"""Kaldi's log-mel filterbanks, as fairseq's speech recipes use them."""

import kaldi_native_fbank as knf
import numpy as np

from s2ut.audio.files import RATE, Samples

BINS = 80
SOFT_RANGE = 12  # in the natural log of power: 52 dB
SOFT_SCALE = 2.5


def filterbank(samples: Samples, normalisation: str = "cmvn") -> Samples:
    """(frames, 80) at 100 frames a second, normalised over the utterance.

    `cmvn` gives each bin mean 0 and variance 1. In a clip of a word or two, those statistics are
    mostly the word's own sound, and removing them removes it. `soft` takes out only half of each
    bin's mean, with a floor that hides how quiet the room was.
    """
    options = knf.FbankOptions()
    options.frame_opts.dither = 0
    options.mel_opts.num_bins = BINS
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(RATE, (samples * 32768).tolist())
    bank.input_finished()
    frames = np.stack([bank.get_frame(i) for i in range(bank.num_frames_ready)])
    if normalisation == "soft":
        frames = np.maximum(frames, frames.max() - SOFT_RANGE)
        return (frames - (frames.mean(axis=0) + frames.mean()) / 2) / SOFT_SCALE
    return (frames - frames.mean(axis=0)) / np.maximum(frames.std(axis=0), 1e-5)
