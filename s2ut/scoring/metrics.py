"""BLEU, TER and chrF from sacreBLEU, and WER, with the settings that made them."""

from collections.abc import Sequence
from typing import Any

import jiwer
from sacrebleu.metrics import BLEU, CHRF, TER

from s2ut.errors import UserError
from s2ut.text.languages import base_language
from s2ut.text.normalise import VERSION, normalise

METRICS = ("bleu", "ter", "chrf", "wer")


def score(
    hypotheses: Sequence[str],
    references: Sequence[str],
    language: str,
    raw: bool = False,
    cased_ter: bool = False,
) -> dict[str, Any]:
    """Each metric on a scale of 100. An empty hypothesis counts like any other."""
    if not raw:
        hypotheses = [normalise(text, language) for text in hypotheses]
        references = [normalise(text, language) for text in references]
    if not any(text.strip() for text in references):
        raise UserError("The references hold no words, so there is nothing to score against")
    metrics = {
        "bleu": BLEU(tokenize="zh" if base_language(language) == "zh" else "13a", force=True),
        "ter": TER(case_sensitive=cased_ter),
        "chrf": CHRF(),
    }
    scores = {name: m.corpus_score(hypotheses, [references]).score for name, m in metrics.items()}
    scores["wer"] = 100 * jiwer.wer(list(references), list(hypotheses))
    return {
        **scores,
        "rows": len(references),
        "normalisation": "none" if raw else f"s2ut-{VERSION}:{language}",
        "signatures": {name: str(metric.get_signature()) for name, metric in metrics.items()},
    }
