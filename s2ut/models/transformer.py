"""Pre-norm transformer layers, an encoder stack, and a decoder that also works step by step."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.models.cache import BeamCache
from s2ut.models.config import EncoderConfig, StackConfig
from s2ut.models.layers import (
    Conv,
    Dropout,
    attention_bias,
    embedding,
    linear,
    sinusoids,
    zero_padding,
)


@dataclass
class Memory:
    """What a decoder attends to."""

    states: Tensor
    """(batch, time, width)"""
    real: Tensor
    """(batch, time): false at padding."""

    @classmethod
    def blank(cls, rows: int, width: int, device: torch.device) -> Self:
        """Nothing to attend to, for a decoder that serves as a language model."""
        states = torch.zeros(rows, 1, width, device=device)
        return cls(states, states[..., 0] == 0)

    def bias(self) -> Tensor:
        return attention_bias(self.real)[:, None, None]


class Attention(nn.Module):
    def __init__(self, config: StackConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.LayerNorm(config.width)
        self.out = linear(config.width, config.width)
        self.dropout = Dropout(config.inner_rate())

    def split(self, x: Tensor, parts: int) -> Tensor:
        """(batch, time, parts * width) -> (parts, batch, heads, time, width / heads)"""
        return x.unflatten(-1, (parts, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        bias = bias.to(query.dtype)
        if self.training and query.device.type == "cpu":
            # The CPU's fused kernel has no dropout, and a slow backward pass in bfloat16.
            scores = (query * query.shape[-1] ** -0.5) @ key.mT + bias
            mixed = self.dropout(scores.softmax(dim=-1)) @ value
        else:
            dropout = self.dropout.p if self.training else 0.0
            mixed = F.scaled_dot_product_attention(query, key, value, bias, dropout)
        return self.out(mixed.transpose(1, 2).flatten(2))


class SelfAttention(Attention):
    def __init__(self, config: StackConfig) -> None:
        super().__init__(config)
        self.qkv = linear(config.width, 3 * config.width)

    def forward(
        self, x: Tensor, bias: Tensor, cache: BeamCache | None = None, layer: int = 0
    ) -> Tensor:
        qkv = self.split(self.qkv(self.norm(x)), 3)
        query, key, value = qkv.unbind()
        if cache is not None:
            key, value = cache.store(layer, qkv[1:]).unbind()
        return self.attend(query, key, value, bias)


class CrossAttention(Attention):
    def __init__(self, config: StackConfig, memory_width: int) -> None:
        super().__init__(config)
        self.q = linear(config.width, config.width, gain=0.5**0.5)
        self.kv = linear(memory_width, 2 * config.width, gain=0.75**0.5)

    def read(self, memory: Memory) -> Tensor:
        return self.split(self.kv(memory.states), 2)

    def forward(self, x: Tensor, keys_values: Tensor, bias: Tensor) -> Tensor:
        key, value = keys_values.unbind()
        return self.attend(self.split(self.q(self.norm(x)), 1).squeeze(0), key, value, bias)


class FeedForward(nn.Module):
    def __init__(self, config: StackConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.up = nn.Linear(config.width, config.ffn)
        self.down = nn.Linear(config.ffn, config.width)
        self.dropout = Dropout(config.inner_rate())

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.dropout(self.up(self.norm(x)).relu_()))


class ConvBlock(nn.Module):
    """A Conformer's convolution (Gulati et al. 2020), without batch norm, which sees the batch."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate = nn.Linear(width, 2 * width)
        self.conv = Conv(width, width, kernel, groups=width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        x = zero_padding(F.glu(self.gate(self.norm(x))), real)
        return self.out(F.silu(self.conv(x)))


class EncoderLayer(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.attention = SelfAttention(config)
        self.conv = ConvBlock(config.width, config.conv_kernel) if config.conv_kernel else None
        self.ffn = FeedForward(config)
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, real: Tensor, bias: Tensor) -> Tensor:
        x = x + self.dropout(self.attention(x, bias))
        if self.conv is not None:
            x = x + self.dropout(self.conv(x, real))
        return x + self.dropout(self.ffn(x))


class Encoder(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width)
        self.dropout = Dropout(config.dropout)

    def climb(self, x: Tensor, real: Tensor, first: int, last: int | None = None) -> list[Tensor]:
        """`x` with its positions, then its states after each of `layers[first:last]`."""
        states = [self.dropout(x + sinusoids(0, x.shape[1], x.shape[2], x.device))]
        bias = Memory(x, real).bias()
        for layer in self.layers[first:last]:
            states.append(layer(states[-1], real, bias))
        return states

    def forward(self, x: Tensor, real: Tensor, skip: int = 0) -> tuple[Memory, list[Tensor]]:
        """The output, and the states after 0, 1, 2... layers. `skip` leaves out the lowest."""
        states = self.climb(x, real, skip)
        return Memory(self.norm(states[-1]), real), states


class DecoderLayer(nn.Module):
    def __init__(self, config: StackConfig, memory_width: int) -> None:
        super().__init__()
        self.attention = SelfAttention(config)
        self.cross = CrossAttention(config, memory_width)
        self.ffn = FeedForward(config)
        self.dropout = Dropout(config.dropout)

    def forward(
        self,
        x: Tensor,
        bias: Tensor,
        memory: Tensor,
        memory_bias: Tensor,
        cache: BeamCache | None = None,
        layer: int = 0,
    ) -> Tensor:
        x = x + self.dropout(self.attention(x, bias, cache, layer))
        x = x + self.dropout(self.cross(x, memory, memory_bias))
        return x + self.dropout(self.ffn(x))


class Decoder(nn.Module):
    """An autoregressive decoder whose output layer, if `tied`, is its embedding table."""

    def __init__(
        self,
        config: StackConfig,
        symbols: int,
        memory_width: int,
        languages: int = 1,
        tied: bool = True,
    ) -> None:
        super().__init__()
        self.width = config.width
        self.embed = embedding(symbols, config.width)
        self.language = nn.Embedding(languages, config.width) if languages > 1 else None
        self.layers = nn.ModuleList(
            DecoderLayer(config, memory_width) for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(config.width)
        self.dropout = Dropout(config.dropout)
        self.out = None if tied else embedding(symbols, config.width)

    def _inputs(self, tokens: Tensor, language: Tensor, positions: Tensor) -> Tensor:
        x = positions.add(self.embed(tokens), alpha=self.width**0.5)
        if self.language is not None:
            x = x + self.language(language)[:, None]
        return self.dropout(x)

    def _read(self, memory: Memory) -> list[Tensor]:
        return [layer.get_submodule("cross").read(memory) for layer in self.layers]  # type: ignore[operator]

    def logits(self, output: Tensor) -> Tensor:
        return F.linear(output, (self.out or self.embed).weight)

    def forward(
        self, previous: Tensor, memory: Memory, language: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """For whole sequences: the output, and the states after 0, 1, 2... layers."""
        steps = previous.shape[1]
        causal = attention_bias(previous.new_ones(steps, steps, dtype=torch.bool).tril())
        positions = sinusoids(0, steps, self.width, previous.device)
        states, memory_bias = [self._inputs(previous, language, positions)], memory.bias()
        for layer, keys_values in zip(self.layers, self._read(memory), strict=True):
            states.append(layer(states[-1], causal, keys_values, memory_bias))
        return self.norm(states[-1]), states

    def start(self, memory: Memory, language: Tensor, beam: int, fixed: bool) -> BeamCache:
        return BeamCache(torch.stack(self._read(memory)), memory.bias(), language, beam, fixed)

    def step(self, tokens: Tensor, cache: BeamCache) -> Tensor:
        """(batch, beam) latest tokens -> (batch, beam, symbols) logits of the next.

        Call `cache.advance` first.
        """
        x, bias = self._inputs(tokens, cache.language, cache.position), cache.visible()
        for index, layer in enumerate(self.layers):
            x = layer(x, bias, cache.memory[index], cache.memory_bias, cache, index)
        return self.logits(self.norm(x))
