"""The networks for one step that were trained here, behind the interfaces of the hub's."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from s2ut.audio import pauses
from s2ut.audio.files import RATE, Samples
from s2ut.devices import batch_budget, for_inference, in_batches
from s2ut.inference import ctc_search
from s2ut.inference.direct import speech_batch
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.rescoring import Guesses, Rescoring, text_log_probs
from s2ut.inference.search import beam_search
from s2ut.inference.speaker import Speaker
from s2ut.kernels import padded
from s2ut.models import parts
from s2ut.pretrained.recognisers import Recogniser, Word
from s2ut.pretrained.translators import TextTranslator
from s2ut.text.languages import Pair
from s2ut.text.normalise import normalise
from s2ut.text.vocabulary import PAD, SPECIALS, UNK


class OwnLanguageModel:
    def __init__(self, model: ModelFolder, device: torch.device) -> None:
        self.device, [self.language] = device, model.languages
        self.network: parts.LanguageModelNetwork = for_inference(model.network(), device)

    def log_probs(self, texts: Sequence[str]) -> list[float]:
        vocabulary = self.network.symbols.texts["target"]
        rows = [vocabulary.encode(normalise(text, self.language)) or [UNK] for text in texts]
        return in_batches(self._batch, rows, batch_budget(self.device, 4000, 4000))

    def _batch(self, rows: list[list[int]]) -> list[float]:
        tokens = padded(rows, PAD).to(self.device)
        logits, wanted = self.network(tokens, tokens, self.network.language_tags(0, len(rows)))
        each = logits.log_softmax(dim=-1).gather(2, wanted[..., None])[..., 0]
        return (each * (wanted != PAD)).sum(dim=1).tolist()


class OwnRecogniser(Recogniser):
    """Greedy, or with the language model that its folder holds."""

    GUESSES, FRAME = 64, 0.04

    def __init__(self, model: ModelFolder, device: torch.device) -> None:
        self.device, self.frontend = device, model.blueprint().frontend()
        self.network: parts.RecogniserNetwork = for_inference(model.network(), self.device)
        self.vocabulary = self.network.symbols.texts["target"]
        self.longest = model.manifest["longest_seconds"] * pauses.SPLIT_ABOVE
        self.language_model = None
        if "rescoring" in model.manifest:
            self.language_model = OwnLanguageModel(model.part("language_model"), device)
            self.rescoring = Rescoring(**model.manifest["rescoring"])

    def log_probs(self, pieces: Sequence[Samples]) -> list[np.ndarray]:
        """(frames, symbols) for each piece, 25 frames a second."""

        def batch(features: list[Samples]) -> list[np.ndarray]:
            logits, frames = self.network(*speech_batch(features, self.device))
            rows = logits.log_softmax(dim=-1).cpu().numpy()
            return [row[:count] for row, count in zip(rows, frames.tolist(), strict=True)]

        budget = batch_budget(self.device, 60, 100) * self.frontend.rate
        return in_batches(batch, list(map(self.frontend, pieces)), budget)

    def guesses(self, log_probs: np.ndarray) -> tuple[Guesses, list[list[int]]]:
        found = ctc_search.likeliest(log_probs, self.GUESSES)
        return [(s, self.vocabulary.decode(t)) for s, t in found], [tokens for _, tokens in found]

    def hear(self, pieces: Sequence[Samples]) -> list[list[Word]]:
        spans = list(map(pauses.sounding, pieces))
        rows = self.log_probs([piece[span] for piece, span in zip(pieces, spans, strict=True)])
        if self.language_model is None:
            chosen = list(map(ctc_search.greedy, rows))
        else:
            found = list(map(self.guesses, rows))
            scores = text_log_probs(self.language_model, [guesses for guesses, _ in found])
            chosen = [tokens[self.rescoring.best(guesses, scores)] for guesses, tokens in found]
        return list(map(self._timed, rows, chosen, (span.start / RATE for span in spans)))

    def _timed(self, log_probs: np.ndarray, tokens: list[int], offset: float) -> list[Word]:
        times = [offset + self.FRAME * frame for frame in ctc_search.peaks(log_probs, tokens)]
        starts = [
            n for n, token in enumerate(tokens) if not n or self.vocabulary.symbols[token][0] == "▁"
        ]
        return [
            Word(
                self.vocabulary.decode(tokens[first:after]),
                times[first],
                times[after - 1] + self.FRAME,
            )
            for first, after in pairwise([*starts, len(tokens)])
        ]


class OwnTranslator(TextTranslator):
    def __init__(self, model: ModelFolder, pair: Pair, beam: int, device: torch.device) -> None:
        self.device, self.pair, self.beam = device, pair, beam
        self.network: parts.TextTranslatorNetwork = for_inference(model.network(), self.device)
        self.language, self.normalised = model.languages.index(pair.target), model.reads_normalised
        self.budget = batch_budget(self.device, 8000, 8000) // beam

    def encode(self, text: str) -> list[int]:
        text = normalise(text, self.pair.source) if self.normalised else text
        return self.network.symbols.texts["source"].encode(text)

    def _batch(self, rows: list[list[int]]) -> list[tuple[str, bool]]:
        network, subwords = self.network, self.network.symbols.texts["target"]
        found = beam_search(
            network.decoder,
            network.read(padded(rows, PAD).to(self.device)),
            network.language_tags(self.language, len(rows)),
            range(len(SPECIALS), len(subwords)),
            list(map(self.limit, rows)),
            self.beam,
        )
        # With no word to translate, a decoder would invent a sentence.
        texts = (
            subwords.decode(h.tokens) if row else "" for h, row in zip(found, rows, strict=True)
        )
        return [(text, hypothesis.cut_off) for text, hypothesis in zip(texts, found, strict=True)]


class OwnSynthesiser:
    def __init__(self, model: ModelFolder, language: str, device: torch.device) -> None:
        self.device, self.language, self.index = device, language, model.languages.index(language)
        self.network: parts.SynthesiserNetwork = for_inference(model.network(), self.device)
        self.speaker = Speaker(model.vocoder(language), self.device)

    def speak(self, texts: Sequence[str], voice: int) -> list[tuple[Samples, list[int]]]:
        vocabulary = self.network.symbols.texts["target"]
        spoken = (vocabulary.encode(normalise(text, self.language)) for text in texts)
        rows = [[token for token in row if token != UNK] for row in spoken]
        found = in_batches(self._batch, rows, batch_budget(self.device, 400, 400))
        units = [sequence if row else [] for sequence, row in zip(found, rows, strict=True)]
        return list(zip(self.speaker.speak(units, voice), units, strict=True))

    def _batch(self, rows: list[list[int]]) -> list[list[int]]:
        states, subwords = self.network.states(padded(rows, PAD).to(self.device))
        tags = self.network.language_tags(self.index, len(rows))
        return self.network.text_to_unit.predict(states, subwords, tags, self.index)
