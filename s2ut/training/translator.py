"""The translator, or a part of a cascade, as a fairseq task, model and criterion."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model
from fairseq.tasks import register_task
from torch import Tensor

from s2ut.formats.files import read_json
from s2ut.inference.model_folder import ModelFolder
from s2ut.models.losses import Loss
from s2ut.models.network import Batch, Trainable
from s2ut.models.registry import Blueprint, copy_parts, from_fields
from s2ut.models.symbols import Symbols
from s2ut.pretrained.speech_encoders import load_encoder
from s2ut.training.augment import perturb, specaugment
from s2ut.training.base import Criterion, Step, Task, TaskConfig, assign_optimiser
from s2ut.training.config import TrainConfig
from s2ut.training.examples import BLUEPRINT, TranslatorData
from s2ut.training.launch import INVERSE_SQRT, Job, launch
from s2ut.training.translator_data import TranslatorDataset

NAME = "s2ut_translator"


@register_task(NAME, dataclass=TaskConfig)
class TranslatorTask(Task):
    """Its folder also holds the network's blueprint and the vocabularies."""

    settings: TrainConfig

    def __init__(self, cfg: TaskConfig) -> None:
        super().__init__(cfg)
        self.settings = from_fields(TrainConfig, cfg.settings)
        self.blueprint = Blueprint.from_json(read_json(self.folder / BLUEPRINT))

    def load_dataset(self, split: str, **_: Any) -> None:
        data = TranslatorData.load(self.folder / f"{split}.json")
        symbols = Symbols.load(self.blueprint.targets, self.folder)
        rate = self.blueprint.frontend().rate
        self.datasets[split] = TranslatorDataset(
            data, symbols, rate, self.settings, train=split == "train"
        )


@dataclass
class TranslatorModelConfig(FairseqDataclass):
    pretrained: str | None = None
    """Where the hub encoder's weights are, if the blueprint has one."""


@register_model(NAME, dataclass=TranslatorModelConfig)
class TranslatorModel(BaseFairseqModel):
    def __init__(self, network: Trainable, freeze_updates: int) -> None:
        super().__init__()
        self.network, self.freeze_updates = network, freeze_updates

    @classmethod
    def build_model(cls, cfg: TranslatorModelConfig, task: TranslatorTask) -> Self:
        blueprint, settings = task.blueprint, task.settings
        network = blueprint.build(task.folder)
        if network.pretrained is not None:
            assert cfg.pretrained and blueprint.pretrained
            network.pretrained = load_encoder(
                cfg.pretrained, blueprint.pretrained, "model.pretrained.name"
            )
            assign_optimiser(network.pretrained, "pretrained")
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
        return self.combine(model(batch), len(batch["language"]))


def train_translator(
    folder: Path,
    config: TrainConfig,
    seed: int,
    title: str,
    pretrained: str | None,
    lr_scale: float,
) -> None:
    rates = {"default": config.lr} | ({"pretrained": config.lr * lr_scale} if pretrained else {})
    job = Job(
        NAME,
        f"training {title}",
        model={"pretrained": pretrained},
        rates=rates,
        schedule=INVERSE_SQRT,
        batches={"max_tokens": config.max_tokens, "batch_size": config.batch_size},
        update_freq=config.update_freq,
    )
    launch(job, folder, config, seed)
