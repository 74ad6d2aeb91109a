"""Scores in words and rows, for a terminal, the report and a model's card."""

from typing import Any

from s2ut.formats.markup import plain_table
from s2ut.scoring.sclite import COUNTS

HEADINGS = {"bleu": "BLEU", "ter": "TER", "chrf": "chrF", "wer": "WER"}
BESIDE = {
    "text": "its text, before speech",
    "true_units": "ceiling: true units through the vocoder",
    "reference_speech": "ceiling: the reference speech",
}


def figure(scores: dict[str, Any], metric: str) -> str:
    interval = scores.get("intervals", {}).get(metric)
    return f"{scores[metric]:.2f}" + ("" if interval is None else f" ± {interval:.2f}")


def score_rows(scores: dict[str, Any]) -> list[list[str]]:
    """A label and the metrics, for the system and for what is scored beside it."""
    entries = {
        "the system": scores,
        **{t: scores[key] for key, t in BESIDE.items() if key in scores},
    }
    return [
        [label, *(figure(entry, m) for m in HEADINGS if m in scores)]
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
    notes = (f"  {line}" for line in provenance(scores))
    return "\n".join([plain_table(rows), *remarks(scores), *notes])
