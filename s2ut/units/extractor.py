"""Features of recordings, a frame every 20 ms, and their nearest centroids."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from s2ut.audio.files import RATE, Samples
from s2ut.audio.filterbank import log_mel, normalised
from s2ut.audio.pauses import at_least
from s2ut.devices import batch_budget, best_device, for_inference, half_on_gpu, in_batches
from s2ut.errors import UserError
from s2ut.pretrained.frontend import Frontend
from s2ut.pretrained.speech_encoders import describe_encoder, load_encoder, quicken_front
from s2ut.units.runs import HOP, WINDOW, collapse

SETTING = "units.encoder"
CHUNK = 60 * RATE  # longer recordings are encoded in pieces, to bound the memory


class Extractor(Protocol):
    def features(self, clips: Sequence[Samples]) -> list[np.ndarray]:
        """(frames, width) for each clip."""


class UnitExtractor:
    """One layer of a speech encoder."""

    def __init__(self, name: str, layer: int) -> None:
        spec = describe_encoder(name, layer, SETTING)
        if math.prod(spec.config.get("conv_stride", [HOP])) != HOP:
            raise UserError(f"{SETTING}={name} doesn't give a frame every 20 ms, as units need")
        self.device, self.frontend = best_device(), Frontend(spec)
        encoder = load_encoder(name, spec, SETTING)
        quicken_front(encoder.model, self.device)
        self.encoder = for_inference(encoder, self.device)
        self.budget = batch_budget(self.device, 12, 25) * self.frontend.rate

    def features(self, clips: Sequence[Samples]) -> list[np.ndarray]:
        starts = [range(0, max(len(clip) - WINDOW, 0) + 1, CHUNK) for clip in clips]
        pieces = [
            self.frontend(clip[start : start + CHUNK + WINDOW - HOP])
            for clip, own in zip(clips, starts, strict=True)
            for start in own
        ]
        states = iter(in_batches(self._batch, pieces, self.budget))
        return [np.concatenate([next(states) for _ in own]) for own in starts]

    def _batch(self, pieces: list[Samples]) -> list[np.ndarray]:
        inputs = pad_sequence([torch.from_numpy(piece) for piece in pieces], batch_first=True)
        with half_on_gpu(self.device):
            states, frames = self.encoder(inputs.to(self.device), torch.tensor([*map(len, pieces)]))
        return [
            row[:n] for row, n in zip(states.float().cpu().numpy(), frames.tolist(), strict=True)
        ]


class Mfcc:
    """13 cepstral coefficients with their first and second differences: HuBERT's first labels."""

    def features(self, clips: Sequence[Samples]) -> list[np.ndarray]:
        from scipy.fft import dct

        results = []
        for clip in clips:
            frames = normalised(log_mel(at_least(clip, RATE // 20)), "soft")
            orders = [dct(frames, norm="ortho")[:, :13]]
            for _ in range(2):
                orders.append(np.gradient(orders[-1], axis=0))
            results.append(np.concatenate(orders, axis=1)[::2].astype(np.float32))
        return results


def quantise(features: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """The runs of nearest centroids."""
    if features.shape[1] != centroids.shape[1]:
        raise UserError(
            f"units.codebook has centroids of width {centroids.shape[1]}, "
            f"but {SETTING} gives features of width {features.shape[1]}"
        )
    # In torch, because numpy's thread pool would fight the encoder's for the cores.
    x, centres = torch.from_numpy(features), torch.from_numpy(centroids)
    distances = torch.addmm(centres.square().sum(dim=1), x, centres.T, alpha=-2)
    return collapse(distances.argmin(dim=1).numpy())
