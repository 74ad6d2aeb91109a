"""The two-pass model taken apart: networks for one step each, at that model's sizes.

Each writes the `target` vocabulary, and its modules have the two-pass model's names, so that
`train.init_from` carries weights between them. Only the two-pass encoder halves its frame rate, so
its layers above that point start from a rough guess.
"""

from dataclasses import replace

import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.models.config import TwoPassConfig
from s2ut.models.layers import embedding
from s2ut.models.losses import Loss, cross_entropy, ctc, teacher_forcing, with_end
from s2ut.models.network import Batch, Listener, Trainable
from s2ut.models.symbols import Symbols
from s2ut.models.text_to_unit import UNIT_STAGES
from s2ut.models.transformer import Decoder, Encoder, Memory
from s2ut.pretrained.speech_encoders import HubEncoder
from s2ut.text.vocabulary import PAD


class RecogniserNetwork(Listener):
    """Speech to text, by CTC."""

    def __init__(
        self, config: TwoPassConfig, symbols: Symbols, pretrained: HubEncoder | None
    ) -> None:
        super().__init__(config, symbols, pretrained)
        self.ctc = nn.Linear(self.width, len(symbols.texts["target"]))

    def forward(self, speech: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Logits at 25 frames a second, and each row's count of them."""
        memory, _ = self.encode(speech, frames)
        return self.ctc(memory.states), memory.real.sum(dim=1)

    def losses(self, batch: Batch) -> dict[str, Loss]:
        logits, frames = self(batch["speech"], batch["frames"])
        return {"ctc": ctc(logits, frames, batch["target"], 1.0)}

    def tables(self) -> dict[str, list[str]]:
        return {"ctc": self.symbols.texts["target"].symbols}


class LanguageModelNetwork(Trainable):
    """The text decoder with nothing to attend to."""

    def __init__(self, config: TwoPassConfig, symbols: Symbols, pretrained: None) -> None:
        super().__init__(config, symbols, pretrained)
        self.smoothing, subwords = 0.0, len(symbols.texts["target"])
        self.decoder = Decoder(config.decoder, subwords, self.width, len(symbols.targets))

    def read(self, source: Tensor) -> Memory:
        return Memory.blank(len(source), self.width, source.device)

    def forward(self, source: Tensor, target: Tensor, language: Tensor) -> tuple[Tensor, Tensor]:
        """The logits at each step of `target`, and the symbols that they should pick."""
        previous, subwords = teacher_forcing(target)
        return self.decoder.logits(self.decoder(previous, self.read(source), language)[0]), subwords

    def losses(self, batch: Batch) -> dict[str, Loss]:
        logits, subwords = self(batch["source"], batch["target"], batch["language"])
        return {"text": cross_entropy(logits, subwords, self.smoothing)}

    def tables(self) -> dict[str, list[str]]:
        subwords = self.symbols.texts["target"].symbols
        return {"decoder.embed": subwords, "decoder.language": self.symbols.languages}


class TextTranslatorNetwork(LanguageModelNetwork):
    """The text decoder over an encoder of source subwords."""

    def __init__(self, config: TwoPassConfig, symbols: Symbols, pretrained: None) -> None:
        super().__init__(config, symbols, pretrained)
        self.smoothing = config.label_smoothing
        self.embed = embedding(len(symbols.texts["source"]), self.width)
        # As deep as the decoder: text needs none of the layers that hear.
        self.encoder = Encoder(replace(config.encoder, layers=config.decoder.layers))

    def read(self, source: Tensor) -> Memory:
        source = with_end(source)
        return self.encoder(self.embed(source) * self.width**0.5, source != PAD)[0]

    def tables(self) -> dict[str, list[str]]:
        return super().tables() | {"embed": self.symbols.texts["source"].symbols}


class SynthesiserNetwork(Trainable):
    """Text to units: the second pass, with subwords' embeddings for the decoder's states."""

    def __init__(self, config: TwoPassConfig, symbols: Symbols, pretrained: None) -> None:
        super().__init__(config, symbols, pretrained)
        self.embed = embedding(len(symbols.texts["target"]), config.decoder.width)
        self.text_to_unit = UNIT_STAGES[config.unit_stage](config, symbols)

    def states(self, target: Tensor) -> tuple[Tensor, Tensor]:
        subwords = with_end(target)
        x = self.embed(subwords)
        return F.layer_norm(x, x.shape[-1:]), subwords

    def losses(self, batch: Batch) -> dict[str, Loss]:
        spoken = batch["language"], batch["units"], batch["durations"]
        return self.text_to_unit.losses(*self.states(batch["target"]), *spoken)

    def tables(self) -> dict[str, list[str]]:
        tables = {f"text_to_unit.{name}": s for name, s in self.text_to_unit.tables().items()}
        return tables | {"embed": self.symbols.texts["target"].symbols}
