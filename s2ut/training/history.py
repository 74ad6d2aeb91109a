"""A training's validations, and which of their snapshots go into the final weights."""

from dataclasses import dataclass
from pathlib import Path

from s2ut.formats.files import read_json, write_json

FILE, SAVED = "history.json", "saved.json"
KEPT = 10
"""Snapshots are kept of this many best validations, and of as many last ones."""


@dataclass(frozen=True)
class Validation:
    updates: int
    seconds: float
    """Training time so far."""
    losses: dict[str, float]
    """On dev. `loss` is the weighted sum of the others, except a translator's `score`."""
    train_loss: float | None = None
    """The mean since the last validation."""

    @property
    def rank(self) -> tuple[float, float]:
        """The lowest is the best: by score, where there is one, and then by loss."""
        return -self.losses.get("score", 0.0), self.losses["loss"]

    def snapshot(self, folder: Path) -> Path:
        return folder / "checkpoints" / f"snapshot_{self.updates}.safetensors"


def read_history(folder: Path) -> list[Validation]:
    path = folder / FILE
    return [Validation(**entry) for entry in read_json(path)] if path.exists() else []


def stalled(history: list[Validation], patience: int) -> bool:
    """Whether the last `patience` validations, if that isn't 0, have bettered no score or loss."""
    ranks = [validation.rank for validation in history]
    bests = (column.index(min(column)) for column in zip(*ranks, strict=True))
    return 0 < patience <= len(ranks) - 1 - max(bests, default=0)


def mark_saved(folder: Path, updates: int) -> None:
    write_json(folder / SAVED, updates)


def furthest(folder: Path) -> tuple[int, float]:
    """The updates that a training has reached, and its seconds at the last validation."""
    last = (read_history(folder) or [Validation(0, 0, {})])[-1]
    saved = read_json(folder / SAVED) if (folder / SAVED).exists() else 0
    return max(last.updates, saved), last.seconds


def _ranked(history: list[Validation], order: str) -> list[Validation]:
    return sorted(history, key=lambda v: v.rank if order == "best" else (-v.updates,))


def record(folder: Path, validation: Validation) -> None:
    """Add a validation whose snapshot is saved, and delete the snapshots that fall out."""
    history = [v for v in read_history(folder) if v.updates < validation.updates] + [validation]
    write_json(folder / FILE, history)
    for old in _ranked(history, "best")[KEPT:]:
        if old not in history[-KEPT:]:
            old.snapshot(folder).unlink(missing_ok=True)


def to_average(folder: Path, count: int, order: str) -> list[Validation]:
    """Up to `count` validations. Those far behind the first choice would only drag it down."""
    ranked = _ranked([v for v in read_history(folder) if v.snapshot(folder).exists()], order)
    return [v for v in ranked if 3 * v.updates >= 2 * ranked[0].updates][:count]
