"""Giving English its case and punctuation back, by asking a language model word by word.

Each word may come in a few forms: as it is or with capitals, and after a comma or a full stop. The
model reads what has been chosen so far, and the likeliest form is taken. No word is ever changed.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from s2ut.batching import chunks
from s2ut.devices import batch_budget, best_device, in_batches
from s2ut.kernels import padded
from s2ut.pretrained.hub import loading
from s2ut.pretrained.language_models import HubLanguageModel

OPENING = (
    "Transcript of a TED talk, in full.\n"
    "Thank you. It's good to be here, in California. I want to tell you a story."
)
INITIALS = re.compile(r"(?:\w\.){2,},?")
WORDS_AT_ONCE = 100
MARGIN = 5.0  # a form whose first token is this much less likely than another's is dropped
BIAS = {"": 0.0, ",": 0.0, ".": -2.0}
"""A mark can't know the words after the next, and a wrong full stop costs more than a comma."""


class Form(NamedTuple):
    text: str
    tokens: list[int]
    bias: float


class _Reading:
    """A batch of texts that the model has read so far."""

    past: Any = None
    last: Tensor
    """Each one's latest state."""

    def __init__(self, model: Any, opening: list[int], rows: int, device: torch.device) -> None:
        self.model, self.head, self.device = model, model.get_output_embeddings(), device
        self.seen = torch.zeros(1, 0, dtype=torch.bool, device=device)
        self.read([opening])  # once, for all the rows
        self.past.batch_repeat_interleave(rows)
        self.seen, self.last = self.seen.expand(rows, -1), self.last.expand(rows, -1)

    def _run(self, branches: list[list[list[int]]]) -> tuple[Tensor, Tensor]:
        """The states of each row's branches, end to end. Each sees the past, but not the others."""

        tokens = padded([[token for branch in own for token in branch] for own in branches], 0, 1)
        tokens = tokens.to(self.device)
        owner = padded(
            [[n for n, branch in enumerate(own) for _ in branch] for own in branches], -1, 1
        ).to(self.device)
        within = (owner[:, :, None] == owner[:, None]).tril()
        mask = torch.cat([self.seen[:, None].expand(-1, tokens.shape[1], -1), within], dim=2)
        output = self.model.base_model(
            tokens,
            attention_mask=torch.where(mask, 0.0, -1e9)[:, None],
            position_ids=mask.sum(dim=2) - 1,
            cache=self.past,
            use_cache=True,
        )
        self.past = output.cache
        return output.last_hidden_state, owner >= 0

    def read(self, rows: list[list[int]]) -> None:
        """Add these tokens to the first rows, and drop the rest."""
        if len(rows) < len(self.seen):
            self.seen = self.seen[: len(rows)]
            self.past.batch_select_indices(torch.arange(len(rows), device=self.device))
        states, real = self._run([[row] for row in rows])
        self.seen = torch.cat([self.seen, real], dim=1)
        self.last = states[range(len(rows)), real.sum(dim=1) - 1]

    def expect(self, forms: list[list[Form]]) -> list[list[float]]:
        """The logit of each form's first token. Rivals share its normaliser, so none is needed."""
        tokens = padded([[form.tokens[0] for form in own] for own in forms], 0, 1).to(self.device)
        logits = (self.head.weight[tokens] * self.last[:, None]).sum(dim=2)
        return (logits if self.head.bias is None else logits + self.head.bias[tokens]).tolist()

    def consider(self, forms: list[list[Form]]) -> list[list[float]]:
        """The log-probability of each form's tokens after its first. Nothing is remembered."""
        wanted = [token for own in forms for form in own for token in form.tokens[1:]]
        each: list[float] = []
        if wanted:
            states, real = self._run([[form.tokens[:-1] for form in own] for own in forms])
            self.past.crop(-real.shape[1])
            each = self.head(states[real]).log_softmax(dim=-1)[range(len(wanted)), wanted].tolist()
        scores = iter(each)
        return [[sum(next(scores) for _ in form.tokens[1:]) for form in own] for own in forms]


class Restorer:
    def __init__(self, language_model: HubLanguageModel) -> None:
        self.lm, self.encode = language_model, cache(language_model.encode)

    def restore(self, texts: Sequence[str]) -> list[str]:
        """Marks that a text has already are kept."""
        groups = [
            list(chunks((t.lower() if t.isupper() else t).split(), WORDS_AT_ONCE)) for t in texts
        ]
        pieces = [piece for group in groups for piece in group]
        done = iter(in_batches(self._batch, pieces, batch_budget(self.lm.device, 1500, 1500)))
        return [" ".join(next(done) for _ in group) for group in groups]

    def _forms(self, words: list[str], place: int) -> list[Form]:
        after_mark = not place or not words[place - 1][-1].isalnum()
        if place == len(words):
            choices = [("", 0.0)] if words[-1][-1] in ".?!" else [(".", 0.0), ("?", 0.0)]
        else:
            word = words[place]
            capital = word[0].upper() + word[1:]
            cases = [word, capital, *[word.upper()] * (len(word) <= 4 and word.isalpha())]
            if INITIALS.fullmatch(word):
                cases = [word, word.upper()]
            last = words[place - 1] if place else "."
            if (last[-1] in ".?!" and not INITIALS.fullmatch(last)) or re.fullmatch(
                r"i('\w+)?\W*", word
            ):
                cases = cases[1:]
            choices = [(f" {case}", 0.0) for case in cases]
            if not after_mark:
                choices += [(f", {case}", BIAS[","]) for case in cases] + [
                    (f". {capital}", BIAS["."])
                ]
        return [Form(text, self.encode(text or " "), bias) for text, bias in dict.fromkeys(choices)]

    def _batch(self, batch: list[list[str]]) -> list[str]:
        rows = batch[::-1]  # the longest first, so that those still going are always the first
        reading = _Reading(self.lm.model, self.encode(OPENING), len(rows), self.lm.device)
        texts, chosen = [""] * len(rows), [list[int]()] * len(rows)
        for place in range(len(rows[0]) + 1):
            forms = [self._forms(words, place) for words in rows if len(words) >= place]
            if place:
                reading.read(chosen[: len(forms)])
            rivals, firsts = [], []
            for own, logits in zip(forms, reading.expect(forms), strict=True):
                scored = {
                    f.text: (logit + f.bias, f) for f, logit in zip(own, logits, strict=False)
                }
                floor = max(score for score, _ in scored.values()) - MARGIN
                # A form of several tokens can't end better than it starts.
                whole = max(
                    (s for s, form in scored.values() if len(form.tokens) == 1), default=floor
                )
                kept = [(s, form) for s, form in scored.values() if s >= whole]
                rivals.append([form for _, form in kept])
                firsts.append([score for score, _ in kept])
            rests = reading.consider([own if len(own) > 1 else [] for own in rivals])
            for row, (own, first, rest) in enumerate(zip(rivals, firsts, rests, strict=True)):
                totals = [a + b for a, b in zip(first, rest or [0.0], strict=True)]
                form = own[totals.index(max(totals))]
                texts[row], chosen[row] = texts[row] + form.text, form.tokens
        return [text.strip().replace(",.", ".").replace(",?", "?") for text in texts[::-1]]


def load_restorer(name: str, setting: str) -> Restorer:
    with loading(name, setting):
        return Restorer(HubLanguageModel(name, best_device()))
