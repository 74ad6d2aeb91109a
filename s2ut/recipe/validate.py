"""Refusing settings that would fail, or be ignored, hours into a run."""

import math
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from s2ut.audio.sources import BINS
from s2ut.corpora.rows import COLUMNS, SPLITS, Layout
from s2ut.errors import UserError, refuse, suggest
from s2ut.models.config import EncoderConfig, GeneratorConfig, StackConfig
from s2ut.recipe.config import OWN, STAGES, Settings
from s2ut.text.languages import Pair
from s2ut.training.history import KEPT
from s2ut.units.runs import HOP

CHOICES: dict[str, tuple[Any, ...]] = {
    "until": STAGES,
    "system": ("direct", "cascade"),
    "condition": ("unconstrained", "constrained"),
    "corpus.name": (None, "track", "fleurs"),
    "launcher.kind": ("local", "slurm"),
    "launcher.gpus": (0, 1),
    "precision": ("auto", "bf16", "fp32"),
    "average_of": ("best", "last"),
    "average": tuple(range(1, KEPT + 1)),
    "normalisation": ("cmvn", "soft", "global"),
    "subsampler": ("gated", "planar"),
    "unit_stage": ("durations", "ctc"),
    "discriminator_channels": (64, 128, 256, 512, 1024),
}
SHARES = ("dropout", "label_smoothing", "betas")
AT_MOST_ONE = ("unit_share", "time_share", "lr_decay", "mask_starts", "perturb.noise", "ted.keep")
MAY_BE_ZERO = (
    *SHARES,
    *("seed", "_weight", "weight_decay", "warmup_updates", "freeze_updates", "clip_norm"),
    *("patience", "workers", "_masks", "target_subwords", "recogniser_subwords"),
    *("length_penalty", "max_len_a", "max_len_b", "frequency_width", "time_width"),
    *("launcher.gpus", "launcher.requeues"),
)
"""Besides those that are 0 by default."""


