"""Reading a corpus's rows, from tables or from folders of recordings paired by name."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from s2ut.audio import files as audio
from s2ut.corpora import manifests, public
from s2ut.corpora.lists import Finder, locate, read_list
from s2ut.corpora.rows import COLUMNS, SPLITS, Layout, Row, Rows
from s2ut.errors import UserError, suggest
from s2ut.formats.files import read_lines
from s2ut.formats.tables import column_name, parse_table, read_table
from s2ut.text.languages import Pair, foreign_script

OTHER_NAMES = {"dev": ("valid", "validation", "val")}


def _children(folder: Path) -> Callable[..., Path | None]:
    """A function that finds the first of some names in `folder`, in any letter case."""
    # As strings, and once: it may hold every recording.
    known = {name.lower(): name for name in sorted(os.listdir(folder))}  # noqa: PTH208
    return lambda *names: next(
        (folder / known[n] for n in map(str.lower, names) if n in known), None
    )


def _split_names(split: str) -> tuple[str, ...]:
    return (split, *OTHER_NAMES.get(split, ()))


def find_tables(root: Path) -> dict[str, Path]:
    child = _children(root)
    found = {
        split: child(*(f"{n}.{s}" for n in _split_names(split) for s in ("tsv", "csv")))
        for split in SPLITS
    }
    return {split: path for split, path in found.items() if path}


def read_rows(path: Path, split: str, layout: Layout, root: Path, problems: list[str]) -> list[Row]:
    """A table's rows. Whatever is wrong with it is added to `problems`."""
    theirs = {ours: column_name(layout.columns.get(ours, ours)) for ours in COLUMNS}
    folders = {side: layout.folder(side, root, split) for side in ("src_audio", "tgt_audio")}
    try:
        if public.is_cvss(lines := read_lines(path)):
            return public.read_cvss(path, split, layout, problems)
        table = parse_table(path, lines, list(theirs.values()))
        if table and manifests.is_manifest(table):
            problems += table.problems
            return manifests.read_manifest(path, table, folders["src_audio"], problems)
        if split == "test" and (not table or set(table.columns) & set(theirs.values()) <= {"id"}):
            return read_list(path, problems, folders["src_audio"])
        table = table or read_table(path, list(theirs.values()))
    except UserError as error:
        problems.append(str(error))
        return []
    problems += table.problems
    for ours in layout.columns if split == "train" else ():
        if theirs[ours] not in table.columns:
            hint = suggest(theirs[ours], table.columns)
            problems.append(
                f"{path}: no column {theirs[ours]} (corpus.layout.columns.{ours}).{hint}"
            )
    absent = [column for column in COLUMNS[:-1] if theirs[column] not in table.columns]
    for column in table.columns:
        # Other columns are ignored, but a misspelt one would silently lose what it holds.
        if column not in theirs.values() and (hint := suggest(column, absent, closeness=0.75)):
            problems.append(f"{path}: the header has the unknown column {column}.{hint}")
    rows, own = [], {side: folder or path.parent for side, folder in folders.items()}
    # With two sides, a search below the folder could take one for the other.
    one_sided = theirs["tgt_audio"] not in table.columns
    find = Finder(own["src_audio"]) if one_sided else partial(locate, folder=own["src_audio"])
    for record in table.records:
        cells = {ours: record.cells.get(name, "") for ours, name in theirs.items()}
        try:
            source = find(cells["src_audio"]) if cells["src_audio"] else None
            target = locate(cells["tgt_audio"], own["tgt_audio"]) if cells["tgt_audio"] else None
        except UserError as error:
            problems.append(f"{record.where}: {error}")
            continue
        unnamed = source.stem if source else record.where
        name = cells["id"] if theirs["id"] in table.columns else unnamed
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
    return _children(folder)("tgt", "target", "tgt_audio", language)


def read_speech(root: Path, language: str, problems: list[str]) -> list[Row]:
    """The training targets of a corpus in either layout, or else every recording in `root`."""
    if table := find_tables(root).get("train"):
        rows = (row for row in read_rows(table, "train", Layout(), root, problems) if row.tgt_audio)
        return [
            Row(r.where, r.where, tgt_audio=r.tgt_audio, tgt_speaker=r.tgt_speaker) for r in rows
        ]
    folder = _children(root)("train") or root
    found = audio.find(_target_folder(folder, language) or folder)
    return [Row(str(path), str(path), tgt_audio=path) for path in found]


def _paired_rows(
    folder: Path,
    pair: Pair,
    problems: list[str],
    source_folder: Path | None,
    target_folder: Path | None,
) -> list[Row]:
    source_folder = source_folder or _children(folder)("src", "source", "src_audio", pair.source)
    target_folder = target_folder or _target_folder(folder, pair.target)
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


def public_corpus(root: Path, pair: Pair) -> str | None:
    """`FLEURS` or `CVSS`, if the folder is laid out as one of them."""
    tables = find_tables(root)
    if table := tables.get("train") or tables.get("test"):
        return "CVSS" if public.is_cvss(read_lines(table)) else None
    return "FLEURS" if any(public.fleurs_folder(root, language) for language in pair) else None


def read_splits(
    root: Path, pair: Pair, layout: Layout, problems: list[str], splits: tuple[str, ...] = SPLITS
) -> Rows:
    """The rows of those splits that the folder has. Their faults are added to `problems`."""
    if tables := find_tables(root) | {split: root / name for split, name in layout.tables.items()}:
        return {s: read_rows(tables[s], s, layout, root, problems) for s in splits if s in tables}
    if public_corpus(root, pair) == "FLEURS":
        return public.read_fleurs(root, pair, problems, splits)
    rows, by_split = {}, any("{split}" in name for name in layout.folders.values())
    found = {split: _children(root)(*_split_names(split)) for split in splits}
    folders = {split: path for split, path in found.items() if path and path.is_dir()}
    for split in splits if by_split else folders or splits[:1]:
        sides = [layout.folder(side, root, split) for side in ("src_audio", "tgt_audio")]
        if split == splits[0] or not by_split or any(side and side.is_dir() for side in sides):
            rows[split] = _paired_rows(folders.get(split, root), pair, problems, *sides)
    return rows


def read_corpus(root: Path, pair: Pair, problems: list[str], layout: Layout | None = None) -> Rows:
    """The rows of a corpus to train on."""
    if not root.is_dir():
        raise UserError(f"The corpus folder {root} doesn't exist (corpus.root)")
    rows = read_splits(root, pair, layout or Layout(), problems)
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


def read_test_set(path: Path, pair: Pair, layout: Layout, problems: list[str]) -> list[Row]:
    """A table, a list of names, a folder with one of those, or a corpus's test split."""
    if not path.is_dir():
        return read_rows(path, "test", layout, path.parent, problems)
    tables = [table for table in path.iterdir() if table.suffix.lower() == ".tsv"]
    if len(tables) == 1 and not layout.tables and not find_tables(path):
        return read_test_set(tables[0], pair, layout, problems)
    splits = read_splits(path, pair, layout, problems, ("test",))
    if "test" not in splits:
        raise UserError(f"{path} has no test split. Name a table instead.")
    return splits["test"]
