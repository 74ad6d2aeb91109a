"""Translating files into a folder: `<name>.wav` for each, and `translations.tsv`."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from s2ut import team
from s2ut.audio.files import is_signed
from s2ut.audio.sources import Speech, read
from s2ut.batching import chunks, map_threads
from s2ut.errors import UserError
from s2ut.formats.files import safe_names
from s2ut.formats.tables import write_table
from s2ut.progress import track

if TYPE_CHECKING:
    from s2ut.inference.translator import Translator

TABLE = "translations.tsv"
COLUMNS = ("id", "audio", "units", "text", "note")
READ_AHEAD = 16 << 20  # bytes of files, so that long recordings are read one at a time


@dataclass(frozen=True)
class Source:
    id: str
    path: Path


def _size(source: Source) -> int:
    return source.path.stat().st_size if os.path.isfile(source.path) else 0  # noqa: PTH113


def file_names(ids: Iterable[str]) -> list[str]:
    return [f"{name}.wav" for name in safe_names(ids)]


def check_outputs(sources: Sequence[Source], folder: Path, lists: Sequence[Path] = ()) -> None:
    """Refuse a folder in which an output would replace an input, or any other recording."""
    inputs = {path.resolve() for path in [*(source.path for source in sources), *lists]}
    for name in [*file_names(source.id for source in sources), TABLE]:
        if (folder / name).resolve() in inputs:
            raise UserError(
                f"The output {folder / name} would replace an input. Use another --out."
            )
        if name != TABLE and (folder / name).exists() and not is_signed(folder / name):
            raise UserError(f"{folder / name} exists, and is no translation. Use another --out.")


def translate_files(
    translator: "Translator", sources: Sequence[Source], folder: Path, **choices: str | None
) -> list[str]:
    """Every source gets a row, in order. Returns the reasons of those that couldn't be read."""
    pair, voice = translator.choose(**choices)
    folder.mkdir(parents=True, exist_ok=True)

    def load(source: Source) -> Speech | UserError:
        try:
            return translator.checked(read(source.path))
        except UserError as error:
            return error

    def work(shard: Sequence[tuple[Source, str]]) -> list[list[str]]:
        rows, waiting = [], deque[list[str]]()

        def readable() -> Iterator[Speech]:
            groups = chunks((source for source, _ in shard), READ_AHEAD, _size)
            clips = (clip for group in groups for clip in map_threads(load, group))
            for (source, name), clip in zip(
                shard, track(clips, "translating", len(shard)), strict=True
            ):
                if isinstance(clip, UserError):
                    rows.append([source.id, "", "", "", str(clip), ""])
                else:
                    rows.append([source.id, name])
                    waiting.append(rows[-1])
                    yield clip

        for result in translator.stream(readable(), pair, voice):
            row = waiting.popleft()
            result.save(folder / row[1])
            row += [" ".join(map(str, result.units)), result.text, result.note, result.transcript]
        return rows

    names = file_names(source.id for source in sources)
    rows = team.spread(work, list(zip(sources, names, strict=True)))
    columns = (*COLUMNS, "transcript") if translator.is_cascade else COLUMNS
    team.alone(lambda: write_table(folder / TABLE, columns, [row[: len(columns)] for row in rows]))
    return [note for _, name, _, _, note, _ in rows if not name]
