"""Kaldi's log-mel filterbanks, as fairseq's speech recipes use them."""

import kaldi_native_fbank as knf
import numpy as np

from s2ut.audio.files import RATE, Samples

BINS = 80


def filterbank(samples: Samples) -> Samples:
    """(frames, 80) at 100 frames a second, each bin normalised over the utterance."""
    options = knf.FbankOptions()
    options.frame_opts.dither = 0
    options.mel_opts.num_bins = BINS
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(RATE, (samples * 32768).tolist())
    bank.input_finished()
    frames = np.stack([bank.get_frame(i) for i in range(bank.num_frames_ready)])
    return (frames - frames.mean(axis=0)) / np.maximum(frames.std(axis=0), 1e-5)
