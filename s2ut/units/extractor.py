"""An encoder's features for a recording, and their nearest centroids."""

import math

import numpy as np
import torch

from s2ut.audio.files import RATE, Samples
from s2ut.devices import best_device, exact_inference, for_inference
from s2ut.errors import UserError
from s2ut.pretrained.frontend import Frontend
from s2ut.pretrained.speech_encoders import describe_encoder, load_encoder
from s2ut.units.runs import HOP, collapse

SETTING = "units.encoder"
WINDOW = 400  # samples that one frame hears
CHUNK = 60 * RATE  # longer recordings are encoded in pieces, to bound the memory


class UnitExtractor:
    def __init__(self, name: str, layer: int) -> None:
        spec = describe_encoder(name, layer, SETTING)
        if math.prod(spec.config.get("conv_stride", [HOP])) != HOP:
            raise UserError(f"{SETTING}={name} doesn't give a frame every 20 ms, as units need")
        self.device, self.frontend = best_device(), Frontend(spec)
        self.encoder = for_inference(load_encoder(name, spec, SETTING), self.device)

    @exact_inference()
    def features(self, samples: Samples) -> np.ndarray:
        """(frames, width). Each clip is encoded alone, so no other clip can change its units."""
        pieces = []
        for start in range(0, max(len(samples) - WINDOW, 0) + 1, CHUNK):
            piece = self.frontend(samples[start : start + CHUNK + WINDOW - HOP])
            inputs = torch.from_numpy(piece)[None].to(self.device)
            states, _ = self.encoder(inputs, torch.tensor([len(piece)], device=self.device))
            pieces.append(states[0].cpu().numpy())
        return np.concatenate(pieces)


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
