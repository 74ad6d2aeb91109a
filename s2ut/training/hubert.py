"""HuBERT's pretraining as a fairseq task, model and criterion."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model
from fairseq.tasks import register_task
from omegaconf import MISSING
from torch import Tensor

from s2ut.models.hubert import MaskedPrediction, hubert_model
from s2ut.training.base import Criterion, Step, TaskConfig
from s2ut.training.config import HubertConfig
from s2ut.training.excerpts import Excerpts, ExcerptTask
from s2ut.training.launch import INVERSE_SQRT, Job, launch
from s2ut.training.optimisers import assign_muon

NAME = "s2ut_hubert"


@register_task(NAME, dataclass=TaskConfig)
class HubertTask(ExcerptTask):
    SETTINGS = HubertConfig


@dataclass
class HubertModelConfig(FairseqDataclass):
    labels: int = MISSING


@register_model(NAME, dataclass=HubertModelConfig)
class HubertModel(BaseFairseqModel):
    def __init__(self, network: MaskedPrediction) -> None:
        super().__init__()
        self.network = network

    @classmethod
    def build_model(cls, cfg: HubertModelConfig, task: HubertTask) -> Self:
        hubert = hubert_model(task.settings.as_hub_config())
        if task.settings.muon:
            assign_muon(hubert, type(hubert.encoder))
        return cls(MaskedPrediction(hubert, cfg.labels))

    def export(self) -> dict[str, Tensor]:
        return self.network.hubert.state_dict()


@register_criterion(NAME, dataclass=FairseqDataclass)
class HubertCriterion(Criterion):
    def forward(self, model: HubertModel, batch: Excerpts) -> Step:
        config = self.task.settings
        masking = config.mask_starts, config.mask_frames, config.unmasked_weight
        losses = model.network.losses(batch["wave"], batch["frames"], *masking)
        return self.combine(losses, len(batch["wave"]))


def train_hubert(folder: Path, config: HubertConfig, seed: int, labels: int) -> None:
    rates, batches = {"default": config.lr}, {"batch_size": config.batch_size}
    job = Job(NAME, "pretraining HuBERT", {"labels": labels}, rates, INVERSE_SQRT, batches)
    launch(job, folder, config, seed)
