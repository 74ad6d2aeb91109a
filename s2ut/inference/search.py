"""Batched beam search, with the same results as fairseq's generator."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from s2ut.inference.replay import Stepper, recorder_for
from s2ut.models.transformer import Decoder, Memory
from s2ut.text.vocabulary import EOS


class Hypothesis(NamedTuple):
    score: float
    tokens: list[int]
    cut_off: bool
    """It was ended by the length limit, not by the model."""


def beam_search(
    decoder: Decoder,
    memory: Memory,
    language: Tensor,
    allowed: range,
    limits: list[int],
    beam: int,
    length_penalty: float = 1.0,
) -> list[Hypothesis]:
    """The best sequence of `allowed` symbols for each row, from 1 to that row's limit long.

    A row is done once `beam` of its hypotheses have ended, and then leaves the batch.
    """
    device, symbols = memory.states.device, decoder.embed.num_embeddings
    only_end = torch.full((symbols,), -math.inf, device=device)
    no_end = only_end.clone()
    only_end[EOS] = no_end[allowed.start : allowed.stop] = 0
    either = torch.maximum(only_end, no_end)

    rows = list(range(len(limits)))
    ended: list[list[Hypothesis]] = [[] for _ in rows]
    record = recorder_for(device)
    cache = decoder.start(memory, language, beam, fixed=record is not None)
    next_logits = Stepper(decoder, cache, record)
    tokens = torch.full((len(rows), beam, 1), EOS, device=device)
    scores = torch.full((len(rows), beam), -math.inf, device=device)
    scores[:, 0] = 0

    for step in range(max(limits) + 1):
        totals = next_logits(tokens[..., -1]).float().log_softmax(dim=-1)
        totals += scores[..., None]
        totals += either if step else no_end
        for place, row in enumerate(rows):
            if step == limits[row]:
                totals[place] += only_end
        # Twice the beam, so that a full beam is left whichever of them end here.
        best, choices = totals.flatten(1).topk(2 * beam)
        parents, choices = choices // symbols, choices % symbols

        ends = choices == EOS
        for place, rank in (ends & best.isfinite())[:, :beam].nonzero().tolist():
            row = rows[place]
            if len(ended[row]) < beam:
                score = float(best[place, rank]) / (step + 1) ** length_penalty
                found = tokens[place, parents[place, rank], 1:].tolist()
                ended[row].append(Hypothesis(score, found, step == limits[row]))

        scores, ranks = best.masked_fill(ends, -math.inf).topk(beam)
        parents, choices = parents.gather(1, ranks), choices.gather(1, ranks)
        tokens = tokens.gather(1, parents[..., None].expand_as(tokens))
        tokens = torch.cat([tokens, choices[..., None]], dim=2)
        cache.follow(parents)

        going = [i for i, row in enumerate(rows) if len(ended[row]) < beam and step < limits[row]]
        if not going:
            break
        # A recorded step is lost with its shapes, so there finished rows leave in groups.
        if len(going) <= (len(rows) // 2 if record else len(rows) - 1):
            rows, keep = [rows[i] for i in going], torch.tensor(going, device=device)
            tokens, scores = tokens[keep], scores[keep]
            cache.keep(keep)
    return [max(hypotheses, key=lambda h: h.score) for hypotheses in ended]
