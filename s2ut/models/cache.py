"""The keys and values that a decoder keeps during beam search."""

import torch
from torch import Tensor

from s2ut.models.layers import attention_bias

SPARE_STEPS = 12


class BeamCache:
    """One pool of past keys and values for all of an utterance's hypotheses.

    Each step adds a slot for every hypothesis, and a mask says which slots are its ancestors.
    So reordering the beam moves only the mask, and a prefix that the hypotheses share is stored
    and read once. When the pool is full, the slots of abandoned hypotheses are dropped.
    """

    def __init__(self, memory: Tensor, memory_bias: Tensor, language: Tensor, beam: int) -> None:
        """`memory`: the encoder's keys and values, (layers, 2, batch, heads, time, head width)."""
        self.memory, self.memory_bias, self.language, self.beam = (
            memory,
            memory_bias,
            language,
            beam,
        )
        self.pool = memory[..., :0, :]
        self.bias = memory.new_empty(len(language), beam, 0)
        self.own_slot = attention_bias(torch.eye(beam, dtype=torch.bool, device=memory.device))
        self.used = self.steps = 0

    def advance(self) -> Tensor:
        """Open this step's slots. Returns the attention bias, (batch, 1, beam, slots)."""
        if self.used + self.beam > self.bias.shape[-1]:
            self._make_room()
        self.bias[..., self.used : self.used + self.beam] = self.own_slot
        self.used += self.beam
        self.steps += 1
        return self.bias[:, None, :, : self.used]

    def store(self, layer: int, keys_values: Tensor) -> Tensor:
        """Fill this step's slots in one layer, and return all of that layer's."""
        pool = self.pool[layer, ..., : self.used, :]
        pool[..., -self.beam :, :] = keys_values
        return pool

    def follow(self, parents: Tensor) -> None:
        """Each hypothesis takes over the past of its parent, (batch, beam)."""
        self.bias = self.bias.gather(1, parents[..., None].expand_as(self.bias))

    def keep(self, rows: Tensor) -> None:
        """Go on with these utterances only."""
        self.memory, self.pool = self.memory[:, :, rows], self.pool[:, :, rows]
        self.memory_bias, self.bias = self.memory_bias[rows], self.bias[rows]
        self.language = self.language[rows]

    def _make_room(self) -> None:
        alive = (self.bias[..., : self.used] == 0).any(dim=1)
        self.used = int(alive.sum(dim=1).max())
        slots = alive.argsort(dim=1, descending=True, stable=True)[:, : self.used]
        size = self.used + self.beam * SPARE_STEPS
        pool = self.pool.new_empty(*self.pool.shape[:4], size, self.pool.shape[-1])
        kept = pool[..., : self.used, :]
        kept.copy_(self.pool.gather(4, slots[:, None, :, None].expand_as(kept)))
        bias = self.bias.new_zeros(len(slots), self.beam, size)
        bias[..., : self.used] = self.bias.gather(2, slots[:, None].expand(-1, self.beam, -1))
        self.pool, self.bias = pool, bias
