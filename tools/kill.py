"""Kill the demo at random moments, and check that each rerun ends as an unbroken run does.

    python -m tools.kill --kills 50 [any.setting=value]...

The kills go round the stages and the ways to die, so that a short stage gets its share.
"""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise
from pathlib import Path
from typing import Annotated

import typer

from s2ut.cli.main import run_app
from s2ut.errors import UserError, refuse
from s2ut.formats.files import file_digest

SMALL_DEMO = """pair=hi-en corpus=demo recipe=quick
    corpus.demo.train=12 corpus.demo.dev=2 corpus.demo.test=2 corpus.demo.readings=2
    vocoder.max_updates=12 vocoder.validate_every=4
    train.max_updates=12 train.validate_every=4 train.batch_size=5
    translate.max_len_a=0 translate.max_len_b=24"""
"""Every stage of the demo, with several checkpoints and epochs, in seconds instead of minutes."""
PIECE = re.compile(r"(corpus|prepare|units|vocoder|train|translate|score): ")
WAYS = ("SIGKILL", "SIGTERM", "a full disk")

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@dataclass(frozen=True)
class Moment:
    stage: str
    piece: int
    """How many pieces of work have been announced."""
    seconds: float
    """Since the last of those."""


def _start(words: Sequence[str], out: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "s2ut", "run", *words, f"out={out}"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def results(out: Path) -> dict[str, str]:
    """The model, the scores and all the speech, by digest."""
    patterns = ("model/**/*.*", "scores.json", "translate/*/*.wav", "translate/*/*.tsv")
    found = {str(p.relative_to(out)): file_digest(p) for name in patterns for p in out.glob(name)}
    return found | {"report.html": str((out / "report.html").exists())}


def unbroken(words: Sequence[str], out: Path) -> list[Moment]:
    """Run to the end. Returns each piece of work's last moment."""
    run, marks, log = _start(words, out), [], ""
    for line in run.stdout or []:
        log += line
        if match := PIECE.match(line):
            marks.append((match[1], time.monotonic()))
    if run.wait():
        raise UserError(f"The unbroken run failed:\n{log}")
    last = max(path.stat().st_mtime for path in out.rglob("*")) - time.time() + time.monotonic()
    spans = pairwise([*marks, ("", last)])
    return [Moment(stage, n, end - start) for n, ((stage, start), (_, end)) in enumerate(spans, 1)]


def moments(pieces: Sequence[Moment], rng: random.Random) -> Iterator[Moment]:
    stages = defaultdict(list)
    for piece in pieces:
        stages[piece.stage].append(piece)
    for own in cycle(rng.sample(list(stages.values()), len(stages))):
        [piece] = rng.choices(own, [piece.seconds for piece in own])
        yield Moment(piece.stage, piece.piece, rng.uniform(0, piece.seconds))


def killed(words: Sequence[str], out: Path, moment: Moment, way: str) -> tuple[int, str]:
    """The exit status, and what it printed from that moment's piece on."""
    run, count = _start(words, out), 0
    while count < moment.piece and run.stdout and (line := run.stdout.readline()):
        count += bool(PIECE.match(line))
    time.sleep(moment.seconds)
    if way in signal.Signals.__members__:
        run.send_signal(signal.Signals[way])
    elif run.poll() is None:  # from here on no file may pass a few bytes, so writes are torn
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (16, 16))
    log = run.communicate()[0]
    return run.returncode, log


def trial(words: Sequence[str], out: Path, moment: Moment, way: str, wanted: dict[str, str]) -> str:
    """What went wrong, or nothing."""
    status = 0
    while not status:  # a quicker run than the unbroken one may end before its moment
        shutil.rmtree(out, ignore_errors=True)
        status, log = killed(words, out, moment, way)
        moment = Moment(moment.stage, moment.piece - (moment.seconds < 0.01), moment.seconds / 2)
    if "Traceback" in log:
        return f"it ended in a traceback:\n{log}"
    done = {path: path.stat().st_mtime_ns for path in out.rglob("done.json")}
    rerun = _start(words, out)
    log = rerun.communicate()[0]
    if rerun.returncode:
        return f"the rerun failed:\n{log}"
    if redone := [path for path, stamp in done.items() if path.stat().st_mtime_ns != stamp]:
        return f"finished work was done again: {redone[0].parent}"
    differing = sorted({name for name, _ in results(out).items() ^ wanted.items()})
    return f"these differ: {', '.join(differing)}" if differing else ""


def survive(words: Sequence[str], work: Path, kills: int, seed: int) -> list[str]:
    """The faults. The folder of each failed trial is kept."""
    shutil.rmtree(work / "unbroken", ignore_errors=True)
    pieces = unbroken(words, work / "unbroken")
    wanted, faults = results(work / "unbroken"), []
    schedule = zip(range(1, kills + 1), moments(pieces, random.Random(seed)), cycle(WAYS))
    for number, moment, way in schedule:
        fault = trial(words, out := work / f"kill-{number}", moment, way, wanted)
        what = (
            f"{number}: {way} in {moment.stage}, {moment.seconds:.2f} s into piece {moment.piece}"
        )
        print(f"{what}: {fault or 'the same results'}", flush=True)
        if fault:
            faults.append(f"{what}: {fault}")
        else:
            shutil.rmtree(out)
    return faults


@app.command()
def kill(
    settings: Annotated[list[str] | None, typer.Argument(help="Over the small demo's.")] = None,
    kills: Annotated[int, typer.Option(min=1)] = 50,
    seed: int = 1,
    work: Path = Path("exp/kill"),
) -> None:
    """Kill the demo, and compare each rerun with an unbroken run. It needs Linux."""
    os.environ["S2UT_BLASER"] = os.devnull
    refuse(
        survive([*SMALL_DEMO.split(), *(settings or [])], work.absolute(), kills, seed), "The demo"
    )


if __name__ == "__main__":
    run_app(app, "python -m tools.kill")
