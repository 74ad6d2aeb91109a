"""What `s2ut translate` is pointed at: recordings, folders of them, and lists of their names."""

from collections.abc import Sequence
from pathlib import Path

from s2ut.audio import files as audio
from s2ut.corpora.lists import read_list, stem
from s2ut.errors import UserError, refuse
from s2ut.inference.outputs import Source

LIST_SUFFIXES = (".tsv", ".csv", ".txt")


def _listed(path: Path) -> list[Source]:
    problems: list[str] = []
    rows = read_list(path, problems)
    refuse(problems, str(path))
    return [Source(row.id, row.src_audio) for row in rows if row.src_audio]


def gather(inputs: Sequence[Path], out: Path | None = None) -> list[Source]:
    """The translations that `out` holds are left out of a folder that lies above it."""
    sources, earlier = [], out and out.resolve()
    for path in inputs:
        if path.is_dir():
            found = [
                Source(audio.name_within(path, file), file)
                for file in audio.find(path)
                if not (
                    path.resolve() != file.parent.resolve() == earlier and audio.is_signed(file)
                )
            ]
        elif path.suffix.lower() in LIST_SUFFIXES:
            found = _listed(path)
        else:
            found = [Source(stem(path), path)]
        if not found:
            raise UserError(f"{path} has no recordings (WAV, FLAC, MP3 or Ogg)")
        sources += found
    return sources
