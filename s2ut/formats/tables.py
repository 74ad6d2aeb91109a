"""Tables with a header, as people, scripts and spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from s2ut.errors import UserError
from s2ut.formats.files import read_lines, write_text

SEPARATORS = "\t,;|"
HEADER_WITHIN = 20  # lines; a title may stand above the header
CELL_LINES = 20
BREAK = re.compile(r"[\t\r\n]")
QUOTED = re.compile(r'"((?:[^"]|"")*)"')


@dataclass(frozen=True)
class Record:
    where: str
    """`file:line`, for messages."""
    cells: dict[str, str]
    """By column name. Values stay text, so `007` and `NA` are ids like any other."""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    records: list[Record]
    problems: list[str]
    """Lines that don't fit the header. They are not among the records."""


def split_at_tabs(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Most TSV files have no quoting, and a sentence may open with a quotation mark.

    So quotes count only where they wrap a whole cell, as a spreadsheet writes them.
    """
    end = 0
    while (index := end) < len(lines):
        cells, end = lines[index].split("\t"), index + 1
        while cells[-1].startswith('"') and not QUOTED.fullmatch(cells[-1].strip()):
            # A spreadsheet's cell with line breaks in it, if it closes before the next tab.
            first = "\n".join([cells[-1], *lines[end : end + CELL_LINES]]).split("\t")[0]
            match = QUOTED.match(first)
            if not match or "\n" not in match[0] or first[match.end() :][:1] not in ("", "\n"):
                break
            end += match[0].count("\n")
            cells[-1:] = [match[0], *lines[end - 1].split("\t")[1:]]
        stripped = (cell.strip() for cell in cells)
        yield (
            index,
            [m[1].replace('""', '"') if (m := QUOTED.fullmatch(c)) else c for c in stripped],
        )


def _split(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's index in `lines` with its cells, or with the reason that it has none."""
    if separator == "\t":
        yield from split_at_tabs(lines)
        return
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    while (index := reader.line_num) < len(lines):
        try:
            yield index, [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            yield index, f"its quotation marks don't pair up ({error})"


def column_name(cell: str) -> str:
    """`src_audio` for `Src Audio`."""
    return re.sub(r"[\s-]+", "_", cell.lstrip("# ").lower())


def _find_header(lines: list[str], known: Collection[str]) -> tuple[int, str, list[str]] | None:
    """The line and separator that give the most known column names."""
    best, most = None, 0
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in SEPARATORS:
            _, cells = next(_split([line], separator))
            if isinstance(cells, list):
                names = list(map(column_name, cells))
                if (count := len(set(names) & set(known))) > most:
                    best, most = (index, separator, names), count
    return best


def parse_table(path: Path, lines: list[str], known: Collection[str]) -> Table | None:
    """The table in `lines`, or None if no header names any of the `known` columns."""
    header = _find_header(lines, known)
    if header is None:
        return None
    start, separator, columns = header
    if twice := [name for name in known if columns.count(name) > 1]:
        raise UserError(f"{path}:{start + 1}: the column {twice[0]} stands twice in the header")
    while not columns[-1]:
        columns.pop()
    records, problems = [], []
    for index, cells in _split(lines[start + 1 :], separator):
        where = f"{path}:{start + index + 2}"
        if isinstance(cells, str):
            problems.append(f"{where}: {cells}")
        elif any(cells[len(columns) :]):
            problems.append(
                f"{where}: {len(cells)} cells, but the header has {len(columns)}. "
                f"Does a text hold the separator {separator!r}?"
            )
        elif any(cells):
            cells += [""] * (len(columns) - len(cells))
            records.append(Record(where, dict(zip(columns, cells, strict=False))))
    return Table(columns, records, problems)


def read_table(path: Path, known: Collection[str]) -> Table:
    table = parse_table(path, read_lines(path), known)
    if table is None:
        raise UserError(f"{path}:1: found no header. It should name the columns {', '.join(known)}")
    return table


def as_cell(text: str) -> str:
    """As it is read back from a table."""
    return BREAK.sub(" ", text).strip()


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write a TSV file that both `read_table` and the `csv` module read back."""

    def cell(text: str) -> str:
        text = BREAK.sub(" ", text)
        return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text

    write_text(path, "".join("\t".join(map(cell, row)) + "\n" for row in [columns, *rows]))
