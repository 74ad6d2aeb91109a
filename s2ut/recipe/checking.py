"""Checking a corpus within a run. A recording is decoded again only if its file has changed."""

from collections.abc import Mapping
from pathlib import Path

from s2ut import team
from s2ut.audio import slices
from s2ut.corpora import checks
from s2ut.corpora.rows import Clip, Corpus, Rows
from s2ut.errors import refuse
from s2ut.formats.files import read_json, write_json
from s2ut.recipe.workspace import Workspace

FILE = "recordings.json"
Measured = dict[str, tuple[str, float]]
"""By a recording's stamp, its digest and seconds."""


def _stamp(path: Path) -> str:
    """What changes when a file does, even by a copy that keeps its time."""
    try:
        status = slices.container(path).stat()
    except OSError:
        return ascii(str(path))
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {str(path.absolute())!a}"


def _measured_before(stage: Path, wanted: set[str]) -> Measured:
    """By any earlier check, even one that refused its corpus."""
    found: Measured = {}
    for file in sorted(stage.glob(f"*/{FILE}"), key=lambda file: -file.stat().st_mtime)[:10]:
        if len(found) < len(wanted):
            found |= {stamp: clip for stamp, clip in read_json(file).items() if stamp in wanted}
    return found


def checked(workspace: Workspace, title: str, rows: Rows, problems: list[str]) -> Corpus:
    """The rows as utterances, or one error with every fault in them and in `problems`."""
    paths = (p for split in rows.values() for r in split for p in (r.src_audio, r.tgt_audio) if p)
    stamps = {path: _stamp(path) for path in dict.fromkeys(paths)}

    def sound(measured: Measured, faults: Mapping[Path, str]) -> Corpus:
        clips = {
            p: faults.get(p) or Clip(str(p.absolute()), *measured[s]) for p, s in stamps.items()
        }
        corpus = checks.check(rows, clips, problems)
        refuse(problems, f"The {title}")
        return corpus

    def make(folder: Path) -> None:
        measured = team.alone(lambda: _measured_before(folder.parent, set(stamps.values())))
        probed = checks.probe([path for path, stamp in stamps.items() if stamp not in measured])
        faults = {path: fault for path, fault in probed.items() if isinstance(fault, str)}
        measured |= {
            stamps[p]: (c.digest, c.seconds) for p, c in probed.items() if isinstance(c, Clip)
        }
        team.alone(lambda: write_json(folder / FILE, measured, indent=None))
        if faults:  # refused from here, so that they are tried again: ffmpeg may have come
            sound(measured, faults)

    inputs = list(stamps.values())
    folder = workspace.stage("prepare", f"checking the {title}", inputs, make, shared=True)
    return sound(read_json(folder / FILE), {})
