"""A corpus in memory: rows as the user gave them, and utterances once they are checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from s2ut.formats.files import digest
from s2ut.formats.tables import as_cell, write_table

SPLITS = ("train", "dev", "test")
COLUMNS = ("id", "src_audio", "tgt_audio", "src_text", "tgt_text", "tgt_speaker")


@dataclass(frozen=True)
class Row:
    where: str
    """`file:line`, or the recording's path in a corpus of folders."""
    id: str
    src_audio: Path | None = None
    tgt_audio: Path | None = None
    src_text: str = ""
    tgt_text: str = ""
    tgt_speaker: str = ""
    units: str = ""
    """The target's units with spaces between, from a manifest that has no target recording."""

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "id", as_cell(self.id)
        )  # it may be a file's name, such as `1 .wav`


@dataclass(frozen=True)
class Clip:
    """A recording that is known to decode."""

    path: str
    digest: str
    """Of the samples, so it is the same under any name and in any lossless format."""
    seconds: float


@dataclass(frozen=True)
class Utterance:
    where: str
    id: str
    source: Clip | None
    target: Clip | None
    src_text: str
    tgt_text: str
    tgt_speaker: str
    units: str = ""

    @property
    def units_key(self) -> str:
        """Under which the stores have its target's units, if it has any."""
        return self.target.digest if self.target else self.units and digest(self.units.encode())


@dataclass
class Layout:
    """Where a corpus keeps things, if not under the usual names."""

    tables: dict[str, str] = field(default_factory=dict)
    """By split, its table's path within the corpus."""
    columns: dict[str, str] = field(default_factory=dict)
    """By our column's name, what the tables call it."""
    folders: dict[str, str] = field(default_factory=dict)
    """For `src_audio` and `tgt_audio`, the recordings' folder. Its name may hold `{split}`."""

    def folder(self, column: str, root: Path, split: str) -> Path | None:
        name = self.folders.get(column)
        return root / name.replace("{split}", split) if name else None


Rows = dict[str, list[Row]]
"""By split."""
Corpus = dict[str, list[Utterance]]
"""By split."""


def write_corpus(root: Path, splits: Mapping[str, Iterable[Sequence[str]]]) -> None:
    """A table for each split. A row has every column but the speaker's."""
    root.mkdir(parents=True, exist_ok=True)
    for split, rows in splits.items():
        write_table(root / f"{split}.tsv", COLUMNS[:-1], rows)
