"""Reading hypotheses and references, and making them meet."""

from pathlib import Path
from typing import Any

from s2ut.errors import UserError, refuse
from s2ut.formats import nist
from s2ut.formats.files import read_lines
from s2ut.formats.tables import parse_table
from s2ut.scoring.metrics import score
from s2ut.scoring.sclite import score_ctm
from s2ut.text.sentences import LONGEST_TEXT

TEXT_COLUMNS = ("text", "tgt_text")


def _read(path: Path, like: Path | None = None) -> dict[str, str] | list[str]:
    """Texts by id from a table, or the lines of a plain file."""
    if nist.is_xml(path):
        own = nist.read_set(path)
        if like and nist.is_xml(like):
            own = own.numbered_like(nist.read_set(like))
        texts = own.texts().items()
        return {f"{id} of talk {talk}": text for (talk, id), text in texts}
    lines = read_lines(path)
    table = parse_table(path, lines, ("id", *TEXT_COLUMNS))
    column = next((name for name in TEXT_COLUMNS if table and name in table.columns), None)
    if table is None or column is None or "id" not in table.columns:
        if path.suffix.lower() in (".tsv", ".csv"):
            raise UserError(f"{path}:1: a table needs a header with the columns id and text")
        return lines
    by_id, problems = dict[str, str](), list(table.problems)
    for record in table.records:
        if record.cells["id"] in by_id:
            problems.append(f"{record.where}: the id {record.cells['id']} is used twice")
        by_id[record.cells["id"]] = record.cells[column]
    refuse(problems, str(path))
    return by_id


def read_aligned(hypothesis_file: Path, reference_file: Path) -> tuple[list[str], list[str]]:
    """Rows meet by id where both files have ids, and else by position, with equal counts."""
    hypotheses, references = _read(hypothesis_file, reference_file), _read(reference_file)
    if isinstance(hypotheses, dict) and isinstance(references, dict):
        missing = [f"no row for the id {id}" for id in references if id not in hypotheses]
        extra = [
            f"the id {id} is not in {reference_file}" for id in hypotheses if id not in references
        ]
        refuse(missing + extra, str(hypothesis_file))
        return [hypotheses[id] for id in references], list(references.values())
    said, wanted = (
        list(t.values()) if isinstance(t, dict) else t for t in (hypotheses, references)
    )
    # Empty lines after the last sentence are no sentences, unless the other file has one there.
    for longer, shorter in ((said, wanted), (wanted, said)):
        while len(longer) > len(shorter) and not longer[-1].strip():
            longer.pop()
    if len(said) != len(wanted):
        raise UserError(
            f"{hypothesis_file} has {len(said)} sentences and {reference_file} has {len(wanted)}. "
            "Without ids in both, they meet by position, so the counts must agree."
        )
    return said, wanted


def score_files(
    hypothesis: Path, reference: Path, language: str, raw: bool | None
) -> dict[str, Any]:
    """`raw`, if unset, is true for the campaign's formats, which it scored as they are."""
    suffixes = hypothesis.suffix.lower(), reference.suffix.lower()
    if {".ctm", ".stm"} & set(suffixes):
        if suffixes != (".ctm", ".stm") or raw is False:
            raise UserError(
                "A .ctm is scored against an .stm, as they are: --hyp X.ctm --ref Y.stm"
            )
        return score_ctm(hypothesis, reference)
    is_xml = nist.is_xml(hypothesis) or nist.is_xml(reference)
    raw = is_xml if raw is None else raw
    aligned = read_aligned(hypothesis, reference)
    for path, texts in zip((hypothesis, reference), aligned, strict=True):
        if number := next((n for n, text in enumerate(texts, 1) if len(text) > LONGEST_TEXT), 0):
            raise UserError(
                f"{path}: sentence {number} is longer than the limit of {LONGEST_TEXT} characters"
            )
    return score(*aligned, language, raw, cased_ter=raw and is_xml)
