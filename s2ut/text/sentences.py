"""Cutting a long text into pieces that a translator takes whole."""

import re
from collections.abc import Callable

LONGEST_TEXT = 10_000
"""Characters of one row's text: ten minutes of speech. TER's time grows with their square."""
# A full stop after an initial or a title, as in "U.S." or "Dr.", ends no sentence.
SENTENCE_END = r"(?:(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)\.|[?!।؟])['\"»”)]*\s+|[。？！](?=.)"
BREAKS = [SENTENCE_END, r"[,;:،؛]\s+|\s-+\s+|[，；：、]", r"\s+", r"."]
"""From the best place to cut to the worst: after a sentence, a clause, a word, a character."""


def is_one_sentence(text: str) -> bool:
    return not re.search(SENTENCE_END, text)


def split_text(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Pieces that fit and together hold every word, each cut as near its middle as is natural.

    >>> split_text("It rained. We stayed in, and read.", lambda piece: len(piece) < 16)
    ['It rained.', 'We stayed in,', 'and read.']
    """
    text = text.strip()
    if len(text) < 2 or fits(text):
        return [text] if text else []
    for pattern in BREAKS:
        if cuts := [m.end() for m in re.finditer(pattern, text) if m.end() < len(text)]:
            break
    cut = min(cuts, key=lambda place: abs(2 * place - len(text)))
    return split_text(text[:cut], fits) + split_text(text[cut:], fits)
