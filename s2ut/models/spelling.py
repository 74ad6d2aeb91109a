"""The letters of subwords."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from s2ut.models.layers import places, stretch
from s2ut.models.losses import lengths_of
from s2ut.text.vocabulary import PAD, SPECIALS, Vocabulary

PADDING = 8


class Spelling(nn.Module):
    """It has no weights. A special symbol is spelt as itself."""

    table: Tensor

    def __init__(self, subwords: Vocabulary) -> None:
        super().__init__()
        pieces = subwords.symbols[len(SPECIALS) :]
        self.letters = SPECIALS + sorted(set().union(*pieces))
        index = {letter: i for i, letter in enumerate(self.letters)}
        rows = [[i] for i in range(len(SPECIALS))] + [[index[c] for c in p] for p in pieces]
        table = pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=PAD)
        self.register_buffer("table", table, persistent=False)

    def forward(self, subwords: Tensor) -> tuple[Tensor, Tensor]:
        """Padded rows of indices into `letters`, and the place of each letter's subword."""
        counts = lengths_of(self.table)[subwords]
        repeated, real, steps = stretch(subwords, counts, PADDING)
        return self.table[repeated, places(counts, steps) * real].masked_fill(~real, PAD), steps
