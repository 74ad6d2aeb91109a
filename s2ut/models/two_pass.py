"""A direct model in two passes: speech to subwords, then the decoder's states to units.

The plan is that of UnitY (Inaguma et al. 2023), with a second pass that is not autoregressive.
"""

import math

import torch
from torch import Tensor, nn

from s2ut.errors import UserError
from s2ut.kernels import padded
from s2ut.models.config import TwoPassConfig
from s2ut.models.losses import Loss, cross_entropy, lengths_of, teacher_forcing, with_end
from s2ut.models.network import Batch, Network, Spoken, tap
from s2ut.models.source_text import SourceText
from s2ut.models.subsamplers import Merge
from s2ut.models.symbols import Symbols
from s2ut.models.text_to_unit import UNIT_STAGES
from s2ut.models.transformer import Decoder, Memory
from s2ut.pretrained.speech_encoders import HubEncoder
from s2ut.text.vocabulary import PAD, SPECIALS


class TwoPass(Network):
    LENGTH_SHARE = 0.25
    WITHIN_ENCODER = ("norms", "merge", "source")

    def __init__(
        self, config: TwoPassConfig, symbols: Symbols, pretrained: HubEncoder | None = None
    ) -> None:
        super().__init__(config, symbols, pretrained)
        self.config, self.subwords = config, symbols.texts["target"]
        self.decoder = Decoder(config.decoder, len(self.subwords), self.width, len(symbols.targets))
        self.text_to_unit = UNIT_STAGES[config.unit_stage](config, symbols)
        layers = config.encoder.layers
        self.low = tap(config.source_letter_layer, 0.4, layers, "source_letter_layer")
        self.high = tap(config.source_subword_layer, 0.8, layers, "source_subword_layer")
        if self.low > self.high:
            raise UserError(
                f"model.source_letter_layer, {self.low}, is above source_subword_layer, {self.high}"
            )
        self.norms = nn.ModuleList(nn.LayerNorm(self.width) for _ in range(2))
        self.merge = Merge(self.width)
        self.source = None
        if "source" in symbols.texts:
            self.source = SourceText(symbols.texts["source"], self.width)

    def encode(self, speech: Tensor, frames: Tensor) -> tuple[Memory, list[Memory]]:
        """With source text, also the states that hold its letters, and its subwords' logits."""
        x, real = self.subsample(speech, frames)
        taps = [Memory(self.norms[0](self.encoder.climb(x, real, 0, self.low)[-1]), real)]
        x, real = self.merge.halved(taps[0].states, real)
        x = self.norms[1](self.encoder.climb(x, real, self.low, self.high)[-1])
        if self.source is not None:
            taps.append(Memory(self.source.logits(x), real))
            x = x + self.source.guessed(taps[1].states)
        return self.encoder(x, real, skip=self.high)[0], taps

    def _read(self, batch: Batch) -> tuple[Memory, dict[str, Loss]]:
        """Encode the rows' speech, or else their source text, or else nothing."""
        source = batch["source"]
        if batch["speech"] is not None and batch["frames"] is not None:
            memory, taps = self.encode(batch["speech"], batch["frames"])
            weight = self.config.source_ctc_weight
            return memory, self.source.losses(taps, source, weight) if self.source else {}
        if self.source is not None and lengths_of(source).all():
            return self.encoder(self.source.written(source), source != PAD, self.high)[0], {}
        return Memory.blank(len(source), self.width, source.device), {}

    def losses(self, batch: Batch) -> dict[str, Loss]:
        memory, source_losses = self._read(batch)
        previous, subwords = teacher_forcing(batch["target"])
        output, _ = self.decoder(previous, memory, batch["language"])
        text = cross_entropy(self.decoder.logits(output), subwords, self.config.label_smoothing)
        losses = {"text": text, **source_losses}
        spoken = (lengths_of(batch["units"]) > 0) & (lengths_of(subwords) > 0)
        rows = spoken.nonzero()[:, 0]
        if self.training and len(rows) > (most := math.ceil(self.config.unit_share * len(spoken))):
            rows = rows[torch.randperm(len(rows))[:most]]
        if len(rows):
            inputs = output, subwords, batch["language"], batch["units"], batch["durations"]
            losses |= self.text_to_unit.losses(*(tensor[rows] for tensor in inputs))
        return losses

    def allowed(self, language: int) -> range:
        return range(len(SPECIALS), len(self.subwords))

    def finish(self, memory: Memory, tokens: list[list[int]], language: int) -> list[Spoken]:
        tags = self.language_tags(language, len(tokens))
        rows = padded(tokens, PAD, 1).to(tags.device)
        output, _ = self.decoder(teacher_forcing(rows)[0], memory, tags)
        units = self.text_to_unit.predict(output, with_end(rows), tags, language)
        return [Spoken(u, self.subwords.decode(t)) for u, t in zip(units, tokens, strict=True)]

    def tables(self) -> dict[str, list[str]]:
        tables = {f"text_to_unit.{name}": s for name, s in self.text_to_unit.tables().items()}
        tables["decoder.embed"] = self.subwords.symbols
        tables["decoder.language"] = self.symbols.languages
        if self.source is not None:
            tables["source.embed"] = self.symbols.texts["source"].symbols
            tables["source.letters"] = self.source.spelling.letters
        return tables
