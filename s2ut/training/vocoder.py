"""The vocoder as a fairseq task, model and criterion, with either generator."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model
from fairseq.tasks import register_task
from omegaconf import MISSING
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.parametrizations import weight_norm

from s2ut.models.discriminators import Discriminators, LogMel
from s2ut.models.losses import Loss
from s2ut.models.vocoder import HiFiGAN, LightBlock, Vocoder
from s2ut.training.base import SAMPLES, Criterion, Step, TaskConfig
from s2ut.training.config import VocoderConfig
from s2ut.training.excerpts import Excerpts, ExcerptTask
from s2ut.training.launch import Job, launch
from s2ut.training.optimisers import assign_muon, assign_optimiser

NAME = "s2ut_vocoder"
SAMPLE_UNITS = 300


@register_task(NAME, dataclass=TaskConfig)
class VocoderTask(ExcerptTask):
    SETTINGS = VocoderConfig

    @torch.no_grad()
    def samples(self, model: Any) -> Iterator[np.ndarray]:
        dev, device = self.datasets["dev"], next(model.parameters()).device
        for key in dev.keys[:SAMPLES]:
            units = torch.tensor(dev.units[key][None, :SAMPLE_UNITS, 0], device=device).long()
            yield model.vocoder.speak(units, units >= 0, dev.voices.get(key, 0))[0].cpu().numpy()

    def backward(self, loss: tuple[Tensor, Tensor], model: Any, scale: float) -> None:
        """The generator's loss and the discriminators'. Each reaches only its own weights.

        Both sides step from the same forward pass. The published trainer steps the discriminators
        first, which takes a second pass through them.
        """
        generating, judging = (part * scale for part in loss)
        adversarial = model.is_adversarial()
        generating.backward(inputs=list(model.vocoder.parameters()), retain_graph=adversarial)
        if adversarial:
            judging.backward(inputs=list(model.discriminators.parameters()))


@dataclass
class VocoderModelConfig(FairseqDataclass):
    clusters: int = MISSING
    voices: int = 1


@register_model(NAME, dataclass=VocoderModelConfig)
class VocoderModel(BaseFairseqModel):
    def __init__(self, config: VocoderConfig, clusters: int, voices: int) -> None:
        super().__init__()
        self.vocoder = Vocoder(config.generator, clusters, voices)
        if isinstance(self.vocoder.generator, HiFiGAN):
            for module in list(self.vocoder.generator.modules()):
                if isinstance(module, nn.Conv1d | nn.ConvTranspose1d):
                    weight_norm(module)
        if config.muon:
            assign_muon(self.vocoder, LightBlock)
        self.adversarial_from, self.updates = config.adversarial_from, 0
        if self.adversarial_from is not None:
            self.discriminators = Discriminators(config.discriminator_channels)
            assign_optimiser(self.discriminators.parameters(), "discriminators")

    @classmethod
    def build_model(cls, cfg: VocoderModelConfig, task: VocoderTask) -> Self:
        return cls(task.settings, cfg.clusters, cfg.voices)

    def set_num_updates(self, updates: int) -> None:
        self.updates = updates

    def is_adversarial(self) -> bool:
        start = self.adversarial_from
        return self.training and start is not None and self.updates >= start

    def export(self) -> dict[str, Tensor]:
        """The vocoder alone, with its weight norm folded in."""
        weights = {
            k: v for k, v in self.vocoder.state_dict().items() if "parametrizations" not in k
        }
        for name, module in self.vocoder.named_modules():
            if parametrize.is_parametrized(module):
                weights[f"{name}.weight"] = torch.as_tensor(module.weight)
        return weights


@register_criterion(NAME, dataclass=FairseqDataclass)
class VocoderCriterion(Criterion):
    """Mel distance and durations, then least-squares GAN and feature matching."""

    def __init__(self, task: VocoderTask) -> None:
        super().__init__(task)
        self.mel = LogMel()

    def forward(self, model: VocoderModel, batch: Excerpts) -> Step:
        config, vocoder, rows = self.task.settings, model.vocoder, len(batch["wave"])
        wave, real = vocoder(batch["frames"], batch["voice"]), batch["durations"] > 0
        timing = vocoder.durations.loss(vocoder.embed(batch["units"]), real, batch["durations"])
        means = {
            "mel": (F.l1_loss(self.mel(wave), self.mel(batch["wave"])), config.mel_weight),
            "durations": (timing / real.sum(), config.duration_weight),
        }
        judging = wave.new_zeros(())
        if model.is_adversarial():
            fooling = matching = judging
            truths, fakes = model.discriminators(batch["wave"]), model.discriminators(wave)
            for truth, fake in zip(truths, fakes, strict=True):
                on_truth, on_fake = truth[-1].float(), fake[-1].float()
                judging = judging + (1 - on_truth).square().mean() + on_fake.square().mean()
                fooling = fooling + (1 - on_fake).square().mean()
                for wanted, got in zip(truth, fake, strict=True):
                    matching = matching + (got - wanted.detach()).abs().mean(dtype=torch.float32)
            means["adversarial"] = fooling, 1.0
            means["features"] = matching, config.feature_weight
            means["discriminators"] = judging.detach(), 0.0
        losses = {name: Loss(mean * rows, rows, weight) for name, (mean, weight) in means.items()}
        total, size, log = self.combine(losses, rows)
        return (total, judging * rows), size, log


def train_vocoder(
    folder: Path, config: VocoderConfig, seed: int, clusters: int, voices: int
) -> None:
    groups = ["default"] if config.adversarial_from is None else ["default", "discriminators"]
    job = Job(
        NAME,
        "training the vocoder",
        model={"clusters": clusters, "voices": voices},
        rates=dict.fromkeys(groups, config.lr),
        schedule={
            "_name": "step",
            "lr_decay": config.lr_decay,
            "lr_deacy_period": config.lr_decay_every,  # fairseq's spelling
        },
        batches={"batch_size": config.batch_size},
    )
    launch(job, folder, config, seed)
