"""Speech to text, text to text and text to speech, each by a hub model or by one trained here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from s2ut.audio import pauses
from s2ut.audio.files import Samples
from s2ut.devices import batch_budget, best_device, for_inference, in_batches
from s2ut.errors import UserError
from s2ut.inference.direct import speech_batch
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.search import beam_search
from s2ut.inference.speaker import Speaker
from s2ut.models import parts
from s2ut.models.layers import padded
from s2ut.pretrained.hub import loading
from s2ut.pretrained.recognisers import Recogniser, hub_recogniser, pieces_of
from s2ut.pretrained.synthesis import load_voice
from s2ut.pretrained.translators import HubTranslator, TextTranslator
from s2ut.text.languages import Pair
from s2ut.text.normalise import normalise
from s2ut.text.vocabulary import BLANK, PAD, SPECIALS, UNK


class OwnRecogniser:
    def __init__(self, model: ModelFolder, device: torch.device) -> None:
        self.device, self.frontend = device, model.blueprint().frontend()
        self.network: parts.RecogniserNetwork = for_inference(model.network(), self.device)
        self.vocabulary = self.network.symbols.texts["target"]
        self.longest: float = model.manifest["longest_seconds"] * pauses.SPLIT_ABOVE

    def log_probs(self, pieces: Sequence[Samples]) -> list[np.ndarray]:
        """(frames, symbols) for each piece, 25 frames a second."""

        def batch(features: list[Samples]) -> list[np.ndarray]:
            logits, frames = self.network(*speech_batch(features, self.device))
            rows = logits.log_softmax(dim=-1).cpu().numpy()
            return [row[:count] for row, count in zip(rows, frames.tolist(), strict=True)]

        budget = batch_budget(self.device, 60, 100) * self.frontend.rate
        return in_batches(batch, list(map(self.frontend, pieces)), budget)

    def transcribe(self, clips: Sequence[Samples]) -> list[str]:
        groups = [pieces_of(clip, self.longest) for clip in clips]
        rows = iter(self.log_probs([pauses.trim(piece) for group in groups for piece in group]))
        return [" ".join(self._greedy(next(rows)) for _ in group) for group in groups]

    def _greedy(self, log_probs: np.ndarray) -> str:
        best = log_probs.argmax(axis=1)
        kept = best[(np.diff(best, prepend=BLANK) != 0) & (best >= len(SPECIALS))]
        return self.vocabulary.decode(kept.tolist())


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


class Synthesiser(Protocol):
    def speak(self, texts: Sequence[str], voice: int) -> list[tuple[Samples, list[int]]]:
        """Each text's waveform, and its units if it has any. With no words, both are empty."""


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


class HubSynthesiser:
    def __init__(self, name: str, language: str, setting: str, device: torch.device) -> None:
        self.voice, self.language = load_voice(name, setting, str(device)), language
        # MMS's voices know only letters, and would leave a number out.
        self.spell = ":" not in name

    def speak(self, texts: Sequence[str], voice: int) -> list[tuple[Samples, list[int]]]:
        results: list[tuple[Samples, list[int]]] = []
        for text in texts:
            words = normalise(text, self.language)
            silence = np.zeros(0, np.float32)
            results.append(
                (self.voice.speak(words if self.spell else text) if words else silence, [])
            )
        return results


def own_step(name: str, kind: str, language: str, setting: str) -> ModelFolder | None:
    """The model of this kind that was trained here and lies at `name`, if that is what it names."""
    if not ModelFolder.lies_at(Path(name)):
        return None
    model = ModelFolder.open(Path(name), setting).part(kind, setting)
    if language not in model.languages:
        raise UserError(f"{setting}={name} is for {', '.join(model.languages)}, not {language}")
    return model


def load_recogniser(
    name: str, language: str, setting: str = "asr.model", device: torch.device | None = None
) -> Recogniser:
    own, device = own_step(name, "recogniser", language, setting), device or best_device()
    return OwnRecogniser(own, device) if own else hub_recogniser(name, language, setting, device)


def load_text_translator(
    name: str, pair: Pair, beam: int, setting: str, device: torch.device | None = None
) -> TextTranslator:
    own, device = own_step(name, "text_translator", pair.target, setting), device or best_device()
    if own and pair not in own.pairs:
        raise UserError(f"{setting}={name} is for {', '.join(map(str, own.pairs))}, not {pair}")
    if own:
        return OwnTranslator(own, pair, beam, device)
    with loading(name, setting):
        return HubTranslator(name, pair, beam, device)


def load_synthesiser(
    name: str, language: str, setting: str, device: torch.device | None = None
) -> Synthesiser:
    own, device = own_step(name, "synthesiser", language, setting), device or best_device()
    if own:
        return OwnSynthesiser(own, language, device)
    return HubSynthesiser(name, language, setting, device)
