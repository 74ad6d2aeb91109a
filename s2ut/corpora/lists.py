"""Finding the recordings that a table or a list names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from s2ut.audio import files as audio
from s2ut.audio import slices
from s2ut.corpora.rows import Row
from s2ut.errors import UserError
from s2ut.formats.files import read_lines
from s2ut.formats.tables import parse_table

PATH_COLUMNS = ("src_audio", "audio", "path", "file", "filename", "file_name", "wav", "name", "id")
WHOLE_NAME = re.compile(
    rf'("[^"]*"|.*?({"|".join(map(re.escape, audio.SUFFIXES))}))(?= *[,;])', re.I
)
ENDINGS = [ending for low in sorted(audio.SUFFIXES, reverse=True) for ending in (low, low.upper())]


def stem(path: Path) -> str:
    return path.stem if path.suffix.lower() in audio.SUFFIXES else path.name


def _spellings(name: str) -> Iterator[str]:
    places = [name]
    if re.match(r"[A-Za-z]:/|//", name):  # from Windows: the corpus has been copied since
        parts = [part for part in name.split("/") if part][-10:]
        places += ["/".join(parts[first:]) for first in range(1, len(parts))]
    for place in places:
        # macOS stores a nukta or an accent apart from its letter.
        forms = place, unicodedata.normalize("NFC", place), unicodedata.normalize("NFD", place)
        for form in dict.fromkeys(forms):
            start, dot, ending = form.rpartition(".")
            if (suffix := dot + ending.lower()) in audio.SUFFIXES:
                yield from (form, start + suffix, start + suffix.upper(), f"{form}.wav")
            else:
                yield from (form + ending for ending in ("", *ENDINGS))


def locate(name: str, folder: Path) -> Path:
    """The recording that a table in `folder` means, even by a Windows path or with no suffix."""
    typed = str(Path(name).expanduser()) if name.startswith("~/") else name.replace("\\", "/")
    try:
        if "\0" in name:
            raise ValueError(name)
        if slices.container(path := folder / typed).is_file():
            return path
    except (OSError, ValueError) as error:  # such as a sentence, too long for a file's name
        raise UserError(f"{name[:60]}: not the name of a file") from error
    # As strings: making a path takes ten times as long as looking for its file.
    guesses = (guess if guess[:1] == "/" else f"{folder}/{guess}" for guess in _spellings(typed))
    return next(map(Path, filter(os.path.isfile, guesses)), path)


class Finder:
    """Also looks below the folder, where a list gives bare names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _below(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in audio.find(self.folder):
            found[path.stem].append(path)
        return found

    def __call__(self, name: str) -> Path:
        path = locate(name, self.folder)
        if path.is_file() or path.parent != self.folder:
            return path
        first, *others = self._below.get(stem(path)) or [path]
        if others:
            raise UserError(f"{name} could be {first} or {others[0]}. Give its folder too")
        return first


def _first_cell(line: str) -> str:
    """A name may hold a comma, so only one after the name's suffix or closing quote ends it."""
    cell = line.split("\t")[0].strip()
    return (match[0] if (match := WHOLE_NAME.match(cell)) else cell).strip(' ",;')


def read_list(path: Path, problems: list[str], folder: Path | None = None) -> list[Row]:
    """The recordings that a list names, with or without a header, as the track's test set does."""
    lines, find = read_lines(path), Finder(folder or path.parent)
    if table := parse_table(path, lines, PATH_COLUMNS):
        problems += table.problems
        column = next(name for name in PATH_COLUMNS if name in table.columns)
        ids = "id" if column != "id" else ""
        cells = [(r.where, r.cells.get(ids, ""), r.cells[column]) for r in table.records]
    else:  # a name at the start of each line
        names = map(_first_cell, lines)
        cells = [(f"{path}:{number}", "", name) for number, name in enumerate(names, 1) if name]
    rows = []
    for where, id, name in cells:
        try:
            file = find(name)
            rows.append(Row(where, id or stem(file), file))
        except UserError as error:
            problems.append(f"{where}: {error}")
    files = [row.src_audio for row in rows[:2] if row.src_audio]
    if not table and len(files) == 2 and not files[0].suffix and files[1].is_file():
        problems.append(
            f"{rows[0].where}: {files[0].name} is no recording. If this is a header, call that "
            "column audio, or name it in corpus.layout.columns.src_audio"
        )
    return rows
