"""Reading a CTC model's frames: its likeliest texts, and when each symbol was said."""

import math
from collections import defaultdict

import numpy as np

from s2ut.audio.alignment import best_durations
from s2ut.text.vocabulary import BLANK, SPECIALS

UNLIKELY = math.log(1e-4)


def greedy(log_probs: np.ndarray) -> list[int]:
    best = log_probs.argmax(axis=1)
    return best[(np.diff(best, prepend=BLANK) != 0) & (best >= len(SPECIALS))].tolist()


def likeliest(log_probs: np.ndarray, beam: int) -> list[tuple[float, list[int]]]:
    """The best symbol sequences, each with the log-probability of all its alignments."""
    # For each prefix, the probability of its paths that end in a blank, and in its last symbol.
    prefixes: dict[tuple[int, ...], list[float]] = {(): [1.0, 0.0]}
    scale = 0.0
    for frame in log_probs:
        symbols = np.flatnonzero(frame[len(SPECIALS) :] > UNLIKELY) + len(SPECIALS)
        chances = dict(zip(symbols.tolist(), np.exp(frame[symbols]).tolist(), strict=True))
        longer: dict[tuple[int, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for prefix, (blank, last) in prefixes.items():
            longer[prefix][0] += (blank + last) * max(math.exp(frame[BLANK]), 1e-30)
            for symbol, chance in chances.items():
                repeats = prefix[-1:] == (symbol,)
                longer[*prefix, symbol][1] += (blank if repeats else blank + last) * chance
                longer[prefix][1] += last * chance * repeats
        best = sorted(longer.items(), key=lambda item: -sum(item[1]))[:beam]
        top = sum(best[0][1])
        prefixes = {prefix: [p / top for p in ends] for prefix, ends in best if sum(ends)}
        scale += math.log(top)
    return [(scale + math.log(sum(ends)), list(prefix)) for prefix, ends in prefixes.items()]


def peaks(log_probs: np.ndarray, tokens: list[int]) -> list[int]:
    """The frame at which each token is said."""
    if not tokens:
        return []
    said = log_probs[:, tokens]
    scores = np.logaddexp(said, log_probs[:, [BLANK]])
    [durations] = best_durations(scores[None], np.array([len(scores)]), np.array([len(tokens)]))
    spans = zip(durations.cumsum().tolist(), durations.tolist(), strict=True)
    return [
        end - count + int(said[end - count : end, n].argmax())
        for n, (end, count) in enumerate(spans)
    ]
