"""One direction's entry to the IWSLT 2026 Indic track: finding it in a run, and checking it."""

from dataclasses import dataclass
from pathlib import Path

from s2ut.corpora.readers import read_rows
from s2ut.corpora.rows import Layout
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
    recogniser: str
    rows: list[dict[str, str]]
    """In the list's order."""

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
        return "UnCons" if self.outside else "Cons"

    @property
    def has_blaser(self) -> bool:
        return all(row.get("blaser_qe") for row in self.rows)


def _choose(folder: Path, name: str | None) -> Path:
    """The official test set is the one with no references. Failing that, the corpus's own."""
    sets = {path.parent.name: path.parent for path in sorted(folder.glob(f"*/{kept.ABOUT}"))}
    blind = [
        n for n, path in sets.items() if "not_scored" in read_json(path / "scores.json")["test"]
    ]
    choices = [name] if name else blind or (list(sets) if len(sets) == 1 else ["test"])
    if len(choices) > 1 or choices[0] not in sets:
        raise UserError(f"{folder} has the test sets {', '.join(sets)}. Name one with --test.")
    return sets[choices[0]]


def _listed(about: kept.About, problems: list[str]) -> list[str]:
    """The ids that the list names now, or named when it was translated if it has since moved."""
    if about.listed is None or not (path := Path(about.listed)).is_file():
        return about.ids
    return [row.id for row in read_rows(path, "test", Layout(), path.parent, problems)]


def _read(folder: Path, pair: Pair, problems: list[str]) -> Entry:
    about, table = (
        kept.About(**read_json(folder / kept.ABOUT)),
        read_table(folder / kept.TABLE, kept.COLUMNS),
    )
    model, scores = (
        ModelFolder.open((folder / about.model).resolve()),
        read_json(folder / "scores.json")["test"],
    )
    if model.manifest["id"] != about.model_id:
        problems.append(f"{folder} comes from an earlier model than {model.path}. Evaluate again.")
    problems += table.problems
    ids, rows = dict.fromkeys(_listed(about, problems)), dict[str, dict[str, str]]()
    for record in table.records:
        id, speech = record.cells["id"], folder / record.cells["audio"]
        if id not in ids or id in rows:
            problems.append(
                f"{record.where}: the utterance {id} is extra: the test list has no row for it"
            )
        elif not speech.is_file():
            problems.append(
                f"{record.where}: the speech of the utterance {id} is missing ({speech.resolve()})"
            )
        rows[id] = record.cells
    problems += [
        f"{folder / kept.TABLE}: the utterance {id} is missing" for id in ids if id not in rows
    ]
    return Entry(pair, folder, model, scores["recogniser"], [rows[id] for id in ids if id in rows])


def read_entries(run: Path, test: str | None, problems: list[str]) -> list[Entry]:
    """An entry for each direction of the run. Their faults are added to `problems`."""
    if run.name == "model" and not (run / kept.FOLDER).exists():
        run = run.parent
    folders = sorted({path.parent.parent for path in run.glob(f"{kept.FOLDER}/*/*/{kept.ABOUT}")})
    if not folders:
        raise UserError(f"{run} has no translated test set. Make one with: s2ut evaluate RUN TABLE")
    entries = [_read(_choose(f, test), parse_pair(f.name), problems) for f in folders]
    problems += [
        f"{run}: {e.pair} is no direction of the track" for e in entries if e.pair not in PAIRS
    ]
    return entries
