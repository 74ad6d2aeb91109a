"""How to search. This module imports no torch."""

from dataclasses import dataclass


@dataclass
class SearchConfig:
    beam: int = 10
    length_penalty: float = 1.0
    """A hypothesis scores its log-probability over its length to this power."""
    max_len_a: float = 1.0
    max_len_b: int = 200
    """At most `a * source frames + b` units, or a quarter as many subwords, then a note."""
    as_is: bool = False
    """Neither cut the silence off a clip's edges nor split a long one, as in stock fairseq."""
    batch_seconds: float | None = None
    """Source speech to a batch. It changes no result. Unset: what suits the device."""
