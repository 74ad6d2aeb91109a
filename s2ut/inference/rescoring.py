"""Choosing among a recogniser's best guesses with a language model."""

from collections.abc import Sequence
from dataclasses import dataclass

from s2ut.pretrained.language_models import LanguageModel

Guesses = Sequence[tuple[float, str]]
"""Texts for one utterance, each with the recogniser's score."""


@dataclass(frozen=True)
class Rescoring:
    weight: float = 0.5
    """Of the language model's log-probability."""
    word_bonus: float = 0.0
    """Makes up for the probability that each word costs."""

    def best(self, guesses: Guesses, log_probs: dict[str, float]) -> int:
        totals = [
            s + self.weight * log_probs[t] + self.word_bonus * len(t.split()) for s, t in guesses
        ]
        return totals.index(max(totals))


def text_log_probs(model: LanguageModel, utterances: Sequence[Guesses]) -> dict[str, float]:
    texts = list(dict.fromkeys(text for guesses in utterances for _, text in guesses))
    return dict(zip(texts, model.log_probs(texts), strict=True))
