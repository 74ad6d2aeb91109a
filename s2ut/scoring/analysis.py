"""What lies behind a score: the stage that loses the points, lengths, words and units."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import jiwer
import numpy as np

from s2ut.scoring.metrics import sacrebleu_metrics

Marked = list[tuple[str, bool]]
"""Runs of words, each with whether it differs from the other text."""


def stage_losses(scores: dict[str, Any]) -> dict[str, float]:
    """The BLEU lost between each ceiling and the next, by who loses it."""
    if "bleu" not in scores:
        return {}
    heard, vocoded = (scores.get(key, {}).get("bleu") for key in ("reference_speech", "true_units"))
    system, text = scores["bleu"], scores.get("text", {}).get("bleu")
    if vocoded is None and heard is None:
        return {}
    losses = {} if heard is None else {"the recogniser that scores": 100 - heard}
    if vocoded is None:
        if text is None:
            return losses | {"the system": heard - system}
        return losses | {
            "the translation": heard - text * heard / 100,
            "the speech": text * heard / 100 - system,
        }
    name = "the units and the vocoder" if losses else "the units, the vocoder and the recogniser"
    losses[name] = (100 if heard is None else heard) - vocoded
    if text is None:
        return losses | {"the translator": vocoded - system}
    # Its text would score about this if it were spoken as well as the true units are.
    spoken = text * vocoded / 100
    return losses | {
        "the translation into text": vocoded - spoken,
        "the text-to-unit stage": spoken - system,
    }


def verdict(scores: dict[str, Any]) -> str:
    if not (losses := stage_losses(scores)):
        return ""
    name = max(losses, key=losses.__getitem__)
    return f"The largest loss, {losses[name]:.1f} BLEU, comes from {name}."


class Bucket(NamedTuple):
    shortest: float
    longest: float
    rows: int
    bleu: float


def by_length(
    seconds: Sequence[float], heard: Sequence[str], references: Sequence[str], language: str
) -> list[Bucket]:
    """BLEU in up to five equal groups of rows, by the source's length. The texts are normalised."""
    metric, count = sacrebleu_metrics(language)["bleu"], min(max(len(seconds) // 10, 1), 5)
    return [
        Bucket(
            seconds[rows[0]],
            seconds[rows[-1]],
            len(rows),
            metric.corpus_score([heard[i] for i in rows], [[references[i] for i in rows]]).score,
        )
        for rows in np.array_split(np.argsort(seconds, kind="stable"), count)
    ]


def differences(heard: str, reference: str) -> tuple[Marked, Marked, float]:
    """Both normalised texts with their differences marked, and the word error rate."""
    aligned = jiwer.process_words(reference, heard)
    [said], [wanted], [chunks] = aligned.hypotheses, aligned.references, aligned.alignments
    own = [(" ".join(said[c.hyp_start_idx : c.hyp_end_idx]), c.type != "equal") for c in chunks]
    true = [(" ".join(wanted[c.ref_start_idx : c.ref_end_idx]), c.type != "equal") for c in chunks]
    return [run for run in own if run[0]], [run for run in true if run[0]], 100 * aligned.wer


def perplexity(counts: Counter[int]) -> float:
    """How many equally common units would be as varied."""
    shares = [count / counts.total() for count in counts.values()]
    return math.exp(-sum(share * math.log(share) for share in shares))
