"""fairseq's trainer and loop, mended where they would lose work, and made to share a process."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from fairseq import checkpoint_utils, trainer, utils
from fairseq.distributed import utils as distributed
from fairseq.logging import progress_bar
from fairseq.optim.composite import FairseqCompositeOptimizer
from fairseq_cli import train as loop
from tensorboard.summary.writer.event_file_writer import _AsyncWriterThread
from torch.utils import data

from s2ut import team
from s2ut.formats.files import copy_file, replacing
from s2ut.training.history import mark_saved, read_history, stalled

WARNINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)
"""Ctrl-C, a polite kill, and what submitit has Slurm send before a job's time is up."""


class Trainer(trainer.Trainer):
    def train_step(self, samples: list[Any], raise_oom: bool = False) -> Any:
        # When an epoch leaves a process short of batches, fairseq pads with empty ones, and then
        # forgets the size of that process's real ones.
        return super().train_step([s for s in samples if s] or samples[:1], raise_oom=True)

    def clip_grad_norm(self, clip_norm: float) -> torch.Tensor:
        weights = [weight for weight in self.optimizer.params if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in weights], foreach=True)
        if clip_norm:
            torch.nn.utils.clip_grads_with_norm_(weights, clip_norm, norm, foreach=True)
        return norm

    def save_checkpoint(self, filename: str, extra_state: dict[str, Any]) -> str | None:
        path = Path(filename)
        if not team.leads() or path.name == "crash.pt":  # nothing can go on from that one
            return None
        state = utils.move_to_cpu(self.state_dict())
        state["extra_state"].update(extra_state)
        mark_saved(path.parent.parent, self.get_num_updates())
        with replacing(path) as temporary, temporary.open("wb") as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # it hides a full disk behind an error of its own
                raise error.__context__ or error from None
        return filename


def board(folder: Path, name: str) -> Any:
    """The TensorBoard writer of that name, which is closed with fairseq's own."""
    return progress_bar.TensorboardProgressBarWrapper(None, folder / "tensorboard")._writer(name)


def _write_events(thread: Any, usual: Any = _AsyncWriterThread.run) -> None:
    """TensorBoard's thread hands a full disk to the loop, so it needs no traceback of its own."""
    with suppress(OSError):
        usual(thread)


def _copy_checkpoint(source: str, target: str, overwrite: bool) -> bool:
    copy_file(Path(source), Path(target))
    return True


def _heed_only_the_trainer(_worker: int) -> None:
    """A scheduler's SIGTERM reaches the loaders too, whose death would spoil the last save."""

    def wait() -> None:
        while signal.sigwaitinfo([signal.SIGTERM]).si_pid != os.getppid():
            pass
        os._exit(0)

    if hasattr(signal, "sigwaitinfo"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=wait, daemon=True).start()


@contextmanager
def _saving_when_warned() -> Iterator[None]:
    """Hold a signal back until the update is done and saved. A second one acts at once."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in WARNINGS if is_main}
    caught: list[int] = []
    usual = loop.validate_and_save

    def hold(number: int, _frame: object) -> None:
        caught.append(number)
        signal.signal(number, before[signal.Signals(number)])

    def pass_on() -> None:
        while caught:
            number = caught.pop()
            signal.raise_signal(number)
            signal.signal(number, hold)  # still here, so that handler lets the work go on

    def after_update(cfg: Any, trainer: Any, task: Any, batches: Any, *rest: Any) -> Any:
        result = usual(cfg, trainer, task, batches, *rest)
        if any(team.gather(bool(caught))):
            # With no validation, which would put a snapshot of its own into the final mean.
            team.alone(
                lambda: checkpoint_utils.save_checkpoint(cfg.checkpoint, trainer, batches, None)
            )
            pass_on()
        return result

    for number in before:
        signal.signal(number, hold)
    try:
        with patch.object(loop, "validate_and_save", after_update):
            yield
        pass_on()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def mended(folder: Path, patience: int) -> Iterator[None]:
    """Within this, `fairseq_cli.train.main` may be called, as often as a run needs."""

    def should_stop(_cfg: Any, validated: float | None) -> bool:
        return validated is not None and team.alone(lambda: stalled(read_history(folder), patience))

    # It expects one training to a process, and keeps some of its state in globals.
    vars(checkpoint_utils.save_checkpoint).clear()
    with (
        patch.object(loop, "should_stop_early", should_stop),
        patch.multiple(FairseqCompositeOptimizer, optimizers={}, lr_schedulers={}),
        patch.object(progress_bar, "_tensorboard_writers", {}),
        patch.object(loop, "Trainer", Trainer),
        patch.object(_AsyncWriterThread, "run", _write_events),
        # It copies onto checkpoint_last.pt in place, so a kill at that moment would ruin it.
        patch.object(checkpoint_utils.PathManager, "copy", _copy_checkpoint),
        # Its search for the layer that first gave NaN fails on outputs that are not tensors.
        patch.object(trainer, "NanDetector", nullcontext),
        # Its own need a GPU, and a `torch.load` that runs code.
        patch.multiple(
            distributed,
            all_gather_list=lambda value, **_: team.gather(utils.move_to_cpu(value)),
            broadcast_object=lambda value, **_: team.alone(lambda: value),
        ),
        patch.object(
            data, "DataLoader", partial(data.DataLoader, worker_init_fn=_heed_only_the_trainer)
        ),
        _saving_when_warned(),
    ):
        try:
            yield
        finally:
            progress_bar._close_writers()
