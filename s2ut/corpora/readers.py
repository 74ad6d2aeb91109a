"""Reading a corpus's rows, from tables or from folders of recordings paired by name."""

from collections import defaultdict
from pathlib import Path

from s2ut.audio import files as audio
from s2ut.corpora.rows import COLUMNS, SPLITS, Row
from s2ut.errors import UserError, suggest
from s2ut.formats.files import read_lines
from s2ut.formats.tables import read_table
from s2ut.text.languages import Pair, foreign_script

Rows = dict[str, list[Row]]
"""By split."""

OTHER_NAMES = {"dev": ("valid", "validation", "val")}
ENDINGS = [ending for low in sorted(audio.SUFFIXES, reverse=True) for ending in (low, low.upper())]


def locate(name: str, folder: Path) -> Path:
    """The recording that a table in `folder` means, even by a Windows path or with no suffix."""
    path = folder / name.replace("\\", "/")
    if name.startswith("~/"):
        path = Path(name).expanduser()
    guesses = (Path(f"{path}{ending}") for ending in ["", *ENDINGS])
    try:
        return next((guess for guess in guesses if guess.is_file()), path)
    except OSError as error:  # such as a sentence in this column, too long for a file's name
        raise UserError(f"{name[:60]}: {error.strerror}") from error


def _child(folder: Path, *names: str) -> Path | None:
    """The first of `names` in `folder`, in any letter case."""
    children = {path.name.lower(): path for path in sorted(folder.iterdir())}
    return next((children[name.lower()] for name in names if name.lower() in children), None)


def _split_names(split: str) -> tuple[str, ...]:
    return (split, *OTHER_NAMES.get(split, ()))


def find_tables(root: Path) -> dict[str, Path]:
    found = {
        split: _child(root, *(f"{n}.{s}" for n in _split_names(split) for s in ("tsv", "csv")))
        for split in SPLITS
    }
    return {split: path for split, path in found.items() if path}


def read_rows(path: Path, problems: list[str]) -> list[Row]:
    """A corpus table's rows. Whatever is wrong with it is added to `problems`."""
    try:
        table = read_table(path, COLUMNS)
    except UserError as error:
        problems.append(str(error))
        return []
    problems += table.problems
    absent = [column for column in COLUMNS[:-1] if column not in table.columns]
    for column in table.columns:
        # Other columns are ignored, but a misspelt one would silently lose what it holds.
        if column not in COLUMNS and (hint := suggest(column, absent, closeness=0.75)):
            problems.append(f"{path}: the header has the unknown column {column}.{hint}")
    rows = []
    for record in table.records:
        cells = defaultdict(str, record.cells)
        try:
            source, target = (
                locate(cells[column], path.parent) if cells[column] else None
                for column in ("src_audio", "tgt_audio")
            )
        except UserError as error:
            problems.append(f"{record.where}: {error}")
            continue
        name = cells["id"] if "id" in table.columns else source.stem if source else record.where
        texts = cells["src_text"], cells["tgt_text"], cells["tgt_speaker"]
        rows.append(Row(record.where, name, source, target, *texts))
    if not table.records and not table.problems:
        problems.append(f"{path}: the table has a header but no rows")
    return rows


def _by_name(folder: Path | None, problems: list[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    if folder is not None:
        for path in audio.find(folder):
            name = audio.name_within(folder, path)
            if files.setdefault(name, path) != path:
                problems.append(f"{path}: it has the same name as {files[name]}")
    return files


def _transcript(recording: Path | None) -> str:
    path = recording and recording.with_suffix(".txt")
    return " ".join(read_lines(path)).strip() if path and path.is_file() else ""


def _target_folder(folder: Path, language: str) -> Path | None:
    return _child(folder, "tgt", "target", "tgt_audio", language)


def read_speech(root: Path, language: str, problems: list[str]) -> list[Row]:
    """The training targets of a corpus in either layout, or else every recording in `root`."""
    if table := find_tables(root).get("train"):
        found = [(row.where, row.tgt_audio) for row in read_rows(table, problems) if row.tgt_audio]
    else:
        folder = _child(root, "train") or root
        found = [(str(p), p) for p in audio.find(_target_folder(folder, language) or folder)]
    return [Row(where, where, tgt_audio=path) for where, path in found]


def _paired_rows(folder: Path, pair: Pair, problems: list[str]) -> list[Row]:
    source_folder = _child(folder, "src", "source", "src_audio", pair.source)
    target_folder = _target_folder(folder, pair.target)
    sources, targets = _by_name(source_folder, problems), _by_name(target_folder, problems)
    rows = []
    for name in sorted(sources | targets):
        source, target = sources.get(name), targets.get(name)
        if source and target_folder and not target:
            problems.append(f"{source}: nothing in {target_folder} has this name")
        elif target and not source:
            problems.append(f"{target}: nothing in {source_folder or folder / 'src'} has this name")
        else:
            texts = _transcript(source), _transcript(target)
            rows.append(Row(str(source), name, source, target, *texts))
    if not sources and not targets:
        problems.append(
            f"{folder}: found neither a table such as train.tsv, nor recordings in the folders "
            f"{pair.source} and {pair.target} (or src and tgt)"
        )
    return rows


def read_corpus(root: Path, pair: Pair, problems: list[str]) -> Rows:
    """The rows of each split that the corpus has. Their faults are added to `problems`."""
    if not root.is_dir():
        raise UserError(f"The corpus folder {root} doesn't exist (corpus.root)")
    if tables := find_tables(root):
        rows = {split: read_rows(path, problems) for split, path in tables.items()}
    else:
        found = {split: _child(root, *_split_names(split)) for split in SPLITS}
        folders = {s: path for s, path in found.items() if path and path.is_dir()}
        rows = {s: _paired_rows(f, pair, problems) for s, f in (folders or {"train": root}).items()}
    if "train" not in rows:
        raise UserError(f"{root} has {' and '.join(rows)}, but no train.tsv or train folder")
    for column, language in (("src_text", pair.source), ("tgt_text", pair.target)):
        sample = " ".join(getattr(row, column) for row in rows["train"][:200])
        if script := foreign_script(sample, language):
            problems.append(
                f"{root}: {column} is in {script} letters, but the pair {pair} says that it is "
                f"{language}. Is the pair the right one, and the right way round?"
            )
    return rows
