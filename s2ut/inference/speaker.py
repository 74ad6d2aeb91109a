"""Running a vocoder over many unit sequences."""

from collections.abc import Sequence

import numpy as np
import torch

from s2ut.audio.files import Samples
from s2ut.devices import batch_budget, bf16_on_cpu, for_inference, in_batches
from s2ut.kernels import padded
from s2ut.models.layers import real_steps
from s2ut.models.vocoder import HiFiGAN, Vocoder


class Speaker:
    def __init__(self, vocoder: Vocoder, device: torch.device) -> None:
        self.budget = batch_budget(device, vocoder.generator.CPU_BATCH, 400)
        if isinstance(vocoder.generator, HiFiGAN):
            vocoder.generator = bf16_on_cpu(vocoder.generator, device)
        self.vocoder, self.device = for_inference(vocoder, device), device

    def speak(self, sequences: Sequence[Sequence[int]], voice: int = 0) -> list[Samples]:
        """A waveform for each sequence of collapsed units."""
        spoken = [sequence for sequence in sequences if sequence]
        waves = iter(in_batches(lambda batch: self._batch(batch, voice), spoken, self.budget))
        return [next(waves) if sequence else np.zeros(0, np.float32) for sequence in sequences]

    def _batch(self, sequences: list[Sequence[int]], voice: int) -> list[Samples]:
        units = padded(sequences, 0, 1).to(self.device)
        real = real_steps(units.new_tensor(list(map(len, sequences))), units.shape[1])
        return [wave.cpu().numpy() for wave in self.vocoder.speak(units, real, voice)]
