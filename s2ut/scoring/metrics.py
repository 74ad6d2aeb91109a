"""BLEU, TER and chrF from sacreBLEU, and WER, with the settings that made them."""

from collections.abc import Sequence
from typing import Any

import jiwer
from sacrebleu.metrics import BLEU, CHRF, TER

from s2ut.errors import UserError
from s2ut.text.languages import base_language
from s2ut.text.normalise import VERSION, normalise

METRICS = ("bleu", "ter", "chrf", "wer")


RESAMPLES = 1000


def sacrebleu_metrics(language: str, cased_ter: bool = False, **options: Any) -> dict[str, Any]:
    tokenizer = "zh" if base_language(language) == "zh" else "13a"
    return {
        "bleu": BLEU(tokenize=tokenizer, force=True, **options),
        "ter": TER(case_sensitive=cased_ter, **options),
        "chrf": CHRF(**options),
    }


def resamples(rows: int) -> int:
    """sacreBLEU holds every resample at once, so a very large set gets fewer."""
    return min(max(5_000_000 // rows, 100), RESAMPLES)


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
    metrics, count = sacrebleu_metrics(language, cased_ter), resamples(len(references))
    results = {
        name: metric.corpus_score(hypotheses, [references], count if intervals else 1)
        for name, metric in metrics.items()
    }
    scores: dict[str, Any] = {name: result.score for name, result in results.items()}
    scores["wer"] = 100 * jiwer.wer(list(references), list(hypotheses))
    if intervals:
        scores["intervals"] = {name: float(result._ci) for name, result in results.items()}
    return {
        **scores,
        "rows": len(references),
        "normalisation": "none" if raw else f"s2ut-{VERSION}:{language}",
        "signatures": {name: str(metric.get_signature()) for name, metric in metrics.items()},
    }
