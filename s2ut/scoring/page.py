"""`report.html`: one page to read and listen to, which needs no network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from s2ut.formats.files import write_text
from s2ut.scoring import analysis, charts, report
from s2ut.text.languages import Pair
from s2ut.text.normalise import normalise


@dataclass(frozen=True)
class Line:
    """An utterance. Its three recordings are paths relative to the page, or empty."""

    id: str
    source: str
    output: str
    target: str
    source_text: str
    heard: str
    reference: str
    note: str
    seconds: float


@dataclass(frozen=True)
class Section:
    pair: Pair
    split: str
    scores: dict[str, Any]
    lines: list[Line]
    clusters: int = 0
    units: dict[str, Counter[int]] = field(default_factory=dict)
    """How often each unit comes, by whose they are."""


def _row(line: Line, heard: str, reference: str, is_scored: bool) -> dict[str, Any]:
    said, wanted, errors = analysis.differences(heard, reference) if is_scored else ([], [], None)
    return {
        "id": line.id,
        "seconds": round(line.seconds, 1),
        "audio": [
            quote(path, errors="surrogateescape")
            for path in (line.source, line.output, line.target)
        ],
        "texts": [[(line.source_text, False)], said or [(line.heard, False)], wanted],
        "errors": errors and round(errors),
        "note": line.note,
    }


def _unit_chart(section: Section) -> charts.Chart:
    """Both in the order of the true units, where there are any, so that they can be compared."""
    *_, first = section.units.values()
    order = sorted(range(section.clusters), key=lambda unit: -first[unit])
    series = {
        name: [(rank, 100 * counts[unit] / counts.total()) for rank, unit in enumerate(order)]
        for name, counts in section.units.items()
    }
    return charts.chart("Each unit's share, in %", "units, from the most common", series)


def _analysed(section: Section) -> dict[str, Any]:
    language, lines, is_scored = section.pair.target, section.lines, "bleu" in section.scores
    heard = [normalise(line.heard, language) for line in lines]
    references = [normalise(line.reference, language) for line in lines]
    seconds = [line.seconds for line in lines]
    return {
        **vars(section),
        "losses": analysis.stage_losses(section.scores),
        "verdict": analysis.verdict(section.scores),
        "buckets": is_scored and analysis.by_length(seconds, heard, references, language),
        "unit_chart": section.units and _unit_chart(section),
        "rows": [_row(*each, is_scored) for each in zip(lines, heard, references, strict=True)],
    }


def write_report(
    path: Path,
    title: str,
    sections: Sequence[Section],
    synthetic: bool = False,
    curves: Sequence[charts.Chart] = (),
    seconds: Mapping[str, float] | None = None,
) -> None:
    """`seconds`: what each stage took."""
    loader = PackageLoader("s2ut.scoring", "templates")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = environment.get_template("report.html").render(
        title=title,
        sections=list(map(_analysed, sections)),
        synthetic=synthetic,
        curves=curves,
        seconds=seconds,
        report=report,
        charts=charts,
        perplexity=analysis.perplexity,
    )
    write_text(path, page)
