"""What lies behind a score: the stage that loses the points, lengths, words and units."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import jiwer
import numpy as np

from s2ut.scoring.metrics import sacrebleu_metrics

Marked = list[tuple[str, bool]]
"""Runs of words, each with whether it differs from the other text."""


def stage_losses(scores: dict[str, Any]) -> dict[str, float]:
    """The BLEU lost between each ceiling and the next, by who loses it."""
    heard, vocoded, text = (
        scores.get(key, {}).get("bleu") for key in ("reference_speech", "true_units", "text")
    )
    if heard is None and vocoded is None:
        return {}
    voice = "the units and the vocoder" if heard is not None else "the vocoder and the recogniser"
    left = {"the recogniser that scores": heard, voice: vocoded}
    if text is None:
        left["the system" if vocoded is None else "the translator"] = scores["bleu"]
    else:  # its text would score about this, if it were spoken as well as the last ceiling is
        left["the translation into text"] = text * (heard if vocoded is None else vocoded) / 100
        left["the speaking of it" if vocoded is None else "the text-to-unit stage"] = scores["bleu"]
    names = [name for name, bleu in left.items() if bleu is not None]
    # A system may pass a ceiling, as when its own units are more regular. Nothing is lost there.
    levels = [max(left[name] for name in names[first:]) for first in range(len(names))]
    return {
        name: max(a - b, 0) for name, (a, b) in zip(names, pairwise([100, *levels]), strict=True)
    }


def verdict(scores: dict[str, Any]) -> str:
    if not any((losses := stage_losses(scores)).values()):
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
