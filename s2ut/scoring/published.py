"""The IWSLT 2026 Indic-S2UT baseline's normalised BLEU, as its organisers published it."""

from typing import Any

from s2ut.text.languages import Pair

BLEU = {
    "track": {"hi-en": 26.08, "pa-en": 19.35, "mr-en": 15.29},
    "fleurs": {"hi-en": 24.87, "pa-en": 29.18, "mr-en": 13.98},
}


def baseline(corpus: str | None, pair: Pair) -> dict[str, Any] | None:
    """The figure for the corpus that the user says this is, if there is one."""
    bleu = BLEU.get(corpus or "", {}).get(str(pair))
    note = "quoted, not reproduced: the organisers' recogniser and normalisation are unpublished"
    return {"bleu": bleu, "corpus": corpus, "note": note} if bleu else None
