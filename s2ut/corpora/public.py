"""FLEURS and CVSS, as they are downloaded. Their tables have no header and no quoting."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from s2ut.corpora.lists import locate
from s2ut.corpora.rows import SPLITS, Layout, Row, Rows
from s2ut.errors import UserError
from s2ut.formats.files import read_lines
from s2ut.formats.tables import read_table
from s2ut.progress import say
from s2ut.text.languages import Pair, base_language


def _cells(path: Path, count: int, problems: list[str]) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_lines(path), 1):
        cells = [cell.strip() for cell in line.split("\t")]
        if len(cells) >= count:
            yield f"{path}:{number}", cells
        elif any(cells):
            problems.append(
                f"{path}:{number}: expected {count} cells between tabs, not {len(cells)}"
            )


def fleurs_folder(root: Path, language: str) -> Path | None:
    """Such as `hi_in`, in the root or in its `data`."""
    code = {"zh": "cmn"}.get(base_language(language), base_language(language))
    folders = (f for place in (root, root / "data") for f in sorted(place.glob(f"{code}_*")))
    return next((f for f in folders if any((f / f"{s}.tsv").is_file() for s in SPLITS)), None)


def _readings(folder: Path, split: str, problems: list[str]) -> dict[str, list[Row]]:
    """One language's recordings, as sources, by the id of their sentence."""
    sound = next((f for f in (folder / "audio" / split, folder / split) if f.is_dir()), None)
    if sound is None:
        raise UserError(f"There is no folder {folder / 'audio' / split}. Unpack {split}.tar.gz.")
    readings = defaultdict(list)
    for where, (sentence, name, text, *rest) in _cells(folder / f"{split}.tsv", 7, problems):
        id = f"{sentence}-{Path(name).stem}"
        readings[sentence].append(Row(where, id, sound / name, None, text, "", rest[-1].lower()))
    return readings


def read_fleurs(root: Path, pair: Pair, problems: list[str], splits: tuple[str, ...]) -> Rows:
    """Each source recording, with one of the target language's recordings of its sentence."""
    source, target = (fleurs_folder(root, language) for language in pair)
    if source is None or target is None:
        missing = pair.target if source else pair.source
        raise UserError(f"{root} looks like FLEURS, but has no folder such as {missing}_in")
    rows: Rows = {}
    for split in splits:
        if not (source / f"{split}.tsv").is_file():
            continue
        sources, targets = (_readings(folder, split, problems) for folder in (source, target))
        rows[split] = [
            replace(
                row,
                tgt_audio=other.src_audio,
                tgt_text=other.src_text,
                tgt_speaker=other.tgt_speaker,
            )
            for sentence, readings in sources.items()
            for row, other in zip(readings, cycle(targets.get(sentence, [])), strict=False)
        ]
        if alone := [sentence for sentence in sources if sentence not in targets]:
            say(f"  {target.name} lacks these {split} sentences, so no pair: {', '.join(alone)}")
    return rows


def is_cvss(lines: list[str]) -> bool:
    """Whether a table's lines are a Common Voice clip and a translation."""
    first = next((line for line in lines if line.strip()), "").split("\t")
    return len(first) == 2 and first[0].startswith("common_voice_")


def read_cvss(table: Path, split: str, layout: Layout, problems: list[str]) -> list[Row]:
    """CVSS holds only the translations. The sources are in Common Voice's `clips`."""
    root = table.parent
    clips = layout.folder("src_audio", root, split) or root / "clips"
    if not clips.is_dir():
        raise UserError(
            f"{table} looks like CVSS, whose sources are in Common Voice. There is no {clips}: "
            "name that corpus's clips folder in corpus.layout.folders.src_audio."
        )
    said = {}
    if (validated := clips.parent / "validated.tsv").is_file():
        records = read_table(validated, ("path", "sentence")).records
        said = {record.cells.get("path"): record.cells.get("sentence", "") for record in records}
    speech = layout.folder("tgt_audio", root, split) or root / table.stem
    return [
        Row(
            where,
            Path(name).stem,
            locate(name, clips),
            locate(f"{name}.wav", speech) if speech.is_dir() else None,
            said.get(name, ""),
            text,
        )
        for where, (name, text, *_) in _cells(table, 2, problems)
    ]
