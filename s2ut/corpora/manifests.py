"""Stock fairseq's speech-to-unit manifests, whose `tgt_audio` column holds units."""

import re
from pathlib import Path

from s2ut.corpora.lists import locate
from s2ut.corpora.rows import Row
from s2ut.errors import UserError
from s2ut.formats.files import read_yaml
from s2ut.formats.tables import Table, read_table

COLUMNS = ("id", "src_audio", "src_n_frames", "tgt_audio", "tgt_n_frames")
TASKS = {
    "src_text": ("source_letter", "source_unigram"),
    "tgt_text": ("target_letter", "target_unigram"),
}
"""The folders in which fairseq's recipes keep each side's text."""
UNITS = re.compile(r"[0-9]{1,6}(?: [0-9]{1,6})*")


def is_manifest(table: Table) -> bool:
    """Those for spectrogram targets have the same columns, but are tables like our own."""
    return "tgt_n_frames" in table.columns and any(
        UNITS.fullmatch(record.cells.get("tgt_audio", "")) for record in table.records[:20]
    )


def _audio_root(folder: Path) -> Path:
    for config in sorted(folder.glob("config*.yaml")):
        root = read_yaml(config).get("audio_root")
        if isinstance(root, str) and root and (folder / root).is_dir():
            return folder / root
    return folder


def _joined(symbols: str) -> str:
    """Text from letters or subwords with spaces between, where `|` or `▁` marks a word's edge."""
    return " ".join(re.sub("[|▁]", " ", symbols.replace(" ", "")).split())


def _texts(manifest: Path, tasks: tuple[str, ...], problems: list[str]) -> dict[str, str]:
    paths = (manifest.parent / task / manifest.name for task in tasks)
    if not (path := next((path for path in paths if path.is_file()), None)):
        return {}
    table = read_table(path, ("id", "tgt_text"))
    problems += table.problems
    texts = {r.cells.get("id", ""): r.cells.get("tgt_text", "") for r in table.records}
    is_spelt = any(re.search("[|▁]", text) for text in texts.values())
    return {id: _joined(text) if is_spelt else text for id, text in texts.items()}


def read_manifest(path: Path, table: Table, folder: Path | None, problems: list[str]) -> list[Row]:
    """`folder`: where the sources lie, if the user has said."""
    folder, rows = folder or _audio_root(path.parent), []
    texts = {column: _texts(path, tasks, problems) for column, tasks in TASKS.items()}
    for record in table.records:
        id, name, units = (record.cells.get(c, "") for c in ("id", "src_audio", "tgt_audio"))
        said = {column: record.cells.get(column) or texts[column].get(id, "") for column in texts}
        try:
            if (units := " ".join(units.split())) and not UNITS.fullmatch(units):
                raise UserError(f"tgt_audio should be units, not {units[:40]}")
            source = locate(name, folder) if name else None
            rows.append(Row(record.where, id, source, None, **said, units=units))
        except UserError as error:
            problems.append(f"{record.where}: {error}")
    return rows
