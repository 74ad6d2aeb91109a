"""BLEU, TER and chrF from sacreBLEU, and WER, with the settings that made them."""

from collections.abc import Sequence
from typing import Any

import jiwer
import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from s2ut.errors import UserError
from s2ut.scoring.ter import TER
from s2ut.text.languages import base_language
from s2ut.text.normalise import VERSION, normalise

METRICS = ("bleu", "ter", "chrf", "wer")


RESAMPLES, SEED = 1000, 12345


def sacrebleu_metrics(language: str, cased_ter: bool = False, **options: Any) -> dict[str, Any]:
    tokenizer = "zh" if base_language(language) == "zh" else "13a"
    return {
        "bleu": BLEU(tokenize=tokenizer, force=True, **options),
        "ter": TER(case_sensitive=cased_ter, **options),
        "chrf": CHRF(**options),
    }


def _interval(metric: Any, statistics: list[list[float]]) -> float:
    """As sacreBLEU's, whose own holds every resample at once, and fails if only some score 0."""
    rows, rng = np.array(statistics), np.random.default_rng(SEED)
    sums = (rows[rng.choice(len(rows), len(rows))].sum(axis=0) for _ in range(RESAMPLES))
    scores = sorted(metric._compute_score_from_stats(own.tolist()).score for own in sums)
    return (scores[-1 - RESAMPLES // 40] - scores[RESAMPLES // 40]) / 2


def score(
    hypotheses: Sequence[str],
    references: Sequence[str],
    language: str,
    raw: bool = False,
    cased_ter: bool = False,
    intervals: bool = False,
) -> dict[str, Any]:
    """Each metric on a scale of 100. An empty hypothesis counts like any other.

    `intervals` adds the half-width of each one's 95% interval, by resampling the rows.
    """
    if not raw:
        hypotheses = [normalise(text, language) for text in hypotheses]
        references = [normalise(text, language) for text in references]
    if not any(text.strip() for text in references):
        raise UserError("The references hold no words, so there is nothing to score against")
    metrics = sacrebleu_metrics(language, cased_ter)
    rows = {n: m._extract_corpus_statistics(hypotheses, [references]) for n, m in metrics.items()}
    scores = {name: m._aggregate_and_compute(rows[name]).score for name, m in metrics.items()}
    scores["wer"] = 100 * jiwer.wer(list(references), list(hypotheses))
    if intervals:
        scores["intervals"] = {name: _interval(m, rows[name]) for name, m in metrics.items()}
    return {
        **scores,
        "rows": len(references),
        "normalisation": "none" if raw else f"s2ut-{VERSION}:{language}",
        "signatures": {name: str(metric.get_signature()) for name, metric in metrics.items()},
    }
