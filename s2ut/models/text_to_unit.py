"""The second pass: from the text decoder's states to every unit at once.

Each subword's state is spread over its letters, as in UnitY2 (arXiv:2312.05187), so that a rare
word can be pronounced from its spelling. The letters are then stretched to the units' rate.
"""

from abc import ABC, abstractmethod
from itertools import groupby

from torch import Tensor, nn

from s2ut.models.alignment import Aligner
from s2ut.models.config import TwoPassConfig
from s2ut.models.layers import MeanDurationPredictor, embedding, places, stretch
from s2ut.models.losses import Loss, cross_entropy, ctc
from s2ut.models.spelling import Spelling
from s2ut.models.symbols import Symbols
from s2ut.models.transformer import Encoder, Memory
from s2ut.text.vocabulary import BLANK, PAD

FRAME_PADDING = 16


class TextToUnit(nn.Module, ABC):
    PLACES = 32

    def __init__(self, config: TwoPassConfig, symbols: Symbols) -> None:
        super().__init__()
        self.config, self.symbols = config, symbols
        self.spelling = Spelling(symbols.texts["target"])
        width, unit_width = config.letter_encoder.width, config.unit_decoder.width
        languages = len(symbols.targets)
        self.state = nn.Linear(config.decoder.width, width)
        self.embed = embedding(len(self.spelling.letters), width)
        self.language = nn.Embedding(languages, width) if languages > 1 else None
        self.letter_encoder = Encoder(config.letter_encoder)
        self.bridge = nn.Linear(width, unit_width)
        self.since_start = nn.Embedding(self.PLACES, unit_width)
        self.until_end = nn.Embedding(self.PLACES, unit_width)
        for table in (self.since_start, self.until_end):
            nn.init.normal_(table.weight, std=0.3)
        self.unit_decoder = Encoder(config.unit_decoder)
        self.out = nn.Linear(unit_width, len(symbols.units))

    def _encode(self, states: Tensor, subwords: Tensor, tags: Tensor) -> tuple[Memory, Tensor]:
        """The encoded letters and their indices. EOS is a letter too: it holds the last pause."""
        letters, steps = self.spelling(subwords)
        x = self.state(states).take_along_dim(steps[..., None], dim=1)
        x = x + self.embed(letters) * self.embed.embedding_dim**0.5
        if self.language is not None:
            x = x + self.language(tags)[:, None]
        return self.letter_encoder(x, letters != PAD)[0], letters

    def _decode(self, letters: Memory, durations: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the units at each frame, and which frames are real."""
        x, real, steps = stretch(self.bridge(letters.states), durations, FRAME_PADDING)
        since = places(durations, steps)
        until = durations.gather(1, steps) - 1 - since
        x = x + self.since_start(since.clamp(0, self.PLACES - 1))
        x = x + self.until_end(until.clamp(0, self.PLACES - 1))
        return self.out(self.unit_decoder(x, real)[0].states), real

    @abstractmethod
    def _durations(self, letters: Memory) -> Tensor:
        """How many frames each letter gets when there is no target to align with."""

    @abstractmethod
    def losses(
        self, states: Tensor, subwords: Tensor, tags: Tensor, units: Tensor, durations: Tensor
    ) -> dict[str, Loss]: ...

    def _choices(self, language: int) -> list[int]:
        return list(self.symbols.unit_range(language))

    def predict(
        self, states: Tensor, subwords: Tensor, tags: Tensor, language: int
    ) -> list[list[int]]:
        letters, _ = self._encode(states, subwords, tags)
        logits, real = self._decode(letters, self._durations(letters))
        choices, first = self._choices(language), self.symbols.unit_range(language).start
        best = logits[..., choices].argmax(dim=-1).tolist()
        return [
            [choices[i] - first for i, _ in groupby(row[:count]) if choices[i] != BLANK]
            for row, count in zip(best, real.sum(dim=1).tolist(), strict=True)
        ]

    def tables(self) -> dict[str, list[str]]:
        units, languages = self.symbols.units, self.symbols.languages
        return {"embed": self.spelling.letters, "language": languages, "out": units}


class ByDurations(TextToUnit):
    """Predicts how long each letter lasts, then a unit for every frame."""

    def __init__(self, config: TwoPassConfig, symbols: Symbols) -> None:
        super().__init__(config, symbols)
        width = config.letter_encoder.width
        self.aligner = Aligner(len(self.spelling.letters), len(symbols.units), width)
        self.durations = MeanDurationPredictor(width, width, config.letter_encoder.dropout)

    def _durations(self, letters: Memory) -> Tensor:
        return self.durations.predict(letters.states, letters.real)

    def losses(
        self, states: Tensor, subwords: Tensor, tags: Tensor, units: Tensor, durations: Tensor
    ) -> dict[str, Loss]:
        letters, indices = self._encode(states, subwords, tags)
        repeated, real, _ = stretch(units, durations, FRAME_PADDING)
        frames, weight = repeated.masked_fill(~real, PAD), self.config.unit_weight
        alignment, lengths = self.aligner(indices, frames)
        logits, _ = self._decode(letters, lengths)
        timing = self.durations.loss(letters.states, letters.real, lengths)
        return {
            "units": cross_entropy(logits, frames, 0.0, weight),
            "alignment": Loss(alignment, real.sum(), weight),
            "durations": Loss(timing, letters.real.sum(), weight),
        }

    def tables(self) -> dict[str, list[str]]:
        return super().tables() | {
            "aligner.embed": self.spelling.letters,
            "aligner.emit": self.symbols.units,
        }


class ByCTC(TextToUnit):
    """Gives every letter the same number of places, and leaves the alignment to CTC."""

    def _durations(self, letters: Memory) -> Tensor:
        return letters.real * self.config.ctc_slots

    def _choices(self, language: int) -> list[int]:
        return [BLANK, *super()._choices(language)]

    def losses(
        self, states: Tensor, subwords: Tensor, tags: Tensor, units: Tensor, durations: Tensor
    ) -> dict[str, Loss]:
        letters, _ = self._encode(states, subwords, tags)
        logits, real = self._decode(letters, self._durations(letters))
        return {"units": ctc(logits, real.sum(dim=1), units, self.config.unit_weight)}


UNIT_STAGES: dict[str, type[TextToUnit]] = {"durations": ByDurations, "ctc": ByCTC}
