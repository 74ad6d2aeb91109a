"""How each network is trained. This module imports no torch or fairseq."""

from dataclasses import dataclass, field
from typing import Any

from s2ut.models.config import GeneratorConfig

STOP_SETTINGS = ("max_updates", "max_minutes", "patience", "average", "average_of")
"""They decide where training ends and what is kept, so changing one goes on in the same folder."""
NEUTRAL_SETTINGS = ("workers", "log_every")
"""They change no result."""


@dataclass
class LoopConfig:
    """What every training has. The defaults are the translator's.

    Lee et al. (2022) trained for 400,000 updates. On 40 hours that would be over 2,000 passes,
    which invites overfitting and is long to wait for on one GPU. So the schedule
    leaves the published one in four places, each marked `Published`.
    """

    max_updates: int = 60_000
    """Published: 400,000. This is about 165 passes over 40 hours."""
    max_minutes: float | None = None
    """Also stop after this much training time."""
    lr: float = 5e-4
    muon: float = 0.0
    """Above 0, Muon moves the layers' matrices instead of Adam, at this many times `lr`."""
    warmup_updates: int = 4_000
    """Published: 10,000, which would be a sixth of this shorter run."""
    betas: list[float] = field(default_factory=lambda: [0.9, 0.98])
    weight_decay: float = 0.0
    clip_norm: float = 10.0
    """0 switches clipping off."""
    validate_every: int = 1_000
    """Updates between validations. A checkpoint is saved at each."""
    patience: int = 10
    """Stop after so many validations with no better dev loss or score. Published: 0, for never."""
    average: int = 5
    """How many checkpoints the final weights are the mean of, at most 10."""
    average_of: str = "best"
    """`best` or `last`. A translator's best are by its dev score, and others' by dev loss."""
    precision: str = "auto"
    """`bf16`, `fp32`, or `auto`: bfloat16 where the hardware has it. Weights are always fp32."""
    workers: int | None = None
    """Processes that load batches. Unset: up to 8 beside a GPU, else none."""
    log_every: int = 20


@dataclass
class SpecAugmentConfig:
    """Masks over the filterbanks (Park et al. 2019)."""

    frequency_masks: int = 1
    frequency_width: int = 27
    time_masks: int = 1
    time_width: int = 100
    time_share: float = 1.0
    """No time mask covers more than this share of its clip."""


@dataclass
class PerturbConfig:
    """Random changes to the filterbanks that imitate other speakers and rooms. 0 is off."""

    tempo: float = 0.0
    """Each clip lasts between exp(-tempo) and exp(tempo) times as long."""
    warp: float = 0.0
    """The typical shift of its formants, in mel bins."""
    colour: float = 0.0
    """The typical change of its spectrum by another microphone, in the natural log of power."""
    noise: float = 0.0
    """The share of clips that get background noise, 17 to 60 dB below their peak."""


@dataclass
class TrainConfig(LoopConfig):
    """The translator's training: Adam, a linear warm-up, then inverse square root decay."""

    max_tokens: int = 20_000
    """A batch's size, in source frames of 10 ms."""
    batch_size: int | None = None
    """If set, also the most rows in a batch."""
    update_freq: int = 2
    """Batches to an update. Published: 4, but a small corpus gains more from more updates."""
    max_seconds: float = 60.0
    """Training rows with longer speech are skipped, and named in `prepare/skipped-train.tsv`."""
    specaugment: SpecAugmentConfig = field(default_factory=SpecAugmentConfig)
    perturb: PerturbConfig = field(default_factory=PerturbConfig)
    speeds: list[float] = field(default_factory=lambda: [1.0])
    """Speed perturbation: each pass plays each source at one of these, such as [0.9,1.0,1.1]."""
    temperature: float = 5.0
    """Pairs are drawn in proportion to their rows ** (1 / temperature). 1 is no balancing."""
    init_from: str | None = None
    """A run or model folder to take starting weights from."""
    init_parts: list[str] = field(default_factory=list)
    """Which of its modules, such as [subsampler,encoder]. Empty: all that both models have."""


@dataclass
class HubertConfig(LoopConfig):
    """A HuBERT pretrained on the corpus's own audio (Hsu et al. 2021), for `units.encoder=corpus`.

    The sizes are HuBERT base's. The schedule is for 40 hours of each side on one GPU.
    """

    layers: int = 12
    width: int = 768
    ffn: int = 3072
    heads: int = 12
    conv_channels: int = 512
    position_kernel: int = 128
    dropout: float = 0.1
    clusters: list[int] = field(default_factory=lambda: [100, 500])
    """For each round, how many labels: clusters of MFCCs, then of the last round's middle layer."""
    mask_starts: float = 0.08
    """The share of frames at which a mask starts."""
    mask_frames: int = 10
    unmasked_weight: float = 0.0
    """Of the loss on the frames that it hears. It teaches sooner, but less than the masked ones."""
    max_updates: int = 50_000
    """For each round. Published, on 960 hours: 250,000 and 400,000."""
    weight_decay: float = 0.01
    average: int = 1
    batch_size: int = 32
    segment_frames: int = 250
    """The length of a training excerpt: 5 seconds."""

    def as_hub_config(self) -> dict[str, Any]:
        return {
            "num_hidden_layers": self.layers,
            "hidden_size": self.width,
            "intermediate_size": self.ffn,
            "num_attention_heads": self.heads,
            "conv_dim": [self.conv_channels] * 7,
            "num_conv_pos_embeddings": self.position_kernel,
            "do_stable_layer_norm": True,  # pre-norm layers bear a short warm-up
            "hidden_dropout": self.dropout,
            "attention_dropout": self.dropout,
            "activation_dropout": 0.0,
            "layerdrop": 0.0,
        }


@dataclass
class VocoderConfig(LoopConfig):
    """The vocoder and its training, as Polyak et al. (2021) published them unless marked."""

    generator: GeneratorConfig = field(default_factory=GeneratorConfig)
    corpus: str | None = None
    """Train on this corpus's target speech, or this folder of recordings, instead."""
    model: str | None = None
    """Train none: take the vocoder, and so the codebook, of this run or model folder."""

    max_updates: int = 200_000
    """Published: 500,000. Cut so that one GPU can finish; raise it and training goes on."""
    lr: float = 2e-4
    lr_decay: float = 0.999
    lr_decay_every: int = 800
    """Published: every epoch. This is an epoch of LJ Speech, whatever the corpus's size."""
    warmup_updates: int = 0
    betas: list[float] = field(default_factory=lambda: [0.8, 0.99])
    weight_decay: float = 0.01
    clip_norm: float = 0.0
    validate_every: int = 2_000
    patience: int = 0
    average: int = 1
    average_of: str = "last"
    """Discriminators make speech sound better while its dev loss, a mel distance, gets worse."""
    batch_size: int = 16
    segment_frames: int = 28
    """The length of a training excerpt: 8,960 samples."""
    adversarial_from: int | None = 0
    """The update at which the discriminators join in. `null`: never."""
    discriminator_channels: int = 1024
    """Their widest layer: 64, 128, 256, 512 or 1024."""
    mel_weight: float = 45.0
    feature_weight: float = 2.0
    duration_weight: float = 1.0
