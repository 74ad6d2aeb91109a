"""The networks' sizes. The defaults are those of Lee et al. (2022), arXiv:2107.05604.

This module imports no torch, so that settings are checked at once.
"""

from dataclasses import dataclass, field


@dataclass
class StackConfig:
    """Pre-norm transformer layers."""

    layers: int = 12
    width: int = 256
    ffn: int = 2048
    heads: int = 4
    dropout: float = 0.1
    inner_dropout: float | None = None
    """On attention weights and inside the feed-forward block. Unset: as `dropout`."""

    def inner_rate(self) -> float:
        return self.dropout if self.inner_dropout is None else self.inner_dropout


@dataclass
class EncoderConfig(StackConfig):
    conv_kernel: int = 0
    """Above 0, each layer also has a Conformer's convolution block, of this odd width."""


@dataclass
class PretrainedConfig:
    """A hub speech encoder in place of the filterbanks, below our own encoder layers."""

    name: str | None = None
    """A wav2vec 2.0, HuBERT, WavLM, w2v-BERT or Whisper model: a hub name or a folder."""
    layers: int | None = None
    """How many of its layers to keep. Unset: all."""
    freeze_updates: int = 2000
    """It stays fixed for this many updates, while the new layers find their feet."""
    lr_scale: float = 0.1
    """Its learning rate, as a share of `train.lr`."""


TRANSLATORS: "dict[str, type[TranslatorConfig]]" = {}
"""Every subclass, by its kind."""


@dataclass
class TranslatorConfig:
    kind: str = "???"
    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    decoder: StackConfig = field(default_factory=lambda: StackConfig(layers=6, heads=8))
    normalisation: str = "cmvn"
    """Of the filterbanks: `cmvn` over each utterance, `soft` for short ones, or `global`."""
    statistics: list[float] = field(default_factory=list)
    """For `global`: the 80 bins' means, then their deviations."""
    subsampler: str = "gated"
    """`gated` convolves over time, and `planar` over time and frequency."""
    subsampler_channels: int = 1024
    pretrained: PretrainedConfig = field(default_factory=PretrainedConfig)
    label_smoothing: float = 0.2

    def __init_subclass__(cls) -> None:
        TRANSLATORS[cls.kind] = cls

    def vocabulary_sizes(self) -> dict[str, int]:
        """For the source and target text, how many subwords to learn beyond the letters."""
        return {"source": 0, "target": 0}

    def goes_through_text(self) -> bool:
        """Whether it speaks from text of its own, so that it can't do without its vocabularies."""
        return False


@dataclass
class S2UTConfig(TranslatorConfig):
    """Speech straight to units, with three auxiliary tasks on letters. Layers count from 1."""

    kind: str = "s2ut"
    tied: bool = True
    """Whether the unit decoder's output layer is its embedding table."""
    letter_decoder: StackConfig = field(default_factory=lambda: StackConfig(layers=2, dropout=0.3))
    source_letter_layer: int | None = None
    """The encoder layer that the source letters are read from. Unset: half way (6 of 12)."""
    target_letter_layer: int | None = None
    """The same for the target letters. Unset: two thirds of the way (8 of 12)."""
    decoder_ctc_layer: int | None = None
    """The decoder layer whose output feeds CTC. Unset: a third of the way (2 of 6).

    fairseq's recipe says `decoder_layer: 3`, which there reads the output of layer 2.
    """
    source_letter_weight: float = 8.0
    target_letter_weight: float = 8.0
    decoder_ctc_weight: float = 1.6


@dataclass
class TwoPassConfig(TranslatorConfig):
    """Speech to target subwords, then the decoder's states to all units at once."""

    kind: str = "two_pass"
    label_smoothing: float = 0.1
    source_subwords: int = 1000
    """Pieces beyond the letters. There must be enough to spell speech in 12 of them a second."""
    target_subwords: int = 1000
    recogniser_subwords: int = 200
    """For a recogniser that is trained alone. A few keep fast speech within 25 symbols a second."""
    source_letter_layer: int | None = None
    """Where CTC reads the source's letters, and the frame rate halves. Unset: 40% of the way."""
    source_subword_layer: int | None = None
    """Where CTC reads its subwords, and source text enters. Unset: 80% of the way."""
    source_ctc_weight: float = 0.3
    text_passes: int = 0
    """For each pass over the speech, how many more translate its rows from their source text."""
    unit_stage: str = "durations"
    """`durations` predicts each letter's length; `ctc` gives each letter `ctc_slots` places."""
    ctc_slots: int = 6
    letter_encoder: EncoderConfig = field(
        default_factory=lambda: EncoderConfig(layers=2, ffn=1024, conv_kernel=5)
    )
    unit_decoder: EncoderConfig = field(
        default_factory=lambda: EncoderConfig(layers=4, ffn=1024, conv_kernel=7)
    )
    unit_share: float = 1.0
    """The most of a batch's rows that train the second pass, which costs as much as the first."""
    unit_weight: float = 0.2
    """There are several unit frames to a subword, so this keeps the two passes in balance."""

    def vocabulary_sizes(self) -> dict[str, int]:
        return {"source": self.source_subwords, "target": self.target_subwords}

    def goes_through_text(self) -> bool:
        return self.kind in TRANSLATORS  # and so is no network for one step


@dataclass
class GeneratorConfig:
    """The vocoder's network."""

    kind: str = "hifigan"
    """`hifigan` (Kong et al. 2020), or `light`: frame-rate convolutions and an inverse STFT."""
    embedding: int = 128
    channels: int = 512
    """HiFi-GAN halves them at each upsampling; the light generator keeps them throughout."""
    upsample_rates: list[int] = field(default_factory=lambda: [5, 4, 4, 2, 2])
    upsample_kernels: list[int] = field(default_factory=lambda: [11, 8, 8, 4, 4])
    resblock_kernels: list[int] = field(default_factory=lambda: [3, 7, 11])
    resblock_dilations: list[int] = field(default_factory=lambda: [1, 3, 5])
    light_layers: int = 8
    duration_channels: int = 128
    duration_dropout: float = 0.5
