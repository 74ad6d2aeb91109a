"""The translator, or a part of a cascade, as a fairseq task, model and criterion."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model
from fairseq.tasks import register_task
from torch import Tensor

from s2ut.formats.files import read_json
from s2ut.inference.model_folder import ModelFolder, load_vocoder
from s2ut.inference.speaker import Speaker
from s2ut.models.config import PretrainedConfig, TwoPassConfig
from s2ut.models.losses import Loss
from s2ut.models.network import Batch, Network, Trainable
from s2ut.models.registry import Blueprint, copy_parts
from s2ut.models.subsamplers import Merge, PlanarSubsampler
from s2ut.models.symbols import Symbols
from s2ut.models.transformer import DecoderLayer, EncoderLayer
from s2ut.pretrained.speech_encoders import load_encoder
from s2ut.training.augment import perturb, specaugment
from s2ut.training.base import SAMPLES, Criterion, Step, Task, TaskConfig
from s2ut.training.config import TrainConfig
from s2ut.training.dev_score import greedy_units, overlap
from s2ut.training.examples import BLUEPRINT, TranslatorData
from s2ut.training.launch import INVERSE_SQRT, Job, launch
from s2ut.training.optimisers import assign_muon, assign_optimiser
from s2ut.training.translator_data import TranslatorDataset

NAME = "s2ut_translator"


@register_task(NAME, dataclass=TaskConfig)
class TranslatorTask(Task):
    """Its folder also holds the network's blueprint and the vocabularies."""

    SETTINGS = TrainConfig

    def __init__(self, cfg: TaskConfig) -> None:
        super().__init__(cfg)
        self.said: list[tuple[int, list[int]]] = []
        """From each dev batch of this validation, one row's language and units."""
        self.vocoders: list[str] = []
        self.blueprint = Blueprint.from_json(read_json(self.folder / BLUEPRINT))

    def load_dataset(self, split: str, **_: Any) -> None:
        data = TranslatorData.load(self.folder / f"{split}.json")
        symbols = Symbols.load(self.blueprint.targets, self.folder)
        rate = self.blueprint.frontend().rate
        config, train = self.blueprint.config, split == "train"
        passes = config.text_passes if train and isinstance(config, TwoPassConfig) else 0
        self.datasets[split] = TranslatorDataset(data, symbols, rate, self.settings, train, passes)
        self.vocoders = data.vocoders

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        self.said = []

    @cached_property
    def _speakers(self) -> list[Speaker]:
        vocoders = map(load_vocoder, map(Path, self.vocoders), self.blueprint.targets)
        return [Speaker(vocoder, torch.device("cpu")) for vocoder in vocoders]

    def samples(self, model: Any) -> Iterator[np.ndarray]:
        """Short, middling and long dev rows, translated and spoken."""
        for language, units in self.said[:: -(-len(self.said) // SAMPLES) or 1]:
            yield from self._speakers[language].speak([units])


@dataclass
class TranslatorModelConfig(FairseqDataclass):
    pretrained: str | None = None
    """Where the hub encoder's weights are, unless it has none or `init_from` brings them."""


@register_model(NAME, dataclass=TranslatorModelConfig)
class TranslatorModel(BaseFairseqModel):
    def __init__(self, network: Trainable, freeze_updates: int) -> None:
        super().__init__()
        self.network, self.freeze_updates = network, freeze_updates

    @classmethod
    def build_model(cls, cfg: TranslatorModelConfig, task: TranslatorTask) -> Self:
        blueprint, settings = task.blueprint, task.settings
        network = blueprint.build(task.folder)
        if settings.muon:
            assign_muon(network, EncoderLayer, DecoderLayer, PlanarSubsampler, Merge)
        if cfg.pretrained and blueprint.pretrained:
            network.pretrained = load_encoder(
                cfg.pretrained, blueprint.pretrained, "model.pretrained.name"
            )
        if network.pretrained is not None:
            assign_optimiser(network.pretrained.parameters(), "pretrained")
        if settings.init_from:
            donor = ModelFolder.open(Path(settings.init_from), "train.init_from").network()
            copy_parts(donor, network, settings.init_parts)
        return cls(network, blueprint.config.pretrained.freeze_updates)

    def set_num_updates(self, updates: int) -> None:
        if self.network.pretrained is not None:
            self.network.pretrained.frozen = updates < self.freeze_updates

    def forward(self, batch: Batch) -> dict[str, Loss]:
        return self.network.losses(batch)

    def export(self) -> dict[str, Tensor]:
        return self.network.state_dict()


@register_criterion(NAME, dataclass=FairseqDataclass)
class TranslatorCriterion(Criterion):
    def forward(self, model: TranslatorModel, batch: Batch) -> Step:
        speech, frames = batch["speech"], batch["frames"]
        # A waveform, with its one feature, has no spectrum to mask.
        if self.training and speech is not None and frames is not None and speech.shape[-1] > 1:
            if self.task.blueprint.pretrained is None:
                speech, frames = perturb(speech, frames, self.task.settings.perturb)
            speech = specaugment(speech, frames, self.task.settings.specaugment)
            batch = {**batch, "speech": speech, "frames": frames}
        losses, network = model(batch), model.network
        if not self.training and isinstance(network, Network):
            if not all(loss.total.isfinite() for loss in losses.values()):
                raise FloatingPointError
            rows = list(greedy_units(network, batch))
            losses["score"] = overlap([(said, true) for _, said, true in rows])
            self.task.said += [(language, said) for language, said, _ in rows[:1]]
        return self.combine(losses, len(batch["language"]))


def train_translator(
    folder: Path,
    config: TrainConfig,
    seed: int,
    title: str,
    hub: PretrainedConfig,
    hub_weights: str | None,
    scored: bool,
) -> None:
    rates = {"default": config.lr} | ({"pretrained": config.lr * hub.lr_scale} if hub.name else {})
    job = Job(
        NAME,
        f"training {title}",
        model={"pretrained": hub_weights},
        rates=rates,
        schedule=INVERSE_SQRT,
        batches={"max_tokens": config.max_tokens, "batch_size": config.batch_size},
        update_freq=config.update_freq,
        scored=scored,
    )
    launch(job, folder, config, seed)
