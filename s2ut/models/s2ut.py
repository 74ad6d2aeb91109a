"""The speech-to-unit transformer of Lee et al. (2022), with its three auxiliary tasks."""

from torch import nn

from s2ut.models.config import S2UTConfig
from s2ut.models.losses import Loss, cross_entropy, ctc, lengths_of, teacher_forcing
from s2ut.models.network import Batch, Network, Spoken, tap
from s2ut.models.symbols import Symbols
from s2ut.models.transformer import Decoder, Memory
from s2ut.pretrained.speech_encoders import HubEncoder


class S2UT(Network):
    def __init__(
        self, config: S2UTConfig, symbols: Symbols, pretrained: HubEncoder | None = None
    ) -> None:
        super().__init__(config, symbols, pretrained)
        self.config = config
        languages, depth = len(symbols.targets), config.encoder.layers
        self.decoder = Decoder(
            config.decoder, len(symbols.units), self.width, languages, config.tied
        )
        self.taps = {
            "source": tap(config.source_letter_layer, 1 / 2, depth, "source_letter_layer"),
            "target": tap(config.target_letter_layer, 2 / 3, depth, "target_letter_layer"),
            "ctc": tap(config.decoder_ctc_layer, 1 / 3, config.decoder.layers, "decoder_ctc_layer"),
        }
        self.weights = {
            "source": config.source_letter_weight,
            "target": config.target_letter_weight,
        }
        self.letter_decoders = nn.ModuleDict(
            {
                side: Decoder(config.letter_decoder, len(letters), self.width, languages)
                for side, letters in symbols.texts.items()
                if self.weights[side]
            }
        )
        self.decoder_ctc = None
        if "target" in symbols.texts and config.decoder_ctc_weight:
            self.decoder_ctc = nn.Linear(config.decoder.width, len(symbols.texts["target"]))

    def losses(self, batch: Batch) -> dict[str, Loss]:
        assert batch["speech"] is not None and batch["frames"] is not None
        smoothing, language = self.config.label_smoothing, batch["language"]
        memory, encoder_states = self.encode(batch["speech"], batch["frames"])
        previous, units = teacher_forcing(batch["units"])
        output, decoder_states = self.decoder(previous, memory, language)
        losses = {"units": cross_entropy(self.decoder.logits(output), units, smoothing)}
        for side, decoder in self.letter_decoders.items():
            assert isinstance(decoder, Decoder)
            previous, letters = teacher_forcing(batch["source" if side == "source" else "target"])
            tapped = Memory(encoder_states[self.taps[side]], memory.real)
            logits = decoder.logits(decoder(previous, tapped, language)[0])
            losses[f"{side}_letter"] = cross_entropy(logits, letters, smoothing, self.weights[side])
        if self.decoder_ctc is not None:
            logits = self.decoder_ctc(decoder_states[self.taps["ctc"]])
            weight = self.config.decoder_ctc_weight
            losses["decoder_ctc"] = ctc(logits, lengths_of(units), batch["target"], weight)
        return losses

    def allowed(self, language: int) -> range:
        return self.symbols.unit_range(language)

    def finish(self, memory: Memory, tokens: list[list[int]], language: int) -> list[Spoken]:
        first = self.allowed(language).start
        return [Spoken([token - first for token in row]) for row in tokens]

    def tables(self) -> dict[str, list[str]]:
        tables = {"decoder.embed": self.symbols.units, "decoder.language": self.symbols.languages}
        tables["decoder.out"] = self.symbols.units
        for side, letters in self.symbols.texts.items():
            tables[f"letter_decoders.{side}.embed"] = letters.symbols
            tables[f"letter_decoders.{side}.language"] = self.symbols.languages
            if side == "target":
                tables["decoder_ctc"] = letters.symbols
        return tables
