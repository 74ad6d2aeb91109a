"""What `s2ut translate` is pointed at: recordings, folders of them, and lists of their names."""

from collections.abc import Sequence
from pathlib import Path

from s2ut.audio import files as audio
from s2ut.corpora.readers import locate
from s2ut.errors import UserError, refuse
from s2ut.formats.files import read_lines
from s2ut.formats.tables import parse_table
from s2ut.inference.outputs import Source

LIST_SUFFIXES = (".tsv", ".csv", ".txt")
PATH_COLUMNS = ("src_audio", "audio", "path", "file", "filename", "file_name", "wav", "name", "id")


def _listed(path: Path) -> list[Source]:
    lines = read_lines(path)
    table = parse_table(path, lines, PATH_COLUMNS)
    if table is None:  # no header: a name at the start of each line
        cells = [("", name) for line in lines if (name := line.split("\t")[0].strip(' ",;'))]
    else:
        refuse(table.problems, str(path))
        column = next(name for name in PATH_COLUMNS if name in table.columns)
        ids = "id" if column != "id" else ""
        cells = [(record.cells.get(ids, ""), record.cells[column]) for record in table.records]
    files = [locate(name, path.parent) for _, name in cells]
    return [Source(id or _stem(file), file) for (id, _), file in zip(cells, files, strict=True)]


def _stem(path: Path) -> str:
    return path.stem if path.suffix.lower() in audio.SUFFIXES else path.name


def gather(inputs: Sequence[Path]) -> list[Source]:
    sources = []
    for path in inputs:
        if path.is_dir():
            found = [Source(audio.name_within(path, file), file) for file in audio.find(path)]
        elif path.suffix.lower() in LIST_SUFFIXES:
            found = _listed(path)
        else:
            found = [Source(_stem(path), path)]
        if not found:
            raise UserError(f"{path} has no recordings (WAV, FLAC, MP3 or Ogg)")
        sources += found
    return sources
