"""Running a vocoder over many unit sequences."""

from collections.abc import Sequence

import torch
from torch.nn.utils.rnn import pad_sequence

from s2ut.audio.files import Samples
from s2ut.batching import map_batches
from s2ut.devices import exact_inference, for_inference
from s2ut.models.layers import real_steps
from s2ut.models.vocoder import Vocoder

BATCH_UNITS = {"cpu": 400, "cuda": 8000}  # on a CPU, larger batches fall out of the cache


class Speaker:
    def __init__(self, vocoder: Vocoder, device: torch.device) -> None:
        self.vocoder, self.device = for_inference(vocoder, device), device

    def speak(self, sequences: Sequence[Sequence[int]]) -> list[Samples]:
        """A waveform for each non-empty sequence of collapsed units."""
        return map_batches(self._batch, sequences, BATCH_UNITS.get(self.device.type, 400))

    @exact_inference()
    def _batch(self, sequences: list[Sequence[int]]) -> list[Samples]:
        rows = [torch.tensor(sequence, dtype=torch.long) for sequence in sequences]
        units = pad_sequence(rows, batch_first=True).to(self.device)
        real = real_steps(units.new_tensor([len(row) for row in rows]), units.shape[1])
        return [wave.cpu().numpy() for wave in self.vocoder.speak(units, real)]
