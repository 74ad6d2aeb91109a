"""Translating files into a folder: `<name>.wav` for each, and `translations.tsv`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from s2ut import team
from s2ut.audio import files as audio
from s2ut.batching import chunks, map_threads
from s2ut.errors import UserError
from s2ut.formats.files import safe_names
from s2ut.formats.tables import write_table
from s2ut.progress import track

if TYPE_CHECKING:
    from s2ut.inference.translator import Translator

TABLE = "translations.tsv"
COLUMNS = ("id", "audio", "units", "text", "note")
AT_ONCE = 128


@dataclass(frozen=True)
class Source:
    id: str
    path: Path


def file_names(ids: Iterable[str]) -> list[str]:
    return [f"{name}.wav" for name in safe_names(ids)]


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
    translator: "Translator", sources: Sequence[Source], folder: Path, **choices: str | None
) -> list[str]:
    """Every source gets a row, in order. Returns the reasons of those that couldn't be read."""
    translator.choose(**choices)
    folder.mkdir(parents=True, exist_ok=True)

    def work(shard: Sequence[tuple[Source, str]]) -> Iterator[list[str]]:
        clips = track(
            map_threads(_read, (source for source, _ in shard)), "translating", len(shard)
        )
        for batch in chunks(zip(shard, clips, strict=True), AT_ONCE):
            readable = [clip for _, clip in batch if not isinstance(clip, UserError)]
            results = iter(translator.translate(readable, audio.RATE, **choices))
            for (source, name), clip in batch:
                if isinstance(clip, UserError):
                    yield [source.id, "", "", "", str(clip), ""]
                    continue
                result = next(results)
                result.save(folder / name)
                units = " ".join(map(str, result.units))
                yield [source.id, name, units, result.text, result.note, result.transcript]

    names = file_names(source.id for source in sources)
    rows = team.spread(work, list(zip(sources, names, strict=True)))
    columns = (*COLUMNS, "transcript") if translator.is_cascade else COLUMNS
    team.alone(lambda: write_table(folder / TABLE, columns, [row[: len(columns)] for row in rows]))
    return [note for _, name, _, _, note, _ in rows if not name]
