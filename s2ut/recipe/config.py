"""Every setting of `s2ut run`. A default stands once, in its dataclass; `conf/` has differences."""

from dataclasses import asdict, dataclass, field

from omegaconf import MISSING, OmegaConf

from s2ut.corpora.demo import DemoConfig
from s2ut.inference.config import SearchConfig
from s2ut.models.config import TranslatorConfig
from s2ut.text.languages import Pair, base_language, parse_pair
from s2ut.training.config import TrainConfig, VocoderConfig

STAGES = ("prepare", "units", "vocoder", "train", "translate", "score", "report")


@dataclass
class CorpusConfig:
    root: str | None = None
    """The corpus's folder. With `pairs`, it holds a folder for each pair."""
    demo: DemoConfig | None = None
    """Set by `corpus=demo`, which synthesises a corpus instead."""
    synthesise: str | None = None
    """A voice that speaks `tgt_text` for the rows that have no `tgt_audio`.

    `piper:en_US-ljspeech-medium`, `piper:FILE.onnx`, `espeak:hi`, or `espeak` for each target
    language's own voice.
    """


@dataclass
class UnitsConfig:
    encoder: str = "facebook/hubert-base-ls960"
    """A hub name or a folder."""
    layer: int = 6
    clusters: int = 100
    sample_frames: int = 200_000
    """k-means sees at most this many frames, of clips drawn at random: 67 minutes of speech."""
    seed: int = 0
    """Apart from `seed`, so that runs with different seeds share their units."""
    codebook: str | None = None
    """Learn none: take a run's or a model's, a `codebook.safetensors`, or centroids in `.npy`."""


@dataclass
class AsrConfig:
    """The recogniser that scoring listens with: Whisper or a CTC model, by hub name or folder."""

    model: str | None = None
    """If set, it serves every language."""
    by_language: dict[str, str] = field(
        default_factory=lambda: {
            # That of fairseq's ASR-BLEU, so that scores compare with published ones.
            "en": "facebook/wav2vec2-large-960h-lv60-self",
            # CTC with each language's own letters: it neither changes script nor invents sentences.
            "hi": "facebook/mms-1b-all",
            "mr": "facebook/mms-1b-all",
            "pa": "facebook/mms-1b-all",
        }
    )
    otherwise: str = "openai/whisper-large-v3-turbo"

    def name(self, language: str) -> str:
        return self.model or self.by_language.get(base_language(language), self.otherwise)


@dataclass
class Settings:
    pair: str | None = None
    """Source and target language, such as `hi-en`."""
    pairs: list[str] = field(default_factory=list)
    """Several directions in one model."""
    out: str | None = None
    """The run's folder. Unset: `exp/<pair>`."""
    until: str = STAGES[-1]
    """The last stage to run."""
    seed: int = 1
    corpus: CorpusConfig = field(default_factory=CorpusConfig)
    units: UnitsConfig = field(default_factory=UnitsConfig)
    vocoder: VocoderConfig = field(default_factory=VocoderConfig)
    model: TranslatorConfig = MISSING
    train: TrainConfig = field(default_factory=TrainConfig)
    translate: SearchConfig = field(default_factory=SearchConfig)
    asr: AsrConfig = field(default_factory=AsrConfig)

    def directions(self) -> list[Pair]:
        return [parse_pair(text) for text in sorted(set(self.pairs)) or [self.pair or ""]]

    def languages(self) -> list[str]:
        """The target languages."""
        return sorted({pair.target for pair in self.directions()})

    def reaches(self, stage: str) -> bool:
        return STAGES.index(stage) <= STAGES.index(self.until)

    def as_yaml(self) -> str:
        return OmegaConf.to_yaml(asdict(self))
