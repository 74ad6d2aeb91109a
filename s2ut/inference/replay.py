"""Decoder steps on a GPU, where launching a hundred small kernels takes longer than their work."""

from collections.abc import Callable

import torch
from torch import Tensor

from s2ut.models.cache import BeamCache
from s2ut.models.transformer import Decoder

Recorder = Callable[[Callable[[], Tensor]], Callable[[], Tensor]]
"""Takes a function of no arguments, and gives one that repeats its kernels on the same memory."""


def cuda_graph(function: Callable[[], Tensor]) -> Callable[[], Tensor]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        result = function()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


def recorder_for(device: torch.device) -> Recorder | None:
    return cuda_graph if device.type == "cuda" else None


class Stepper:
    """Steps a decoder. With a recorder, it replays one step for as long as the shapes last."""

    WARM_UP = 3  # plain steps at each new shape: kernels load, and a short search records nothing

    def __init__(self, decoder: Decoder, cache: BeamCache, record: Recorder | None) -> None:
        self.decoder, self.cache, self.record = decoder, cache, record
        self._pool, self._age = cache.pool, 0

    def __call__(self, tokens: Tensor) -> Tensor:
        self.cache.advance()
        self._age = self._age + 1 if self._pool is self.cache.pool else 0
        self._pool = self.cache.pool
        if self.record is None or self._age < self.WARM_UP:
            return self.decoder.step(tokens, self.cache)
        if self._age == self.WARM_UP:
            self._tokens = tokens.clone()
            self._replay = self.record(lambda: self.decoder.step(self._tokens, self.cache))
        self._tokens.copy_(tokens)
        return self._replay()
