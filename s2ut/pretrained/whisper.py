"""Whisper as a recogniser. Its words' times come from where its decoder attends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import regex
import torch
from torch import Tensor

from s2ut.audio import pauses
from s2ut.audio.alignment import best_durations
from s2ut.audio.files import RATE, Samples
from s2ut.devices import batch_budget, bf16_on_cpu, for_inference, half_on_gpu, in_batches
from s2ut.kernels import attention_by_head
from s2ut.pretrained.hub import load_part, load_weights, transformers
from s2ut.pretrained.recognisers import Recogniser, Word
from s2ut.text.languages import SCRIPTS

FRAME = RATE // 50

Seen = dict[tuple[int, str], list[Tensor]]
"""By layer and projection, its alignment heads' vectors: (batch, steps, heads, width) a call."""


class Whisper(Recogniser):
    TOKENS_A_SECOND = 50  # Gurmukhi, at up to three tokens a letter, stays below this

    def __init__(self, name: str, language: str, device: torch.device) -> None:
        library, self.device = transformers(), device
        self.processor = load_part(library.WhisperProcessor, name)
        model = load_weights(library.WhisperForConditionalGeneration, name)
        self.encoder = bf16_on_cpu(model.model.encoder, device)
        self.model = for_inference(model, self.device)
        self.most_tokens = model.config.max_target_positions - 8  # the prompt takes the rest
        languages = getattr(model.generation_config, "lang_to_id", None) or {}
        self.options: dict[str, Any] = {}
        if f"<|{language}|>" in languages:
            self.options = {"language": language, "task": "transcribe"}
        elif languages or language != "en":
            raise ValueError(f"it doesn't know the language {language}")
        if SCRIPTS.get(language, "Latin") != "Latin":
            # Left alone, it may write Hindi in Urdu's or Latin letters, which scores nothing.
            foreign = regex.compile(rf"[\p{{L}}--\p{{{SCRIPTS[language]}}}]", regex.V1)
            tokenizer = self.processor.tokenizer
            texts = tokenizer.batch_decode([[token] for token in range(tokenizer.eos_token_id)])
            self.options["suppress_tokens"] = [
                *(model.generation_config.suppress_tokens or []),
                *(token for token, text in enumerate(texts) if foreign.search(text)),
            ]
        last = [
            (model.config.decoder_layers - 1, h)
            for h in range(model.config.decoder_attention_heads)
        ]
        self.heads: dict[int, list[int]] = defaultdict(list)
        for layer, head in getattr(model.generation_config, "alignment_heads", None) or last:
            self.heads[layer].append(head)

    def hear(self, pieces: Sequence[Samples]) -> list[list[Word]]:
        # Each is padded to 30 seconds, and their true lengths only sort them.
        budget = batch_budget(self.device, 16, 1.5) * 10**8
        return in_batches(self._batch, pieces, budget, lambda piece: 10**8 - 10**6 + len(piece))

    @contextmanager
    def _watching(self) -> Iterator[Seen]:
        """Keep the queries and keys that decoding computes anyway."""
        seen: Seen = defaultdict(list)
        with ExitStack() as stack:
            for layer, heads in self.heads.items():
                attention = self.model.model.decoder.layers[layer].encoder_attn
                for name in ("q_proj", "k_proj"):

                    def keep(
                        *call: Any, own: list[Tensor] = seen[layer, name], heads: Any = heads
                    ) -> None:
                        own.append(
                            call[2].unflatten(-1, (self.model.config.decoder_attention_heads, -1))[
                                :, :, heads
                            ]
                        )

                    stack.enter_context(getattr(attention, name).register_forward_hook(keep))
            yield seen

    def _encode(self, inputs: Tensor) -> Any:
        """On a CPU one at a time, which fits its cache and keeps rounding the same in any batch."""
        parts = inputs.split(1) if self.device.type == "cpu" else [inputs]
        with attention_by_head():
            states = torch.cat([self.encoder(part)[0] for part in parts])
        return transformers().modeling_outputs.BaseModelOutput(states.to(inputs.dtype))

    def _batch(self, pieces: list[Samples]) -> list[list[Word]]:
        inputs = self.processor(pieces, sampling_rate=RATE, return_tensors="pt").input_features
        limits = [min(20 + self.TOKENS_A_SECOND * len(p) // RATE, self.most_tokens) for p in pieces]
        with self._watching() as seen, half_on_gpu(self.device):
            rows = self.model.generate(
                encoder_outputs=self._encode(inputs.to(self.device)),
                max_new_tokens=max(limits),
                force_unique_generate_call=True,
                **self.options,
            )
        queries, keys = (
            torch.cat([torch.cat(seen[layer, name], dim=1) for layer in self.heads], dim=2)
            for name in ("q_proj", "k_proj")
        )
        results, end = [], self.processor.tokenizer.eos_token_id
        for number, (piece, row) in enumerate(zip(pieces, rows.tolist(), strict=True)):
            places = [place for place, token in enumerate(row) if token < end][: limits[number]]
            if len(places) == self.most_tokens and len(piece) > 5 * RATE:
                # The decoder is full but the speech may go on: hear it again in shorter pieces.
                results += self.words([piece], 0.7 * len(piece) / RATE)
                continue
            # The step that reads a token's predecessor is the one that chose it.
            chose = queries[number, [place - 1 for place in places]]
            results.append(
                self._timed(piece, [row[place] for place in places], chose, keys[number])
            )
        return results

    def _timed(
        self, piece: Samples, tokens: list[int], queries: Tensor, keys: Tensor
    ) -> list[Word]:
        if not tokens:
            return []
        tokenizer, frames = self.processor.tokenizer, max(len(piece) // FRAME, 1)
        scores = torch.einsum("thw,fhw->htf", queries.float(), keys[:frames].float())
        weights = (scores * keys.shape[-1] ** -0.5).softmax(dim=-1)
        weights = (weights - weights.mean(1, keepdim=True)) / (
            weights.std(1, correction=0, keepdim=True) + 1e-9
        )
        finer = -(-len(tokens) // frames)  # each token needs a frame of its own
        path = weights.mean(dim=0).T.repeat_interleave(finer, dim=0).cpu().numpy()
        [durations] = best_durations(path[None], np.array([len(path)]), np.array([len(tokens)]))
        edges = np.r_[0, durations.cumsum()] * FRAME // finer
        names = tokenizer.convert_ids_to_tokens(tokens)
        starts = [place for place, name in enumerate(names) if not place or name[0] in "ĠĊ"]
        words = []
        for first, after in pairwise([*starts, len(tokens)]):
            # A closing mark takes the pause after its word, and often the next word's first sound.
            spoken = after - (after - first > 1 and not names[after - 1].strip('.,?!"'))
            sound = piece[edges[first] : edges[spoken]]
            loud = pauses.loudest_stretch(sound)
            start, end = (float(edges[first] + place) / RATE for place in (loud.start, loud.stop))
            words.append(Word(tokenizer.decode(tokens[first:after]).strip(), start, end))
        return words
