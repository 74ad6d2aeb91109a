"""A run's folder, in which each piece of work is done once.

A piece of work lives in `<stage>/<fingerprint>/`, named after everything that decides its result.
`done.json` marks the folder as whole, and says what it was made from.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from s2ut import team
from s2ut.allocator import keep_freed_memory
from s2ut.formats.files import fingerprint, read_json, remove_temporaries, write_json
from s2ut.progress import say
from s2ut.training.config import NEUTRAL_SETTINGS, STOP_SETTINGS, LoopConfig
from s2ut.training.history import furthest, to_average
from s2ut.training.process import import_fairseq

DONE, WEIGHTS = "done.json", "weights.safetensors"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The system frees the lock if this process dies."""
    if not team.leads():  # the leader holds it for the team
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Another run is working in {folder}. Waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class Workspace:
    def __init__(self, root: Path, work: Path | None = None) -> None:
        """`root` is the run's own folder, and `work` the one for the stages, if it is another."""
        self.root, self.work = root, work or root
        self.before_work: Callable[[], None] | None = None
        """Called once, before the next piece of work that is not yet done."""
        self.pieces: list[Path] = []
        """The folder of each piece of work that has been asked for."""
        self.trainings: dict[str, Path] = {}
        """By title, the folder in which each training worked."""

    def seconds(self) -> dict[str, float]:
        """What each stage's work took when it was done."""
        spent: dict[str, float] = defaultdict(float)
        for folder in (folder for folder in dict.fromkeys(self.pieces) if (folder / DONE).exists()):
            done = read_json(folder / DONE)
            # A training that was interrupted knows its earlier sittings.
            spent[done["what"].split(":")[0]] += max(done["seconds"], furthest(folder.parent)[1])
        return spent

    def stage(
        self,
        stage: str,
        title: str,
        inputs: Any,
        make: Callable[[Path], None],
        shared: bool = False,
    ) -> Path:
        """The folder that `make` has filled for these inputs, in this run or an earlier one.

        After an interruption, `make` gets the same folder with what it had written. The team's
        leader calls it, or every process if it is `shared`.
        """
        folder = self.work / stage / fingerprint([title, inputs])
        work = partial(make, folder)
        self._once(
            folder, folder, f"{stage}: {title}", work if shared else lambda: team.alone(work)
        )
        return folder

    def note(self, name: str) -> Path:
        """Where the run leaves a file about its corpus, for people to read."""
        (self.root / "prepare").mkdir(parents=True, exist_ok=True)
        return self.root / "prepare" / name

    def _once(self, folder: Path, lock: Path, title: str, make: Callable[[], None]) -> None:
        self.pieces.append(folder)
        if team.alone((folder / DONE).exists):
            say(f"{title}: already done")
            return
        if self.before_work is not None:
            check, self.before_work = self.before_work, None
            team.alone(check)
        with locked(lock):
            if not team.alone((folder / DONE).exists):
                say(title)
                team.alone(lambda: remove_temporaries(lock))
                started = time.monotonic()
                make()
                seconds = round(time.monotonic() - started, 1)
                team.alone(lambda: write_json(folder / DONE, {"what": title, "seconds": seconds}))
                if seconds >= 10:
                    say(f"  took {seconds:.0f} s")

    def training(
        self,
        stage: str,
        title: str,
        inputs: dict[str, Any],
        config: LoopConfig,
        train: Callable[[Path], None],
        codebooks: list[str],
    ) -> Path:
        """The folder with the final weights, inside the folder that `train` works in.

        That outer folder's name leaves out the stop settings, so a larger `max_updates` goes on
        from its last checkpoint. A smaller one can't, and starts a folder of its own.
        """
        settings = {k: v for k, v in asdict(config).items() if k not in NEUTRAL_SETTINGS}
        stop = {name: settings.pop(name) for name in STOP_SETTINGS}
        name = f"result-{fingerprint(stop)}"
        base = self.work / stage / fingerprint([title, inputs, settings, None])
        folder = team.alone(lambda: _choose_folder(base, name, config))
        result, self.trainings[title] = folder / name, folder

        def make() -> None:
            team.alone(lambda: write_json(folder / "settings.json", {**inputs, "training": config}))
            import_fairseq()
            keep_freed_memory()
            train(folder)
            team.alone(average)

        def average() -> None:
            from s2ut.models.weights import average_weights, save_weights

            chosen = to_average(folder, config.average, config.average_of)
            result.mkdir(exist_ok=True)
            weights = average_weights([validation.snapshot(folder) for validation in chosen])
            save_weights(result / WEIGHTS, weights, codebooks)
            write_json(result / "averaged.json", chosen)
            updates = ", ".join(str(n) for n in sorted(v.updates for v in chosen))
            kept = (
                "the mean of the weights at updates" if len(chosen) > 1 else "the weights of update"
            )
            say(f"  kept {kept} {updates}")

        self._once(result, folder, f"{stage}: {title}", make)
        return result


def _choose_folder(base: Path, result: str, config: LoopConfig) -> Path:
    """Of `base` and its numbered siblings: the one with this result, or else the one that is
    furthest along without being past where `config` stops, or else a new one."""
    folders = [base, *sorted(base.parent.glob(f"{base.name}-*"))]
    # The validation that a time limit brings about comes just after that limit.
    most_seconds = 66 * config.max_minutes + 5 if config.max_minutes else math.inf
    usable = {}
    for folder in folders:
        if (folder / result / DONE).exists():
            return folder
        updates, seconds = furthest(folder)
        if updates <= config.max_updates and seconds <= most_seconds:
            usable[folder] = updates
    new = base.with_name(f"{base.name}-{len(folders) + 1}")
    return max(usable, key=usable.__getitem__, default=new)
