"""A direct model in two passes: speech to subwords, then the decoder's states to units.

The plan is that of UnitY (Inaguma et al. 2023), with a second pass that is not autoregressive.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from s2ut.models.config import TwoPassConfig
from s2ut.models.layers import embedding
from s2ut.models.losses import Loss, cross_entropy, ctc, lengths_of, teacher_forcing, with_end
from s2ut.models.network import Batch, Network, Spoken, tap
from s2ut.models.symbols import Symbols
from s2ut.models.text_to_unit import UNIT_STAGES
from s2ut.models.transformer import Decoder, Memory
from s2ut.pretrained.speech_encoders import HubEncoder
from s2ut.text.vocabulary import PAD, SPECIALS


class TwoPass(Network):
    LENGTH_SHARE = 0.25

    def __init__(
        self, config: TwoPassConfig, symbols: Symbols, pretrained: HubEncoder | None = None
    ) -> None:
        super().__init__(config, symbols, pretrained)
        self.config, self.subwords = config, symbols.texts["target"]
        self.decoder = Decoder(config.decoder, len(self.subwords), self.width, len(symbols.targets))
        self.text_to_unit = UNIT_STAGES[config.unit_stage](config, symbols)
        self.tap = tap(config.source_ctc_layer, 2 / 3, config.encoder.layers, "source_ctc_layer")
        self.source = None
        if "source" in symbols.texts:
            count = len(symbols.texts["source"])
            self.source = nn.ModuleDict(
                {
                    "norm": nn.LayerNorm(self.width),
                    "ctc": nn.Linear(self.width, count),
                    "embed": embedding(count, self.width),
                }
            )

    def source_logits(self, states: list[Tensor]) -> Tensor:
        """CTC's, of the source text, from the encoder's states."""
        assert self.source is not None
        return self.source["ctc"](self.source["norm"](states[self.tap]))

    def _read(self, batch: Batch) -> tuple[Memory, dict[str, Loss]]:
        """Encode the rows' speech, or else their source text, or else nothing."""
        if batch["speech"] is not None and batch["frames"] is not None:
            memory, states = self.encode(batch["speech"], batch["frames"])
            if self.source is None:
                return memory, {}
            logits = self.source_logits(states)
            frames, weight = memory.real.sum(dim=1), self.config.source_ctc_weight
            return memory, {"source_ctc": ctc(logits, frames, batch["source"], weight)}
        if self.source is not None and lengths_of(batch["source"]).all():
            x = self.source["embed"](batch["source"]) * self.width**0.5
            return self.encoder(x, batch["source"] != PAD, skip=self.tap)[0], {}
        return Memory.blank(len(batch["target"]), self.width, batch["target"].device), {}

    def losses(self, batch: Batch) -> dict[str, Loss]:
        memory, source_losses = self._read(batch)
        previous, subwords = teacher_forcing(batch["target"])
        output, _ = self.decoder(previous, memory, batch["language"])
        text = cross_entropy(self.decoder.logits(output), subwords, self.config.label_smoothing)
        losses = {"text": text, **source_losses}
        spoken = (lengths_of(batch["units"]) > 0) & (lengths_of(subwords) > 0)
        if spoken.any():
            inputs = output, subwords, batch["language"], batch["units"], batch["durations"]
            losses |= self.text_to_unit.losses(*(tensor[spoken] for tensor in inputs))
        return losses

    def allowed(self, language: int) -> range:
        return range(len(SPECIALS), len(self.subwords))

    def finish(self, memory: Memory, tokens: list[list[int]], language: int) -> list[Spoken]:
        tags = self.language_tags(language, len(tokens))
        rows = [torch.tensor(row, device=tags.device) for row in tokens]
        padded: Tensor = pad_sequence(rows, batch_first=True, padding_value=PAD)
        output, _ = self.decoder(teacher_forcing(padded)[0], memory, tags)
        units = self.text_to_unit.predict(output, with_end(padded), tags, language)
        return [Spoken(u, self.subwords.decode(t)) for u, t in zip(units, tokens, strict=True)]

    def tables(self) -> dict[str, list[str]]:
        tables = {f"text_to_unit.{name}": s for name, s in self.text_to_unit.tables().items()}
        tables["decoder.embed"] = self.subwords.symbols
        tables["decoder.language"] = self.symbols.languages
        if self.source is not None:
            tables["source.ctc"] = tables["source.embed"] = self.symbols.texts["source"].symbols
        return tables
