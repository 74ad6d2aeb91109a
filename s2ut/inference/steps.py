"""Speech to text, text to text and text to speech, each by a hub model or by one trained here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from s2ut.audio.files import Samples
from s2ut.devices import best_device
from s2ut.errors import UserError
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.own_steps import OwnLanguageModel, OwnRecogniser, OwnSynthesiser, OwnTranslator
from s2ut.pretrained.hub import load_part, loading, transformers
from s2ut.pretrained.language_models import HubLanguageModel, LanguageModel
from s2ut.pretrained.recognisers import CTC, Recogniser
from s2ut.pretrained.synthesis import load_voice
from s2ut.pretrained.translators import HubTranslator, TextTranslator
from s2ut.pretrained.whisper import Whisper
from s2ut.text.languages import Pair, base_language
from s2ut.text.normalise import normalise


class Synthesiser(Protocol):
    def speak(self, texts: Sequence[str], voice: int) -> list[tuple[Samples, list[int]]]:
        """Each text's waveform, and its units if it has any. With no words, both are empty."""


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
    if own:
        return OwnRecogniser(own, device)
    with loading(name, setting):
        config, code = load_part(transformers().AutoConfig, name), base_language(language)
        if config.model_type == "whisper":
            return Whisper(name, code, device)
        return CTC(name, code, getattr(config, "adapter_attn_dim", None) is not None, device)


def load_language_model(name: str, language: str, setting: str) -> LanguageModel:
    if own := own_step(name, "language_model", language, setting):
        return OwnLanguageModel(own, best_device())
    with loading(name, setting):
        return HubLanguageModel(name, best_device())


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
