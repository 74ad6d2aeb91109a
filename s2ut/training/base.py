"""What our fairseq tasks, models and criteria have in common."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from operator import not_
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.criterions import FairseqCriterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from fairseq.tasks import FairseqTask
from omegaconf import MISSING
from torch import nn

from s2ut import team
from s2ut.audio.files import RATE
from s2ut.devices import autocast
from s2ut.errors import UserError
from s2ut.models.losses import Loss
from s2ut.models.registry import from_fields
from s2ut.models.weights import save_weights
from s2ut.progress import say
from s2ut.training.config import LoopConfig
from s2ut.training.history import Validation, read_history, record
from s2ut.training.trainer import board

SAMPLES = 3
Step = tuple[Any, int, dict[str, Any]]
"""What fairseq takes from a criterion: the summed loss, what to divide it by, and a log."""


@dataclass
class TaskConfig(FairseqDataclass):
    folder: str = MISSING
    """Holds `train.json` and `dev.json`, and gets the history and the snapshots."""
    settings: Any = None
    """The fields of the task's `LoopConfig`."""
    seed: int = 1
    # Read by fairseq: draw new batches, and tell the loaders, at each epoch.
    rebuild_batches: bool = True
    persistent_workers: bool = False


class Criterion(FairseqCriterion):
    """Sums named loss terms, and logs each one's mean."""

    @staticmethod
    def combine(losses: dict[str, Loss], rows: int) -> Step:
        total = torch.stack([t.weight * t.total for t in losses.values() if t.weight]).sum()
        size = next((int(loss.items) for loss in losses.values() if loss.items), 1)
        log: dict[str, Any] = {"ntokens": size, "nsentences": rows}
        for name, loss in {"loss": Loss(total, size), **losses}.items():
            log[name], log[f"{name}/items"] = loss.total.detach(), loss.items
        return total, size, log

    @classmethod
    def reduce_metrics(cls, logs: list[dict[str, Any]]) -> None:
        counts = sorted({key for log in logs for key in log if key.endswith("/items")})
        for name in (key.removesuffix("/items") for key in counts):
            if items := float(sum(log.get(f"{name}/items", 0) for log in logs)):
                total = float(sum(log.get(name, 0) for log in logs))
                metrics.log_scalar(name, total / items, items, round=4)


class Task(FairseqTask):
    """Runs the criterion in mixed precision and within memory, and keeps snapshots.

    Its model has `export()`, which gives the weights as inference wants them.
    """

    SETTINGS: type[LoopConfig]
    settings: Any

    def __init__(self, cfg: TaskConfig) -> None:
        super().__init__(cfg)
        self.folder, self.settings = Path(cfg.folder), from_fields(self.SETTINGS, cfg.settings)
        history = read_history(self.folder)
        self.earlier_seconds = history[-1].seconds if history else 0.0
        self.started: float | None = None
        self.parts = 1
        """How many pieces a batch is cut into, to fit in memory."""
        self._update = self._batches = -1
        self._loss, self._items = 0.0, 0

    def autocast(self, model: nn.Module) -> torch.autocast:
        return autocast(next(model.parameters()).device, self.settings.precision)

    def backward(self, loss: Any, model: Any, scale: float) -> None:
        (loss * scale).backward()

    def train_step(
        self,
        sample: Any,
        model: Any,
        criterion: Any,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> Step:
        self.started = self.started or time.monotonic()
        model.set_num_updates(update_num)
        # A batch's dropout and augmentation depend on its place in the update, so that several
        # processes draw what one would draw in turn.
        self._batches = self._batches + 1 if update_num == self._update else 0
        self._update, place = update_num, self._batches * team.size() + team.rank()
        seed = np.random.SeedSequence([self.cfg.seed, update_num, place]).generate_state(1)[0]
        torch.manual_seed(int(seed))
        weights = list(model.parameters())
        earlier = [weight.grad for weight in weights]

        def attempt(parts: list[Any]) -> list[Step]:
            model.zero_grad()  # a pass that ran out of memory may have left some gradients
            steps = []
            for part in parts:
                with self.autocast(model):
                    loss, size, log = criterion(model, part)
                self.backward(loss, model, 0.0 if ignore_grad else 1.0)
                steps.append((None, size, log))
            return steps

        step = self._within_memory(attempt, sample)
        for weight, gradient in zip(weights, earlier, strict=True):
            if gradient is not None:
                weight.grad = gradient if weight.grad is None else gradient.add_(weight.grad)
        self._loss, self._items = self._loss + step[2]["loss"], self._items + step[1]
        return step

    def valid_step(self, sample: Any, model: Any, criterion: Any) -> Step:
        with self.autocast(model):
            return self._within_memory(lambda parts: [criterion(model, p) for p in parts], sample)

    def _within_memory(self, attempt: Callable[[list[Any]], list[Step]], batch: Any) -> Step:
        """Cut the batch up until its pieces fit. fairseq would skip it, and say nothing."""
        rows = next(len(tensor) for tensor in batch.values() if tensor is not None)
        while True:
            count = -(-rows // self.parts)
            parts = [
                {k: None if v is None else v[first : first + count] for k, v in batch.items()}
                for first in range(0, rows, count)
            ]
            try:
                _, sizes, logs = zip(*attempt(parts), strict=True)
                names = dict.fromkeys(name for log in logs for name in log)
                return None, sum(sizes), {n: sum(log.get(n, 0) for log in logs) for n in names}
            except torch.OutOfMemoryError as error:
                if count == 1:
                    raise UserError(
                        "Even one row doesn't fit in the GPU's memory. Use a smaller model, or "
                        "shorter rows (train.max_seconds)."
                    ) from error
                self.parts *= 2
                say(f"  out of memory: each batch is now worked through in {self.parts} pieces")

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        if team.size() > 1:
            # Summing over processes gave zeros to the weights that no batch used, such as frozen
            # ones. With a gradient of zero instead of none, they would decay.
            weights = [weight for weight in model.parameters() if weight.grad is not None]
            used = torch.stack([weight.grad.any() for weight in weights]).tolist()
            for weight in compress(weights, map(not_, used)):
                weight.grad = None
        optimizer.step()

    def samples(self, model: Any) -> Iterable[np.ndarray]:
        """Speech to listen to after a validation."""
        return []

    def post_validate(self, model: Any, stats: dict[str, Any], _meters: Any) -> None:
        others = ("wps", "wpb", "bsz", "num_updates", "best_loss", "best_score")
        losses = {name: float(value) for name, value in stats.items() if name not in others}
        if not math.isfinite(losses["loss"]):  # before fairseq saves these weights over good ones
            raise FloatingPointError
        seconds = self.earlier_seconds + time.monotonic() - (self.started or time.monotonic())
        mean = round(float(self._loss) / self._items, 4) if self._items else None
        validation = Validation(stats["num_updates"], round(seconds, 1), losses, mean)
        self._loss, self._items = 0.0, 0

        def keep() -> None:
            save_weights(validation.snapshot(self.folder), model.export())
            record(self.folder, validation)
            for number, wave in enumerate(self.samples(model), 1):
                name, sound = f"sample {number}", wave.clip(-1, 1)
                board(self.folder, "dev").add_audio(name, sound, validation.updates, RATE)

        team.alone(keep)
