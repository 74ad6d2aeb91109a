"""Handing a job to fairseq's training loop, inside this process."""

import json
import logging
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from fairseq import checkpoint_utils, trainer
from fairseq.dataclass.configs import FairseqConfig
from fairseq.logging import progress_bar
from fairseq.optim.composite import FairseqCompositeOptimizer
from fairseq_cli import train as fairseq_train
from omegaconf import DictConfig, OmegaConf

from s2ut.errors import UserError
from s2ut.formats.files import copy_file
from s2ut.progress import Progress, say
from s2ut.training.config import LoopConfig
from s2ut.training.history import Validation, read_history

NEVER = 10**9


@dataclass(frozen=True)
class Job:
    name: str
    """What its task, model and criterion are registered as."""
    title: str
    model: dict[str, Any]
    rates: dict[str, float]
    """The peak learning rate of each optimiser."""
    schedule: dict[str, Any]
    batches: dict[str, Any]
    update_freq: int = 1


def fairseq_config(job: Job, folder: Path, config: LoopConfig, seed: int) -> DictConfig:
    optimiser = {"_name": "s2ut_adamw", "betas": config.betas, "weight_decay": config.weight_decay}
    schedule = {**job.schedule, "warmup_updates": max(config.warmup_updates, 1)}
    groups = {
        group: {"optimizer": {**optimiser, "lr": [rate]}, "lr_scheduler": schedule}
        for group, rate in job.rates.items()
    }
    workers = 4 if torch.cuda.is_available() else 0
    settings = {
        "task": {
            "_name": job.name,
            "folder": str(folder),
            "settings": asdict(config),
            "seed": seed,
        },
        "model": {"_name": job.name, **job.model},
        "criterion": {"_name": job.name},
        "optimizer": {"_name": "composite", "groups": groups},
        "lr_scheduler": {"_name": "pass_through"},
        "common": {
            "seed": seed,
            "log_format": "json",
            "log_interval": config.log_every,
            "tensorboard_logdir": str(folder / "tensorboard"),
        },
        "distributed_training": {"distributed_world_size": 1},
        "dataset": {
            **job.batches,
            "valid_subset": "dev",
            "required_batch_size_multiple": 1,
            "num_workers": workers if config.workers is None else config.workers,
            "data_buffer_size": 0,
            "validate_interval": NEVER,  # in epochs; we count in updates
            "validate_interval_updates": config.validate_every,
        },
        "optimization": {
            "max_update": config.max_updates,
            "stop_time_hours": (config.max_minutes or 0) / 60,
            "clip_norm": config.clip_norm,
            "update_freq": [job.update_freq],
            "lr": [config.lr],
        },
        "checkpoint": {
            "save_dir": str(folder / "checkpoints"),
            "save_interval": NEVER,
            "save_interval_updates": config.validate_every,
            "keep_interval_updates": 1,
            "no_epoch_checkpoints": True,
            "patience": config.patience,
        },
    }
    merged = OmegaConf.merge(OmegaConf.structured(FairseqConfig), settings)
    plain = OmegaConf.create(OmegaConf.to_container(merged, resolve=True, enum_to_str=True))
    assert isinstance(plain, DictConfig)
    return plain


class Watcher(logging.Handler):
    """Shows fairseq's periodic statistics as a progress bar."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress, self.dev = progress, ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "dev":
            self.dev = f", dev loss {float(json.loads(record.getMessage())['dev_loss']):.3f}"
        elif record.name == "train_inner":
            stats = json.loads(record.getMessage())
            note = f"loss {float(stats['loss']):.3f}{self.dev}"
            self.progress.update(int(stats["num_updates"]), note)


@contextmanager
def _logging_to(*handlers: logging.Handler) -> Iterator[None]:
    """fairseq's messages go to these handlers, and no further."""
    loggers = [logging.getLogger(name) for name in ("fairseq", "fairseq_cli")]
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = list(handlers), False
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*pin_memory.*")
            warnings.filterwarnings("ignore", module="fairseq")
            yield
    finally:
        for logger in loggers:
            logger.handlers, logger.propagate = [], True
        for handler in handlers:
            handler.close()


def _since_best(history: list[Validation]) -> tuple[float | None, int]:
    """The best dev loss, and how many validations have followed it."""
    losses = [validation.losses["loss"] for validation in history]
    return (min(losses), len(losses) - 1 - losses.index(min(losses))) if losses else (None, 0)


def _copy_checkpoint(source: str, target: str, overwrite: bool) -> bool:
    copy_file(Path(source), Path(target))
    return True


@contextmanager
def _own_state(history: list[Validation]) -> Iterator[None]:
    """fairseq expects one training to a process, and keeps some of its state in globals."""
    best, runs = _since_best(history)
    vars(checkpoint_utils.save_checkpoint).clear()
    vars(fairseq_train.should_stop_early).update(best=best, num_runs=runs)
    with (
        patch.multiple(FairseqCompositeOptimizer, optimizers={}, lr_schedulers={}),
        patch.object(progress_bar, "_tensorboard_writers", {}),
        # It copies onto checkpoint_last.pt in place, so a kill at that moment would ruin it.
        patch.object(checkpoint_utils.PathManager, "copy", _copy_checkpoint),
        # Its search for the layer that first gave NaN fails on outputs that are not tensors.
        patch.object(trainer, "NanDetector", nullcontext),
    ):
        try:
            yield
        finally:
            progress_bar._close_writers()


def _saved_updates(folder: Path) -> int:
    last = folder / "checkpoints" / "checkpoint_last.pt"
    if not last.exists():
        return 0
    state = torch.load(last, map_location="cpu", weights_only=True, mmap=True)
    return state["optimizer_history"][-1]["num_updates"]


def _stalled(history: list[Validation], config: LoopConfig) -> bool:
    return 0 < config.patience <= _since_best(history)[1]


def launch(job: Job, folder: Path, config: LoopConfig, seed: int) -> None:
    """Train in `folder`, going on from its last checkpoint, until a stop setting is reached."""
    # The one class in fairseq's checkpoints that PyTorch's safe loader doesn't know.
    torch.serialization.add_safe_globals([defaultdict])
    done = _saved_updates(folder)
    history = [validation for validation in read_history(folder) if validation.updates <= done]
    out_of_time = history and config.max_minutes and history[-1].seconds >= 60 * config.max_minutes
    if done < config.max_updates and not out_of_time and not _stalled(history, config):
        _train(job, folder, config, seed, history)
        history = read_history(folder)
    if _stalled(history, config):
        say(
            f"  stopped at update {history[-1].updates}, after {config.patience} validations with "
            "no better dev loss. To go on, raise patience."
        )


def _train(
    job: Job, folder: Path, config: LoopConfig, seed: int, history: list[Validation]
) -> None:
    if done := history[-1].updates if history else 0:
        say(f"  going on from update {done}")
    log = logging.FileHandler(folder / "train.log", encoding="utf-8")
    log.setFormatter(logging.Formatter("%(asctime)s | %(name)s | %(message)s"))
    with (
        Progress(job.title, config.max_updates, done) as progress,
        _logging_to(log, Watcher(progress)),
        _own_state(history),
    ):
        try:
            fairseq_train.main(fairseq_config(job, folder, config, seed))
        except FloatingPointError as error:
            raise UserError(
                f"The loss diverged while {job.title}. Try a lower lr or more warmup_updates. "
                f"The log and any good checkpoint are in {folder}."
            ) from error
