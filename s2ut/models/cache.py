"""The keys and values that a decoder keeps during beam search."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from s2ut.models.layers import attention_bias, sinusoids

SPARE_STEPS = 12
SPARE_STEPS_FIXED = 64


class BeamCache:
    """One pool of past keys and values for all of an utterance's hypotheses.

    Each step adds a slot for every hypothesis, and a mask says which slots are its ancestors.
    So reordering the beam moves only the mask, and a prefix that the hypotheses share is stored
    and read once. When the pool is full, the slots of abandoned hypotheses are dropped.
    """

    def __init__(
        self, memory: Tensor, memory_bias: Tensor, language: Tensor, beam: int, fixed: bool
    ) -> None:
        """`memory`: the encoder's keys and values, (layers, 2, batch, heads, time, head width).

        `fixed` is for recording a step and playing it again. Until `pool` is replaced, a step then
        reads the same tensors at the same shapes, and only their contents change.
        """
        self.memory, self.memory_bias, self.language = memory, memory_bias, language
        self.beam, self.fixed, device = beam, fixed, memory.device
        self.pool = memory[..., :0, :]
        self.bias = memory.new_empty(len(language), beam, 0)
        self.own_slot = attention_bias(torch.eye(beam, dtype=torch.bool, device=device))
        self.slots = torch.zeros(beam, dtype=torch.long, device=device)
        self.position = memory.new_zeros(memory.shape[3] * memory.shape[5])
        self.used = self.steps = 0

    def advance(self) -> None:
        """Open the next step's slots."""
        if self.used + self.beam > self.bias.shape[-1]:
            self._make_room()
        self.bias[..., self.used : self.used + self.beam] = self.own_slot
        self.position.copy_(next(self._positions))
        if self.fixed:
            torch.arange(self.used, self.used + self.beam, out=self.slots)
        self.used += self.beam
        self.steps += 1

    def visible(self) -> Tensor:
        """This step's attention bias, (batch, 1, beam, slots)."""
        return self.bias[:, None, :, : None if self.fixed else self.used]

    def store(self, layer: int, keys_values: Tensor) -> Tensor:
        """Fill this step's slots in one layer, and return all of that layer's."""
        if self.fixed:
            return self.pool[layer].index_copy_(3, self.slots, keys_values)
        pool = self.pool[layer, ..., : self.used, :]
        pool[..., -self.beam :, :] = keys_values
        return pool

    def follow(self, parents: Tensor) -> None:
        """Each hypothesis takes over the past of its parent, (batch, beam)."""
        self.bias.copy_(self.bias.gather(1, parents[..., None].expand_as(self.bias)))

    def keep(self, rows: Tensor) -> None:
        """Go on with these utterances only."""
        self.memory, self.pool = self.memory[:, :, rows], self.pool[:, :, rows]
        self.memory_bias, self.bias = self.memory_bias[rows], self.bias[rows]
        self.language = self.language[rows]

    def _make_room(self) -> None:
        alive = (self.bias[..., : self.used] == 0).any(dim=1)
        self.used = int(alive.sum(dim=1).max())
        slots = alive.argsort(dim=1, descending=True, stable=True)[:, : self.used]
        spare = SPARE_STEPS_FIXED if self.fixed else SPARE_STEPS
        size = self.used + self.beam * spare
        *outer, old_size, width = self.pool.shape
        if old_size:
            # Spare slots get copies of the first, since a mask wouldn't hide NaN in them.
            firsts = torch.arange(math.prod(outer), device=slots.device).view(*outer, 1) * old_size
            rows = firsts + F.pad(slots, (0, size - self.used))[:, None]
            pool = (
                self.pool.reshape(-1, width)
                .index_select(0, rows.flatten())
                .view(*outer, size, width)
            )
        else:
            pool = self.pool.new_zeros(*outer, size, width)
        bias = self.bias.new_full((len(slots), self.beam, size), -math.inf)
        bias[..., : self.used] = self.bias.gather(2, slots[:, None].expand(-1, self.beam, -1))
        self.pool, self.bias = pool, bias
        self._positions = iter(sinusoids(self.steps, spare, len(self.position), pool.device))
