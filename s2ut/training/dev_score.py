"""How well a translator does on dev, with no outside model: its own units against the true ones."""

from collections import Counter
from collections.abc import Iterator, Sequence

import torch

from s2ut.inference.config import SearchConfig
from s2ut.inference.direct import decode
from s2ut.models.losses import Loss, lengths_of
from s2ut.models.network import Batch, Network

ORDER = 3


def _runs(units: Sequence[int]) -> Counter[tuple[int, ...]]:
    return Counter(zip(*(units[first:] for first in range(ORDER)), strict=False))


def overlap(pairs: Sequence[tuple[Sequence[int], Sequence[int]]]) -> Loss:
    """The F-score, out of 100, of the runs of three units that output and truth share.

    >>> score = overlap([([1, 2, 3, 4], [1, 2, 3, 9])])
    >>> float(score.total / score.items)
    50.0
    """
    counts = [(_runs(said), _runs(true)) for said, true in pairs]
    shared = sum((said & true).total() for said, true in counts)
    return Loss(torch.tensor(200.0 * shared), sum(a.total() + b.total() for a, b in counts), 0.0)


def greedy_units(network: Network, batch: Batch) -> Iterator[tuple[int, list[int], list[int]]]:
    """For each row with speech on both sides: its language, the units said, and the true ones."""
    speech, frames, counts = batch["speech"], batch["frames"], lengths_of(batch["units"])
    if speech is None or frames is None:
        return
    for language in batch["language"][counts > 0].unique().tolist():
        rows = (batch["language"] == language) & (counts > 0)
        truths = (batch["units"][rows] - network.symbols.unit_range(language).start).tolist()
        lengths = counts[rows].tolist()
        with torch.autocast(speech.device.type, enabled=False):
            limits = [1.5 * length + 20 for length in lengths]
            said = decode(network, speech[rows], frames[rows], language, limits, SearchConfig(1))
        for (spoken, _), truth, length in zip(said, truths, lengths, strict=True):
            yield language, spoken.units, truth[:length]