def _walk(node: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each setting's name, value and default."""
    for field in fields(node):
        value = getattr(node, field.name)
        yield prefix + field.name, value, field.default
        if is_dataclass(value):
            yield from _walk(value, f"{prefix}{field.name}.")


def _value_faults(name: str, value: Any, default: Any) -> Iterator[str]:
    choices = CHOICES.get(name) or CHOICES.get(name.rpartition(".")[2])
    if choices and value not in choices:
        names = [str(choice) for choice in choices if choice is not None]
        yield f"{name}={value}: the choices are {', '.join(names)}.{suggest(str(value), names)}"
        return
    if name == "model.statistics":
        return
    for number in value if isinstance(value, list) else [value]:
        if not isinstance(number, int | float) or isinstance(number, bool):
            continue
        if default == 0 or name.endswith(MAY_BE_ZERO):
            if not 0 <= number < (1 if name.endswith(SHARES) else math.inf):
                bound = " and below 1" if name.endswith(SHARES) else ""
                yield f"{name}={value}: it must be at least 0{bound}"
        elif not 0 < number < math.inf:
            yield f"{name}={value}: it must be above 0"
        if name.endswith(AT_MOST_ONE) and number > 1:
            yield f"{name}={value}: it must be at most 1"


def _stack_faults(name: str, stack: StackConfig) -> Iterator[str]:
    if stack.width % 2 or stack.width < 4 or stack.width % max(stack.heads, 1):
        yield f"{name}.width={stack.width} must be even, and a multiple of {name}.heads"
    if isinstance(stack, EncoderConfig) and stack.conv_kernel and not stack.conv_kernel % 2:
        yield f"{name}.conv_kernel={stack.conv_kernel} must be odd"


def _generator_faults(config: GeneratorConfig) -> Iterator[str]:
    name, rates, kernels = "vocoder.generator", config.upsample_rates, config.upsample_kernels
    if config.kind not in ("hifigan", "light"):
        yield f"{name}.kind={config.kind}: the choices are hifigan, light"
    if config.kind != "hifigan":
        return
    if math.prod(rates) != HOP:
        yield f"{name}.upsample_rates must multiply to {HOP}, the samples of a unit frame"
    if len(rates) != len(kernels) or any(
        k < r or (k - r) % 2 for r, k in zip(rates, kernels, strict=True)
    ):
        yield f"{name}.upsample_kernels must each be its rate plus an even number"
    if config.channels < 2 ** len(rates):
        yield f"{name}.channels must be at least {2 ** len(rates)}, since each upsampling halves it"
    if not config.resblock_kernels or not all(k % 2 for k in config.resblock_kernels):
        yield f"{name}.resblock_kernels must be odd"


def _layout_faults(layout: Layout) -> Iterator[str]:
    for name, known in (("tables", SPLITS), ("columns", COLUMNS), ("folders", COLUMNS[1:3])):
        for key in set(getattr(layout, name)) - set(known):
            choices = f"the choices are {', '.join(known)}.{suggest(key, known)}"
            yield f"corpus.layout.{name}.{key}: {choices}"


def _system_faults(settings: Settings) -> Iterator[str]:
    hubert, launcher = settings.hubert, settings.launcher
    if not hubert.clusters:
        yield "hubert.clusters needs a number for each round"
    if hubert.width % max(hubert.heads, 1) or hubert.width % 16:
        yield "hubert.width must be a multiple of 16 and of hubert.heads"
    is_own = OWN in map(settings.unit_encoder, settings.languages())
    if is_own and (settings.units.layer or 1) > hubert.layers:
        yield f"units.layer={settings.units.layer}, but hubert.layers={hubert.layers}"
    if settings.system == "direct" and set(vars(settings.cascade).values()) - {None, OWN}:
        yield "the settings under cascade need system=cascade"
    if settings.system == "cascade" and settings.train.init_from:
        yield "train.init_from is for a direct system. A cascade takes trained steps by name"
    if settings.model.pretrained.name == OWN:
        yield "model.pretrained.name takes a hub name or a folder, such as RUN/model/unit-encoder"
    if settings.model.normalisation == "global" and len(settings.model.statistics) != 2 * BINS:
        yield f"model.normalisation=global needs {2 * BINS} numbers in model.statistics"
    if launcher.kind == "local" and launcher.nodes > 1:
        yield "launcher.nodes needs launcher=slurm. Without Slurm, start each machine with torchrun"


def _faults(settings: Settings) -> Iterator[str]:
    for name, value, default in _walk(settings):
        yield from _value_faults(name, value, default)
        if isinstance(value, StackConfig):
            yield from _stack_faults(name, value)
        if name.endswith("betas") and len(value) != 2:
            yield f"{name} must be two numbers"
    yield from _generator_faults(settings.vocoder.generator)
    yield from _layout_faults(settings.corpus.layout)
    yield from _system_faults(settings)
    corpus, vocoder, train = settings.corpus, settings.vocoder, settings.train
    if corpus.demo is None and corpus.root is None:
        yield "say where the corpus is, with corpus.root=DIR"
    if corpus.demo is not None and corpus.root is not None:
        yield "corpus=demo makes its own corpus. For corpus.root, add corpus=folder"
    if corpus.demo is not None and settings.directions() != [Pair("hi", "en")]:
        yield "corpus=demo is for pair=hi-en"
    if vocoder.model and vocoder.corpus:
        yield "vocoder.model takes a trained vocoder and vocoder.corpus trains one. Give only one"
    if vocoder.segment_frames < 4:
        yield "vocoder.segment_frames must be at least 4"
    if vocoder.muon and vocoder.generator.kind == "hifigan":
        yield "vocoder.muon is for the light generator"
    if train.init_parts and not train.init_from:
        yield "train.init_parts needs train.init_from"
    if not train.speeds or not all(0.5 <= speed <= 2 for speed in train.speeds):
        yield "train.speeds must be one or more numbers from 0.5 to 2"
    if type(settings.model)().kind != settings.model.kind:
        yield "choose the model with model=NAME, not model.kind"


def validate(settings: Settings) -> None:
    if bool(settings.pair) == bool(settings.pairs):
        raise UserError("Give one direction, like pair=hi-en, or several: 'pairs=[en-hi,en-mr]'")
    settings.directions()
    refuse(list(_faults(settings)), "The command")
