"""Speech to text with the time of each word: the interface, and the hub's CTC models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch

from s2ut.audio import pauses
from s2ut.audio.files import RATE, Samples
from s2ut.devices import exact_inference, for_inference, half_on_gpu
from s2ut.pretrained.hub import load_part, load_weights, transformers
from s2ut.pretrained.speech_encoders import quicken_front
from s2ut.text.languages import THREE_LETTERS

SHORTEST = RATE // 20  # no word is shorter


class Word(NamedTuple):
    text: str
    start: float
    end: float
    """Seconds into the clip."""


class Recogniser(ABC):
    longest: float = 30
    """The seconds that it takes whole."""

    @abstractmethod
    def hear(self, pieces: Sequence[Samples]) -> list[list[Word]]:
        """For pieces that are neither silent nor too long."""

    def words(self, clips: Sequence[Samples], longest: float | None = None) -> list[list[Word]]:
        """Silent pieces are never heard: Whisper invents text there."""
        pieces, places = [], []
        for number, clip in enumerate(clips):
            offset = 0
            for piece in pauses.split(clip, longest or self.longest):
                if not pauses.is_silent(piece) and len(piece) >= SHORTEST:
                    pieces.append(piece)
                    places.append((number, offset / RATE))
                offset += len(piece)
        results: list[list[Word]] = [[] for _ in clips]
        for (number, shift), words in zip(places, self.hear(pieces), strict=True):
            results[number] += [
                Word(w.text, w.start + shift, w.end + shift) for w in words if w.text
            ]
        return results

    def transcribe(self, clips: Sequence[Samples]) -> list[str]:
        return [" ".join(word.text for word in words) for words in self.words(clips)]


class CTC(Recogniser):
    """Greedy, with no language model, as in fairseq's ASR-BLEU."""

    def __init__(self, name: str, language: str, has_adapters: bool, device: torch.device) -> None:
        library, self.device = transformers(), device
        self.processor = load_part(library.AutoProcessor, name)
        model = load_weights(library.AutoModelForCTC, name)
        if has_adapters:  # MMS: a vocabulary and an adapter for each language
            code = THREE_LETTERS.get(language, language)
            self.processor.tokenizer.set_target_lang(code)
            model.load_adapter(code)
        quicken_front(model.base_model, device)
        self.model = for_inference(model, self.device)

    def hear(self, pieces: Sequence[Samples]) -> list[list[Word]]:
        # Alone, because the group norm of the base models would see a batch's padding.
        return list(map(self._piece, pieces))

    @exact_inference()
    def _piece(self, piece: Samples) -> list[Word]:
        inputs = self.processor.feature_extractor(
            pauses.at_least(piece, RATE // 10), sampling_rate=RATE, return_tensors="pt"
        )
        with half_on_gpu(self.device):
            best = self.model(**inputs.to(self.device)).logits[0].argmax(dim=-1).tolist()
        frame = len(piece) / RATE / len(best)
        return [
            Word(w["word"].replace("<unk>", ""), w["start_offset"] * frame, w["end_offset"] * frame)
            for w in self.processor.tokenizer.decode(best, output_word_offsets=True).word_offsets
        ]
