"""Every setting of `s2ut run`. A default stands once, in its dataclass; `conf/` has differences."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from omegaconf import MISSING, OmegaConf

from s2ut.corpora.demo import DemoConfig
from s2ut.corpora.rows import Layout
from s2ut.inference.config import SearchConfig
from s2ut.models.config import TranslatorConfig
from s2ut.text.languages import THREE_LETTERS, Pair, base_language, parse_pair
from s2ut.training.config import HubertConfig, TrainConfig, VocoderConfig

STAGES = ("prepare", "units", "vocoder", "train", "translate", "score", "report")
OWN = "corpus"
"""In place of a model's name: train one on the corpus."""


def own_voice(name: str, language: str) -> str:
    return f"espeak:{language}" if name == "espeak" else name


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
    layout: Layout = field(default_factory=Layout)
    name: str | None = None
    """`track` or `fleurs`, if that is the corpus: the published baseline is then shown too."""
    licence: str | None = None
    """For the model's card."""


@dataclass
class UnitsConfig:
    encoder: str | None = None
    """A hub name, a folder, or `corpus` to pretrain one. Unset: each target language's default."""
    by_language: dict[str, str] = field(
        # English HuBERT never heard aspirated or retroflex stops. This one heard 147 languages.
        default_factory=lambda: dict.fromkeys(("hi", "mr", "pa"), "utter-project/mHuBERT-147")
    )
    otherwise: str = "facebook/hubert-base-ls960"
    layer: int | None = None
    """Unset: 6, or the middle one of an encoder that is pretrained here."""
    clusters: int = 100
    sample_frames: int = 200_000
    """k-means sees at most this many frames, of clips drawn at random: 67 minutes of speech."""
    seed: int = 0
    """Apart from `seed`, so that runs with different seeds share their units."""
    codebook: str | None = None
    """Learn none: take a run's or a model's, a `codebook.safetensors`, or centroids in `.npy`."""


@dataclass
class AsrConfig:
    """The recogniser that scoring listens with: a hub name, a folder, or `corpus` to train one."""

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
class CascadeConfig:
    """For `system=cascade`. Each step is a hub name, a folder, or `corpus` to train one."""

    recogniser: str | None = None
    """Unset: MMS for Hindi, Marathi and Punjabi, and Whisper, which punctuates, for the others."""
    text_translator: str | None = None
    """Unset: NLLB."""
    synthesiser: str | None = None
    """Also `piper:NAME` or `espeak`. Unset: MMS's voice for the language."""

    @staticmethod
    def defaults(pair: Pair) -> dict[str, str]:
        indic, target = pair.source in ("hi", "mr", "pa"), base_language(pair.target)
        return {
            "recogniser": "facebook/mms-1b-all" if indic else "openai/whisper-large-v3-turbo",
            "text_translator": "facebook/nllb-200-distilled-600M",
            "synthesiser": f"facebook/mms-tts-{THREE_LETTERS.get(target, target)}",
        }


@dataclass
class LauncherConfig:
    """Where a run's processes start. The settings from `nodes` on are for `launcher=slurm`."""

    kind: str = "local"
    processes: int = 1
    """On each machine, one to a GPU. Each adds its own batches to every update."""
    nodes: int = 1
    gpus: int = 1
    """For each process: 1 or 0."""
    cpus: int = 8
    """For each process."""
    memory_gb: int | None = None
    """For each machine."""
    minutes: int = 1440
    """A job that reaches this limit saves its work and queues again."""
    requeues: int = 20
    partition: str | None = None
    account: str | None = None
    sbatch: dict[str, str] = field(default_factory=dict)
    """Any other option of sbatch, by its long name."""
    wait: bool = True
    """Stay until the jobs end, and fail if one does."""


@dataclass
class Settings:
    pair: str | None = None
    """Source and target language, such as `hi-en`."""
    pairs: list[str] = field(default_factory=list)
    """Several directions in one model."""
    out: str | None = None
    """The run's folder. Unset: `exp/<pair>`."""
    work: str | None = None
    """Where the stages work, if not in `out`. Runs with the same one share what they can."""
    system: str = "direct"
    """Or `cascade`."""
    condition: str = "unconstrained"
    """`constrained` makes the system from the pair's corpus alone, and refuses anything else."""
    until: str = STAGES[-1]
    """The last stage to run."""
    seed: int = 1
    corpus: CorpusConfig = field(default_factory=CorpusConfig)
    units: UnitsConfig = field(default_factory=UnitsConfig)
    hubert: HubertConfig = field(default_factory=HubertConfig)
    vocoder: VocoderConfig = field(default_factory=VocoderConfig)
    model: TranslatorConfig = MISSING
    train: TrainConfig = field(default_factory=TrainConfig)
    translate: SearchConfig = field(default_factory=SearchConfig)
    cascade: CascadeConfig = field(default_factory=CascadeConfig)
    asr: AsrConfig = field(default_factory=AsrConfig)
    launcher: LauncherConfig = field(default_factory=LauncherConfig)

    def directions(self) -> list[Pair]:
        return [parse_pair(text) for text in sorted(set(self.pairs)) or [self.pair or ""]]

    def languages(self) -> list[str]:
        """The target languages."""
        return sorted({pair.target for pair in self.directions()})

    def folder(self) -> Path:
        return Path(self.out or Path("exp", "+".join(map(str, self.directions())))).absolute()

    def work_folder(self) -> Path:
        return Path(self.work or self.folder()).absolute()

    @property
    def constrained(self) -> bool:
        return self.condition == "constrained"

    def unit_encoder(self, language: str) -> str:
        usual = self.units.by_language.get(base_language(language), self.units.otherwise)
        return self.units.encoder or (OWN if self.constrained else usual)

    def steps(self, pair: Pair) -> dict[str, str]:
        """The models of a cascade for this direction."""
        steps = {
            step: getattr(self.cascade, step) or (OWN if self.constrained else usual)
            for step, usual in self.cascade.defaults(pair).items()
        }
        return steps | {"synthesiser": own_voice(steps["synthesiser"], pair.target)}

    def has_units(self) -> bool:
        """Whether the system speaks through units and a vocoder of its own."""
        return self.system == "direct" or self.steps(self.directions()[0])["synthesiser"] == OWN

    def reaches(self, stage: str) -> bool:
        return STAGES.index(stage) <= STAGES.index(self.until)

    def as_yaml(self) -> str:
        return OmegaConf.to_yaml(asdict(self))
