"""Handing a job to fairseq's training loop, inside this process."""

import json
import logging
import math
import os
import pickle
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from fairseq.dataclass.configs import FairseqConfig
from fairseq_cli import train as fairseq_train
from omegaconf import DictConfig, OmegaConf

from s2ut import team
from s2ut.batching import usable_cores
from s2ut.errors import UserError
from s2ut.formats.files import remove_temporaries
from s2ut.progress import Progress, say
from s2ut.training.config import LoopConfig
from s2ut.training.history import Validation, read_history, stalled
from s2ut.training.optimisers import ADAMW, MUON
from s2ut.training.trainer import mended

NEVER = 10**9
INVERSE_SQRT = {"_name": "inverse_sqrt", "warmup_init_lr": 1e-7}


@dataclass(frozen=True)
class Job:
    name: str
    """What its task, model and criterion are registered as."""
    title: str
    model: dict[str, Any]
    rates: dict[str, float]
    """The peak learning rate of each optimiser but Muon."""
    schedule: dict[str, Any]
    batches: dict[str, Any]
    update_freq: int = 1
    scored: bool = False
    """Whether its validations have a `score`."""


def fairseq_config(job: Job, folder: Path, config: LoopConfig, seed: int) -> DictConfig:
    optimiser = {name: getattr(config, name) for name in ("betas", "weight_decay", "precision")}
    schedule = {**job.schedule, "warmup_updates": max(config.warmup_updates, 1)}
    rates = job.rates | ({MUON: config.lr * config.muon} if config.muon else {})
    groups = {
        group: {
            "optimizer": {**optimiser, "_name": MUON if group == MUON else ADAMW, "lr": [rate]},
            "lr_scheduler": schedule,
        }
        for group, rate in rates.items()
    }
    workers = min(max(usable_cores() - 1, 1), 8) if torch.cuda.is_available() else 0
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
        "distributed_training": {
            "distributed_world_size": team.size(),
            "distributed_rank": team.rank(),
            # It sums the gradients once the update's batches are done, so a batch may leave some
            # weights unused, or need several backward passes.
            "ddp_backend": "legacy_ddp",
        },
        "dataset": {
            **job.batches,
            "valid_subset": "dev",
            "required_batch_size_multiple": 1,  # above 1, fairseq drops the batches that don't fit
            "num_workers": workers if config.workers is None else config.workers,
            "data_buffer_size": 0,  # the loaders work ahead already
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
            "best_checkpoint_metric": "score" if job.scored else "loss",
            "maximize_best_checkpoint_metric": job.scored,
        },
    }
    merged = OmegaConf.merge(OmegaConf.structured(FairseqConfig), settings)
    plain = OmegaConf.create(OmegaConf.to_container(merged, resolve=True, enum_to_str=True))
    assert isinstance(plain, DictConfig)
    return plain


class LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk stops the training. The usual handler prints a traceback, and goes on."""
        raise


class Watcher(logging.Handler):
    """Shows fairseq's periodic statistics as a progress bar."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress, self.dev = progress, ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "dev":
            stats = json.loads(record.getMessage())
            names = (name for name in ("loss", "score") if f"dev_{name}" in stats)
            self.dev = "".join(f", dev {name} {float(stats[f'dev_{name}']):.3f}" for name in names)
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


def _saved_updates(folder: Path) -> int:
    last = folder / "checkpoints" / "checkpoint_last.pt"
    if not last.exists():
        return 0
    try:
        state = torch.load(last, map_location="cpu", weights_only=True, mmap=True)
        return state["optimizer_history"][-1]["num_updates"]
    except (pickle.UnpicklingError, RuntimeError, LookupError, TypeError, OSError) as error:
        raise UserError(
            f"{last} is damaged, or holds more than weights and settings. Copy an earlier "
            "checkpoint of that folder over it, or delete it to train from the start."
        ) from error


def launch(job: Job, folder: Path, config: LoopConfig, seed: int) -> None:
    """Train in `folder`, going on from its last checkpoint, until a stop setting is reached."""
    # The one class in fairseq's checkpoints that PyTorch's safe loader doesn't know.
    torch.serialization.add_safe_globals([defaultdict])
    done, history = team.alone(lambda: (_saved_updates(folder), read_history(folder)))
    history = [validation for validation in history if validation.updates <= done]
    out_of_time = history and config.max_minutes and history[-1].seconds >= 60 * config.max_minutes
    if done < config.max_updates and not out_of_time and not stalled(history, config.patience):
        _train(job, folder, config, seed, history, done)
        history = read_history(folder)
    if stalled(history, config.patience):
        say(
            f"  stopped at update {history[-1].updates}, after {config.patience} validations with "
            "nothing better on dev. To go on, raise patience."
        )


def _train(
    job: Job, folder: Path, config: LoopConfig, seed: int, history: list[Validation], done: int
) -> None:
    if done:
        say(f"  going on from update {done}")
    seconds = 60 * (config.max_minutes or math.inf) - (history[-1].seconds if history else 0)
    team.alone(lambda: remove_temporaries(folder / "checkpoints"))
    log = LogFile(folder / "train.log" if team.leads() else os.devnull, encoding="utf-8")
    log.setFormatter(logging.Formatter("%(asctime)s | %(name)s | %(message)s"))
    with (
        Progress(job.title, config.max_updates, done, seconds) as progress,
        _logging_to(log, Watcher(progress)),
        mended(folder, config.patience),
    ):
        try:
            fairseq_train.main(fairseq_config(job, folder, config, seed))
        except FloatingPointError as error:
            raise UserError(
                f"The loss diverged while {job.title}. Try a lower lr or more warmup_updates. "
                f"The log and any good checkpoint are in {folder}."
            ) from error
