"""One direction's entry to the IWSLT 2026 Indic track: finding it in a run, and checking it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from s2ut.corpora.checks import probe
from s2ut.corpora.readers import read_test_set
from s2ut.corpora.rows import Clip, Layout
from s2ut.errors import UserError
from s2ut.formats.files import read_json
from s2ut.formats.tables import read_table
from s2ut.inference.model_folder import ModelFolder
from s2ut.scoring import kept
from s2ut.text.languages import Pair, parse_pair

PAIRS = [Pair(*codes) for code in ("hi", "mr", "pa") for codes in ((code, "en"), ("en", code))]


@dataclass(frozen=True)
class Entry:
    pair: Pair
    folder: Path
    """Of the test set's results."""
    model: ModelFolder
    scores: dict[str, Any]
    rows: list[dict[str, str]]
    """In the list's order."""
    said_unconstrained: bool = False
    """Its makers may know of outside data that the model doesn't."""

    @property
    def label(self) -> str:
        return "Casc" if self.model.kind == "cascade" else "E2E"

    @property
    def outside(self) -> list[str]:
        """What makes it unconstrained."""
        made_from = self.model.manifest["made_from"]
        return made_from["outside"] + [f"the corpus {name}" for name in made_from["public_corpora"]]

    @property
    def condition(self) -> str:
        return "UnCons" if self.outside or self.said_unconstrained else "Cons"

    @property
    def has_references(self) -> bool:
        return "not_scored" not in self.scores

    @property
    def recogniser(self) -> str:
        name = self.scores["recogniser"]
        own = name == f"recogniser-{self.pair.target}"
        return "a CTC recogniser trained by s2ut on the corpus's target speech" if own else name

    def remarks(self) -> list[str]:
        """What deserves a look before it is sent."""
        counts = Counter(note for row in self.rows for note in row["note"].split("; ") if note)
        counts["the transcript is empty"] = sum(not row["text"] for row in self.rows)
        lines = [f"{count} rows: {note}" for note, count in counts.items() if count]
        if self.has_references:
            lines.append(
                "This set has references, which the official one lacks. Is it the right one?"
            )
        return lines

    @cached_property
    def has_blaser(self) -> bool:
        return all(row.get("blaser_qe") for row in self.rows)


def _test_sets(folder: Path) -> dict[str, Path]:
    """Those of one direction, by name."""
    kept_sets = (path.parent for path in sorted(folder.glob(f"*/{kept.ABOUT}")))
    return {path.name: path for path in kept_sets if path.name != "dev"}


def _choose(folder: Path, names: Sequence[str]) -> Path:
    """The official test set is the one with no references. Failing that, the corpus's own."""
    sets = _test_sets(folder)
    blind = [n for n, path in sets.items() if "not_scored" in read_json(path / kept.SCORES)["test"]]
    usual = blind or (list(sets) if len(sets) == 1 else ["test"])
    choices = [name for name in sets if name in names] if names else usual
    if len(choices) != 1 or choices[0] not in sets:
        raise UserError(f"{folder} has the test sets {', '.join(sets)}. Name one with --test.")
    return sets[choices[0]]


def _listed(about: kept.About, pair: Pair, problems: list[str]) -> dict[str, Clip | str | None]:
    """The ids that the list names now, with their recordings. If it has moved, those it named."""
    if about.source is None or not (path := Path(about.source)).exists():
        return dict.fromkeys(about.ids)
    rows = read_test_set(path, pair, Layout(**about.layout), problems)
    clips = probe({row.src_audio for row in rows if row.src_audio and row.src_audio.exists()})
    return {row.id: clips.get(row.src_audio) if row.src_audio else None for row in rows}


def _read(folder: Path, pair: Pair, problems: list[str]) -> Entry:
    about = kept.About(**read_json(folder / kept.ABOUT))
    table, scores = read_table(folder / kept.TABLE, kept.COLUMNS), read_json(folder / kept.SCORES)
    model = ModelFolder.open((folder / about.model).resolve())
    if not about.is_current(folder):
        problems.append(f"{folder} comes from an earlier model or search. Evaluate it again.")
    problems += table.problems
    ids, rows = _listed(about, pair, problems), dict[str, dict[str, str]]()
    for record in table.records:
        id, speech = record.cells["id"], folder / record.cells["audio"]
        if id not in ids or id in rows:
            problems.append(
                f"{record.where}: the utterance {id} is extra: the test list has no row for it"
            )
        elif isinstance(clip := ids[id], Clip) and clip.digest != record.cells["digest"]:
            problems.append(f"{clip.path} has changed since it was translated. Evaluate it again.")
        elif not speech.is_file():
            problems.append(
                f"{record.where}: the speech of the utterance {id} is missing ({speech.resolve()})"
            )
        rows[id] = record.cells
    problems += [
        f"{folder / kept.TABLE}: the utterance {id} is missing" for id in ids if id not in rows
    ]
    return Entry(pair, folder, model, scores["test"], [rows[id] for id in ids if id in rows])


def read_entries(run: Path, test: Sequence[str], problems: list[str]) -> list[Entry]:
    """An entry for each direction of the run. Their faults are added to `problems`."""
    if run.name == "model" and not (run / kept.FOLDER).exists():
        run = run.parent
    folders = sorted(filter(_test_sets, run.glob(f"{kept.FOLDER}/*")))
    if not folders:
        raise UserError(f"{run} has no translated test set. Make one with: s2ut evaluate RUN TABLE")
    entries = [_read(_choose(f, test), parse_pair(f.name), problems) for f in folders]
    problems += [
        f"{run}: {e.pair} is no direction of the track" for e in entries if e.pair not in PAIRS
    ]
    return entries
