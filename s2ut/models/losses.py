"""Loss terms, summed over a batch as fairseq's criteria sum them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from s2ut.text.vocabulary import BLANK, EOS, PAD


class Loss(NamedTuple):
    total: Tensor
    items: Tensor | int
    """How many things were summed, so that logs can show the mean."""
    weight: float = 1.0


def lengths_of(tokens: Tensor) -> Tensor:
    return (tokens != PAD).sum(dim=1)


def with_end(tokens: Tensor) -> Tensor:
    """Padded rows, each followed by EOS."""
    return F.pad(tokens, (0, 1), value=PAD).scatter(1, lengths_of(tokens)[:, None], EOS)


def teacher_forcing(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """A decoder's inputs and targets for padded rows. An empty row gets no target at all."""
    targets = with_end(tokens).masked_fill(lengths_of(tokens)[:, None] == 0, PAD)
    return F.pad(tokens, (1, 0), value=EOS), targets


def cross_entropy(logits: Tensor, targets: Tensor, smoothing: float, weight: float = 1.0) -> Loss:
    # fairseq spreads the smoothing over the wrong symbols, and PyTorch over all of them.
    symbols = logits.shape[-1]
    total = F.cross_entropy(
        logits.float().flatten(0, 1),
        targets.flatten(),
        ignore_index=PAD,
        reduction="sum",
        label_smoothing=smoothing * symbols / (symbols - 1),
    )
    return Loss(total, (targets != PAD).sum(), weight)


def ctc(logits: Tensor, frames: Tensor, targets: Tensor, weight: float) -> Loss:
    """Rows with no target, or with fewer frames than it needs, add nothing."""
    lengths = lengths_of(targets)
    log_probs = logits.float().log_softmax(dim=-1).transpose(0, 1)
    each = F.ctc_loss(log_probs, targets, frames, lengths, BLANK, "none", zero_infinity=True)
    return Loss(torch.where(lengths > 0, each, 0.0).sum(), lengths.sum(), weight)
