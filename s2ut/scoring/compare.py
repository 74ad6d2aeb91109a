"""Runs side by side: the settings that differ, their scores, and whether the gaps are real."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sacrebleu.significance import PairedTest

from s2ut.errors import UserError, refuse
from s2ut.formats.fields import flattened
from s2ut.formats.files import read_json, read_yaml
from s2ut.formats.markup import STYLES
from s2ut.formats.tables import read_table
from s2ut.scoring import kept
from s2ut.scoring.metrics import RESAMPLES, sacrebleu_metrics
from s2ut.scoring.report import HEADINGS, figure
from s2ut.text.languages import parse_pair
from s2ut.text.normalise import normalise

NEUTRAL = ("out", "work", "until", "launcher")
LONGEST_VALUE = 40


@dataclass(frozen=True)
class Result:
    """One run's, on one test set. Its texts are normalised, and by id."""

    scores: dict[str, Any]
    heard: dict[str, str]
    references: dict[str, str]
    sources: dict[str, str]
    """The recordings' digests."""

    def conditions(self) -> tuple[Any, ...]:
        return self.sources, self.references, self.scores["recogniser_identity"]


def _result(run: Path, folder: Path, language: str) -> Result:
    if not kept.About(**read_json(folder / kept.ABOUT)).is_current(folder):
        raise UserError(f"{folder} comes from an earlier model or search. Score {run} again.")
    table, scores = read_table(folder / kept.TABLE, kept.COLUMNS), read_json(folder / kept.SCORES)
    refuse(table.problems, str(folder / kept.TABLE))
    if reason := scores["test"].get("not_scored"):
        raise UserError(f"{folder} has no scores, since {reason}")
    heard, references = (
        {r.cells["id"]: normalise(r.cells[column], language) for r in table.records}
        for column in ("text", "reference")
    )
    sources = {record.cells["id"]: record.cells["digest"] for record in table.records}
    return Result(scores["test"], heard, references, sources)


def _p_values(results: Sequence[Result], language: str) -> list[dict[str, float]]:
    """Against the first, by sacreBLEU's paired bootstrap. Empty where the test sets differ."""
    first, ids = results[0], list(results[0].references)
    alike = [n for n, result in enumerate(results) if result.conditions() == first.conditions()]
    values: list[dict[str, float]] = [{} for _ in results]
    if len(alike) > 1:
        logging.getLogger("sacrebleu").setLevel(logging.ERROR)
        metrics = sacrebleu_metrics(language, references=[list(first.references.values())])
        systems: Any = [(str(n), [results[n].heard[id] for id in ids]) for n in alike]
        # It holds every resample at once, so a very large set gets fewer.
        count = min(max(5_000_000 // len(ids), 100), RESAMPLES)
        found: Any = PairedTest(systems, metrics, None, "bs", count)()[1]
        for metric, column in zip(metrics, list(found.values())[1:], strict=True):
            for number, outcome in zip(alike[1:], column[1:], strict=True):
                # With no gap at all, sacreBLEU's count of larger ones is 0, which reads as certain.
                values[number][metric] = outcome.p_value if outcome.score != column[0].score else 1
    return values


def _score_table(
    title: str, names: Sequence[str], results: Sequence[Result], language: str
) -> tuple[list[list[str]], str]:
    """The rows, and a sentence on what made them."""
    metrics, values = list(sacrebleu_metrics(language)), _p_values(results, language)
    rows = [[title, *(cell for metric in metrics for cell in (HEADINGS[metric], "p"))]]
    for name, result, own in zip(names, results, values, strict=True):
        cells = ((figure(result.scores, m), f"{own[m]:.3f}" if own else "") for m in metrics)
        rows.append([name, *(cell for two in cells for cell in two)])
    scores = results[0].scores
    counts, recognisers = (
        " or ".join(dict.fromkeys(str(result.scores[key]) for result in results))
        for key in ("rows", "recogniser")
    )
    about = (
        f"± is the 95% interval. p is against {names[0]}, by paired bootstrap: below 0.05, the gap "
        f"is unlikely to come from the choice of rows. {counts} rows, heard by "
        f"{recognisers}; normalisation {scores['normalisation']}; "
        f"BLEU {scores['signatures']['bleu']}."
    )
    if others := [name for name, own in zip(names[1:], values[1:], strict=True) if not own]:
        about += f" Not tested, since the rows or the recogniser differ: {', '.join(others)}."
    return rows, about


def _shown(value: Any) -> str:
    text = "-" if value is None else str(value)
    return text if len(text) <= LONGEST_VALUE else f"…{text[1 - LONGEST_VALUE :]}"


def _differing_settings(runs: Sequence[Path]) -> Iterator[list[str]]:
    files = [run / kept.SETTINGS for run in runs]
    settings = [flattened(read_yaml(file)) if file.exists() else {} for file in files]
    for name in dict.fromkeys(name for own in settings for name in own):
        values = [own.get(name) for own in settings]
        if name.split(".")[0] not in NEUTRAL and any(value != values[0] for value in values):
            yield [name, *map(_shown, values)]


def compare(runs: Sequence[Path], test: str, style: str) -> str:
    """`test`: the name of a test set that every run has. `style`: one of `STYLES`."""
    if len(runs) < 2:
        raise UserError("Name at least two runs to compare")
    sets = [
        {
            path.parent.parent.name: path.parent
            for path in run.glob(f"{kept.FOLDER}/*/*/{kept.ABOUT}")
            if path.parent.name == test
        }
        for run in runs
    ]
    for run, own in zip(runs, sets, strict=True):
        if not own:
            known = ", ".join(sorted({p.name for p in run.glob(f"{kept.FOLDER}/*/*")}))
            hint = f"It has {known}: name one with --test" if known else "Is it a finished run?"
            hint = hint if run.is_dir() else "There is no such folder."
            raise UserError(f"{run} has no scored set named {test}. {hint}")
    if not (pairs := sorted(set(sets[0]).intersection(*sets))):
        raise UserError("These runs have no direction in common")
    places = [run.resolve() for run in runs]
    parent = os.path.commonpath([place.parent for place in places])
    names, (table, sentence) = [os.path.relpath(place, parent) for place in places], STYLES[style]
    rows = list(_differing_settings(runs))
    parts = [table([["Setting", *names], *rows]) if rows else sentence("No setting differs.")]
    for pair in pairs:
        language = parse_pair(pair).target
        results = [_result(run, own[pair], language) for run, own in zip(runs, sets, strict=True)]
        rows, about = _score_table(f"{pair} {test}", names, results, language)
        parts += [table(rows), sentence(about)]
    return "\n\n".join(parts)
