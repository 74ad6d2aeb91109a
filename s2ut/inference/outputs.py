"""Translating files into a folder: `<name>.wav` for each, and `translations.tsv`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from s2ut.audio import files as audio
from s2ut.batching import chunks, map_threads
from s2ut.errors import UserError
from s2ut.formats.tables import write_table
from s2ut.progress import Progress

if TYPE_CHECKING:
    from s2ut.inference.translator import Translator

TABLE = "translations.tsv"
COLUMNS = ("id", "audio", "units", "text", "note")
AT_ONCE = 128
LONGEST_NAME = 200  # bytes; file systems allow 255


@dataclass(frozen=True)
class Source:
    id: str
    path: Path


def file_names(ids: Iterable[str]) -> list[str]:
    """A WAV name for each id: inside the folder, and unlike the others even ignoring case."""
    names, taken, last = [], set(), dict[str, int]()
    for text in ids:
        stem = re.sub(r'^\.|[\x00-\x1f/\\:*?"<>|]', "_", text)
        name = stem = stem.encode()[:LONGEST_NAME].decode(errors="ignore")
        while name.casefold() in taken:
            last[stem] = last.get(stem, 1) + 1
            name = f"{stem}-{last[stem]}"
        taken.add(name.casefold())
        names.append(f"{name}.wav")
    return names


def check_outputs(sources: Sequence[Source], folder: Path, lists: Sequence[Path] = ()) -> None:
    """Refuse a folder in which an output would replace one of the inputs."""
    inputs = {path.resolve() for path in [*(source.path for source in sources), *lists]}
    for name in [*file_names(source.id for source in sources), TABLE]:
        if (folder / name).resolve() in inputs:
            raise UserError(
                f"The output {folder / name} would replace an input. Use another --out."
            )


def _read(source: Source) -> audio.Samples | UserError:
    try:
        return audio.read(source.path)
    except UserError as error:
        return error


def translate_files(
    translator: "Translator", sources: Sequence[Source], folder: Path, to: str | None
) -> list[str]:
    """Every source gets a row, in order. Returns the reasons of those that couldn't be read."""
    translator.language_index(to)
    folder.mkdir(parents=True, exist_ok=True)
    names = file_names(source.id for source in sources)
    rows: list[list[str]] = []
    failures = []
    with Progress("translating", len(sources)) as progress:
        for clips in chunks(map_threads(_read, sources), AT_ONCE):
            readable = [clip for clip in clips if not isinstance(clip, UserError)]
            results = iter(translator.translate(readable, audio.RATE, to=to))
            for clip in clips:
                source, name = sources[len(rows)], names[len(rows)]
                if isinstance(clip, UserError):
                    failures.append(str(clip))
                    rows.append([source.id, "", "", "", str(clip)])
                    continue
                result = next(results)
                result.save(folder / name)
                units = " ".join(map(str, result.units))
                rows.append([source.id, name, units, result.text, result.note])
            progress.update(len(rows))
    write_table(folder / TABLE, COLUMNS, rows)
    return failures
