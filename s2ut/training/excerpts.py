"""Excerpts of speech with their units, as a fairseq dataset."""

from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch
from fairseq.data import FairseqDataset
from torch import Tensor

from s2ut.formats.arrays import ArrayStore
from s2ut.formats.files import read_json
from s2ut.kernels import padded
from s2ut.training.base import Task
from s2ut.training.config import HubertConfig, VocoderConfig
from s2ut.training.examples import SpeechData
from s2ut.units.runs import HOP, expand

EPOCH_BATCHES = 1000
DEV_EXCERPTS = 128


class Excerpts(TypedDict):
    frames: Tensor
    """(batch, frames): a unit for each."""
    wave: Tensor
    """(batch, frames * HOP)"""
    units: Tensor
    """(batch, runs): the runs that the excerpt touches."""
    durations: Tensor
    """Their whole lengths, and 0 at padding."""
    voice: Tensor
    """(batch): the index of the speaker."""


class ExcerptDataset(FairseqDataset):
    """An item is a random excerpt, fixed by the seed, the epoch and its index."""

    def __init__(
        self, data: SpeechData, config: VocoderConfig | HubertConfig, seed: int, train: bool
    ) -> None:
        self.waves, self.units = ArrayStore(Path(data.waves)), ArrayStore(Path(data.units))
        self.keys, self.voices = sorted(self.waves.entries), data.voices
        self.ends = np.cumsum([self.waves.length(key) for key in self.keys])
        self.frames, self.seed, self.train, self.epoch = config.segment_frames, seed, train, 0
        self.count = EPOCH_BATCHES * config.batch_size if train else DEV_EXCERPTS

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch if self.train else 0

    def __len__(self) -> int:
        return self.count

    def num_tokens(self, index: int) -> int:
        return self.frames

    size = num_tokens

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        rng = np.random.default_rng([self.seed, self.epoch, index])
        key = self.keys[self.ends.searchsorted(rng.integers(self.ends[-1]), side="right")]
        runs, wave = self.units[key], self.waves[key]
        frames = expand(runs)[: len(wave) // HOP]
        # Excerpts that would overhang a clip's edge are moved inside it. Drawing only among those
        # that fit would hardly ever show a clip's first and last frames.
        start = rng.integers(-self.frames // 2, len(frames) - self.frames // 2)
        start = np.clip(start, 0, max(len(frames) - self.frames, 0))
        picks = (start + np.arange(self.frames)) % len(frames)  # a short clip is repeated
        samples = wave[: len(frames) * HOP].reshape(-1, HOP)[picks].ravel() / np.float32(32768)
        first, last = runs[:, 1].cumsum().searchsorted([picks.min(), picks.max()], side="right")
        return frames[picks], samples, runs[first : last + 1], self.voices.get(key, 0)

    def collater(self, items: list[tuple[Any, ...]]) -> Excerpts | dict[str, Any]:
        if not items:
            return {}
        frames, waves, runs, voices = zip(*items, strict=True)
        return Excerpts(
            frames=torch.from_numpy(np.stack(frames)).long(),
            wave=torch.from_numpy(np.stack(waves)),
            units=padded([r[:, 0] for r in runs], 0),
            durations=padded([r[:, 1] for r in runs], 0),
            voice=torch.tensor(voices),
        )


class ExcerptTask(Task):
    def load_dataset(self, split: str, **_: Any) -> None:
        data = SpeechData(**read_json(self.folder / f"{split}.json"))
        self.datasets[split] = ExcerptDataset(data, self.settings, self.cfg.seed, split == "train")
