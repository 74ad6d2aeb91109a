"""The translator's rows as a fairseq dataset."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.data import FairseqDataset
from torch.nn.utils.rnn import pad_sequence

from s2ut.batching import batch_ends
from s2ut.formats.arrays import ArrayStore
from s2ut.kernels import padded, round_up
from s2ut.models.network import Batch
from s2ut.models.symbols import Symbols
from s2ut.text.vocabulary import PAD
from s2ut.training.config import TrainConfig
from s2ut.training.examples import Example, TranslatorData

SPOKEN, WRITTEN = 7, 2
"""What a letter costs, in frames, in a row with no source speech: with units, and without."""


def balanced(groups: Sequence[np.ndarray], temperature: float) -> np.ndarray:
    """Every group's rows at least once, the smaller groups' more often. Uses numpy's seed."""
    largest = max(map(len, groups))
    counts = [round(largest * (len(rows) / largest) ** (1 / temperature)) for rows in groups]
    shuffled = (np.random.permutation(rows) for rows in groups)
    return np.concatenate([np.resize(rows, n) for rows, n in zip(shuffled, counts, strict=True)])


class TranslatorDataset(FairseqDataset):
    """Item `speed * rows + row` is that row at that speed. An epoch draws one speed for each."""

    def __init__(
        self,
        data: TranslatorData,
        symbols: Symbols,
        rate: int,
        config: TrainConfig,
        train: bool,
        text_passes: int = 0,
    ) -> None:
        """`rate`: the feature stores' steps to a second.

        `text_passes`: how often a transcribed row comes again as text alone.
        """
        self.symbols, self.config, self.train = symbols, config, train
        copied = np.array(
            [text_passes * bool(e.speech and e.source and e.target) for e in data.examples]
        )
        copies = (replace(e, speech="", units="") for e in compress(data.examples, copied))
        self.examples = [*data.examples, *copies]
        self.copy_counts, self.copy_rows = copied, len(copied) + (copied > 0).cumsum() - 1
        # A network that reads only text has no features, and one speed.
        self.features: list[Any] = [ArrayStore(Path(folder)) for folder in data.features] or [None]
        self.units = [ArrayStore(Path(folder)) for folder in data.units]

        def size(example: Example, store: ArrayStore) -> int:
            if example.speech:
                return store.length(example.speech) * 100 // rate
            letters = max(len(example.source), len(example.target))
            return letters * (SPOKEN if example.units else WRITTEN)

        sizes = [size(example, store) for store in self.features for example in self.examples]
        # A row longer than a batch becomes a batch of its own, where fairseq would refuse it.
        self.sizes = np.clip(sizes, 1, config.max_tokens)
        # The encoder reads speech, source text or nothing, and a batch is of one kind.
        self.kinds = np.array([0 if e.speech else 1 if e.source else 2 for e in self.examples])
        pairs = defaultdict(list)
        for row, example in enumerate(data.examples):
            pairs[example.pair].append(row)
        self.pairs = [np.array(rows) for rows in pairs.values()]

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> tuple[Example, ArrayStore]:
        speed, row = divmod(index, len(self.examples))
        return self.examples[row], self.features[speed]

    def num_tokens(self, index: int) -> int:
        return int(self.sizes[index])

    size = num_tokens

    def ordered_indices(self) -> np.ndarray:
        if not self.train:
            return np.argsort(self.sizes, kind="stable")
        rows = balanced(self.pairs, self.config.temperature)
        rows = np.concatenate([rows, self.copy_rows[rows].repeat(self.copy_counts[rows])])
        indices = rows + len(self.examples) * np.random.randint(len(self.features), size=len(rows))
        # A little noise in the lengths gives each row new neighbours at each epoch.
        return indices[np.argsort(self.sizes[indices] * np.random.uniform(1, 1.05, len(rows)))]

    def batch_by_size(self, indices: np.ndarray, **_: Any) -> list[np.ndarray]:
        kinds, batches = self.kinds[indices % len(self.examples)], []
        # A CPU compiles, and has to keep, kernels for each count of rows.
        limits = (
            self.config.max_tokens,
            self.config.batch_size,
            1 if torch.cuda.is_available() else 8,
        )
        for rows in (indices[kinds == kind] for kind in np.unique(kinds)):
            cuts = batch_ends(self.sizes[rows], *limits)
            batches += np.split(rows, list(cuts)[:-1])
        return batches

    def _text(self, side: str, texts: list[str]) -> torch.Tensor:
        vocabulary = self.symbols.texts.get(side)
        return padded([vocabulary.encode(text) if vocabulary else [] for text in texts], PAD)

    def collater(self, items: list[tuple[Example, ArrayStore]]) -> Batch | dict[str, Any]:
        if not items:
            return {}
        examples = [example for example, _ in items]
        speech = frames = None
        if examples[0].speech:
            clips = [torch.from_numpy(store[e.speech].astype(np.float32)) for e, store in items]
            speech = pad_sequence(clips, batch_first=True)
            speech = F.pad(speech, (0, 0, 0, round_up(speech.shape[1], 16) - speech.shape[1]))
            frames = torch.tensor([len(clip) for clip in clips])
        runs = [self.units[e.language][e.units] if e.units else np.zeros((0, 2)) for e in examples]
        firsts = [self.symbols.unit_range(e.language).start for e in examples]
        return Batch(
            speech=speech,
            frames=frames,
            language=torch.tensor([e.language for e in examples]),
            source=self._text("source", [e.source for e in examples]),
            target=self._text("target", [e.target for e in examples]),
            units=padded([r[:, 0] + first for r, first in zip(runs, firsts, strict=True)], PAD),
            durations=padded([r[:, 1] for r in runs], 0),
        )
