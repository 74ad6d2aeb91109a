"""How likely a sentence is: the interface, and the hub's left-to-right models."""

from collections.abc import Sequence
from typing import Protocol

import torch

from s2ut.devices import batch_budget, for_inference, in_batches
from s2ut.kernels import padded
from s2ut.pretrained.hub import load_part, load_weights, transformers


class LanguageModel(Protocol):
    def log_probs(self, texts: Sequence[str]) -> list[float]:
        """The natural logarithm of each text's probability."""


class HubLanguageModel:
    def __init__(self, name: str, device: torch.device) -> None:
        library, self.device = transformers(), device
        self.tokenizer = load_part(library.AutoTokenizer, name)
        self.model = for_inference(load_weights(library.AutoModelForCausalLM, name), device)
        self.context: int = self.model.config.max_position_embeddings
        self.opening = self.encode("\n") or [self.tokenizer.eos_token_id]

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def log_probs(self, texts: Sequence[str]) -> list[float]:
        size, rows = self.context - len(self.opening), [self.encode(f" {text}") for text in texts]
        groups = [[row[first : first + size] for first in range(0, len(row), size)] for row in rows]
        windows = [window for group in groups for window in group]
        scores = iter(in_batches(self._batch, windows, batch_budget(self.device, 1000, 500)))
        return [sum(next(scores) for _ in group) for group in groups]

    def _batch(self, rows: list[list[int]]) -> list[float]:
        tokens = padded([self.opening + row for row in rows], 0, 1)
        tokens, first = tokens.to(self.device), len(self.opening)
        logits = self.model(tokens[:, :-1], attention_mask=torch.ones_like(tokens[:, :-1])).logits
        each = logits.gather(2, tokens[:, 1:, None])[..., 0] - logits.logsumexp(dim=-1)
        return [
            float(own[first - 1 :][: len(row)].sum()) for own, row in zip(each, rows, strict=True)
        ]
