"""A cascade at work: recognition, text translation, then synthesis."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import torch

from s2ut.audio.files import Samples
from s2ut.errors import UserError
from s2ut.inference import steps
from s2ut.inference.config import SearchConfig
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.translation import CUT_OFF, Translation
from s2ut.pretrained.recognisers import Recogniser
from s2ut.pretrained.translators import TextTranslator
from s2ut.text.languages import Pair

Loaded = tuple[Recogniser, TextTranslator, steps.Synthesiser]


def load_steps(
    names: dict[str, str], pair: Pair, beam: int, device: torch.device | None = None
) -> Loaded:
    return (
        steps.load_recogniser(names["recogniser"], pair.source, "cascade.recogniser", device),
        steps.load_text_translator(
            names["text_translator"], pair, beam, "cascade.text_translator", device
        ),
        steps.load_synthesiser(names["synthesiser"], pair.target, "cascade.synthesiser", device),
    )


class Cascade:
    def __init__(self, model: ModelFolder, search: SearchConfig, device: torch.device) -> None:
        # Steps that were trained here check their own files, as they are loaded.
        model.verify("*/model.safetensors", "*.onnx", "*.bin")
        # One direction's models at a time, since those from the hub are large.
        self._steps: Callable[[Pair], Loaded] = lru_cache(maxsize=1)(
            lambda pair: load_steps(model.steps(pair), pair, search.beam, device)
        )
        if len(model.pairs) == 1:
            self._steps(model.pairs[0])

    def translate(self, clips: Sequence[Samples], pair: Pair, voice: int) -> list[Translation]:
        if any(clip.ndim > 1 for clip in clips):
            raise UserError("A cascade needs recordings, and can't read filterbanks")
        recogniser, translator, synthesiser = self._steps(pair)
        # Some recognisers write only capitals, which a translator has hardly ever read.
        heard = [t.capitalize() if t.isupper() else t for t in recogniser.transcribe(clips)]
        texts = translator.marked(heard)
        spoken = synthesiser.speak([text for text, _ in texts], voice)
        return [
            Translation(wave, units, text, CUT_OFF if cut_off else "", source)
            for (wave, units), (text, cut_off), source in zip(spoken, texts, heard, strict=True)
        ]
