"""Scores for people: lines for a terminal, and one page to read and listen to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s2ut.formats.files import write_text
from s2ut.scoring.sclite import COUNTS

HEADINGS = {"bleu": "BLEU", "ter": "TER", "chrf": "chrF", "wer": "WER"}
BESIDE = {
    "text": "its text, before speech",
    "true_units": "ceiling: true units through the vocoder",
    "reference_speech": "ceiling: the reference speech",
}


@dataclass(frozen=True)
class Line:
    """An utterance. Its three recordings are paths relative to the page."""

    id: str
    source: str
    output: str
    target: str
    source_text: str
    heard: str
    reference: str
    note: str


@dataclass(frozen=True)
class Section:
    title: str
    scores: dict[str, Any]
    lines: list[Line]


def score_rows(scores: dict[str, Any]) -> list[list[str]]:
    """A label and the metrics, for the system and for what is scored beside it."""
    entries = {
        "the system": scores,
        **{t: scores[key] for key, t in BESIDE.items() if key in scores},
    }
    return [
        [label, *(f"{entry[m]:.2f}" for m in HEADINGS if m in scores)]
        for label, entry in entries.items()
    ]


def remarks(scores: dict[str, Any]) -> list[str]:
    """BLASER, and the published figure."""
    lines, blaser = [], scores.get("blaser", {})
    if "not_computed" in blaser:
        lines.append(f"BLASER was not computed: {blaser['not_computed']}")
    elif blaser:
        kinds = {"qe": "reference-free", "ref": "with references"}
        lines.append("BLASER 2.0: " + ", ".join(f"{v:.3f} {kinds[k]}" for k, v in blaser.items()))
    if published := scores.get("published_baseline"):
        lines.append(
            f"The published baseline has BLEU {published['bleu']:.2f} ({published['note']})"
        )
    return lines


def provenance(scores: dict[str, Any]) -> list[str]:
    """What made a score."""
    keys = ("rows", *COUNTS, "recogniser", "references", "normalisation")
    settings = "; ".join(f"{key}: {scores[key]}" for key in keys if key in scores)
    return [settings, *(f"{HEADINGS[m]}: {text}" for m, text in scores["signatures"].items())]


def as_text(title: str, scores: dict[str, Any]) -> str:
    if "not_scored" in scores:
        return "\n".join([f"{title}: not scored, since {scores['not_scored']}", *remarks(scores)])
    rows = [[title, *(text for m, text in HEADINGS.items() if m in scores)], *score_rows(scores)]
    width = max(len(row[0]) for row in rows)
    table = [row[0].ljust(width) + "".join(cell.rjust(8) for cell in row[1:]) for row in rows]
    return "\n".join([*table, *remarks(scores), *(f"  {line}" for line in provenance(scores))])


def write_report(path: Path, title: str, sections: list[Section], synthetic: bool) -> None:
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader("s2ut.scoring", "."), autoescape=True)
    page = environment.get_template("report.html").render(
        title=title,
        sections=sections,
        synthetic=synthetic,
        headings=HEADINGS.values(),
        score_rows=score_rows,
        provenance=provenance,
        remarks=remarks,
    )
    write_text(path, page)
