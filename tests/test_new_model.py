"""A translator that is added as docs/architecture.md says."""

from dataclasses import dataclass

from helpers import noise, run_tiny
from s2ut import Translator
from s2ut.models.config import TRANSLATORS, TranslatorConfig
from s2ut.models.losses import cross_entropy, teacher_forcing
from s2ut.models.network import Network, Spoken
from s2ut.models.registry import NETWORKS
from s2ut.models.transformer import Decoder


class Bare(Network):
    def __init__(self, config, symbols, pretrained):
        super().__init__(config, symbols, pretrained)
        self.smoothing = config.smoothing
        self.decoder = Decoder(config.decoder, len(symbols.units), self.width)

    def losses(self, batch):
        memory, _ = self.encode(batch["speech"], batch["frames"])
        previous, units = teacher_forcing(batch["units"])
        output, _ = self.decoder(previous, memory, batch["language"])
        return {"units": cross_entropy(self.decoder.logits(output), units, self.smoothing)}

    def allowed(self, language):
        return self.symbols.unit_range(language)

    def finish(self, memory, tokens, language):
        return [Spoken([token - self.allowed(language).start for token in row]) for row in tokens]

    def tables(self):
        return {"decoder.embed": self.symbols.units}


def test_a_network_a_config_and_a_registration_are_enough(corpus, hubert, tmp_path, monkeypatch):
    monkeypatch.setitem(TRANSLATORS, "bare", None)  # so that it is gone afterwards

    @dataclass
    class BareConfig(TranslatorConfig):
        kind: str = "bare"
        smoothing: float = 0.0

    monkeypatch.setitem(NETWORKS, "bare", Bare)
    first = run_tiny(corpus, hubert, tmp_path / "first", "model=bare")
    assert first.settings.model.smoothing == 0 and type(first.settings.model) is BareConfig
    words = "model=bare", "model.smoothing=0.1", f"train.init_from={first.folder}"
    tuned = run_tiny(corpus, hubert, tmp_path / "tuned", *words)
    assert Translator.load(tuned.folder).translate(noise(1), 16000).units
