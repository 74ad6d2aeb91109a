"""Speech in, speech out: the project's Python interface."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
import torch

from s2ut.audio import files as audio_files
from s2ut.audio import pauses, sources
from s2ut.audio.files import RATE
from s2ut.audio.sources import Speech
from s2ut.batching import chunks, map_threads
from s2ut.devices import best_device
from s2ut.errors import UserError, suggest
from s2ut.inference.config import SearchConfig
from s2ut.inference.direct import Direct
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.translation import System, Translation, join
from s2ut.text.languages import Pair

Audio = str | os.PathLike[str] | np.ndarray | torch.Tensor | tuple[Any, float]
"""A file, samples (with `rate=`), or a pair of samples and their rate."""

AT_ONCE = 1200  # seconds of speech held in memory, and sorted into batches
LONGEST_WHOLE = 300


def _load(audio: Audio, rate: float | None) -> Speech:
    if isinstance(audio, str | os.PathLike):
        return sources.read(Path(audio))
    samples, rate = audio if isinstance(audio, tuple) else (audio, rate)
    if rate is None or rate <= 0:
        raise UserError("Samples need their rate: translate(samples, rate=16000)")
    if isinstance(samples, torch.Tensor):
        samples = samples.detach().cpu().numpy()
    return audio_files.resample(audio_files.to_mono(samples), rate)


def _is_one(audio: Any) -> bool:
    if isinstance(audio, tuple):
        return len(audio) == 2 and isinstance(audio[1], int | float | np.number)
    return isinstance(audio, str | os.PathLike | np.ndarray | torch.Tensor)


class Translator:
    """A trained model, ready to translate.

    ```
    translator = s2ut.Translator.load("exp/hi-en/model")
    translator.translate("question.wav").save("answer.wav")
    ```
    """

    def __init__(self, model: ModelFolder, search: SearchConfig, device: torch.device) -> None:
        self.search, self.device = search, device
        self.pairs, self.languages = model.pairs, model.languages
        self.voices = {language: model.voices(language) for language in self.languages}
        """By target language, the speakers to choose from. The first is the default."""
        self.longest_seconds: float = model.manifest["longest_seconds"]
        self.is_cascade = model.kind == "cascade"
        self._system: System
        if self.is_cascade:
            from s2ut.inference.cascade import Cascade

            self._system = Cascade(model, search, device)
        else:
            self._system = Direct(model.part("direct"), search, device)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        beam: int | None = None,
        device: str | None = None,
        as_is: bool = False,
    ) -> Self:
        """Open a model folder, the run that holds one, or a hub name such as `owner/model`.

        A GPU is used if there is one. `as_is` neither trims nor splits an input.
        """
        model = ModelFolder.open(Path(path))
        search = model.search()
        search.as_is |= as_is
        if beam is not None:
            if beam < 1:
                raise UserError(f"The beam must be at least 1, not {beam}")
            search = replace(search, beam=beam)
        if device and device.startswith("cuda") and not torch.cuda.is_available():
            raise UserError(f"device={device!r}, but PyTorch finds no GPU")
        return cls(model, search, torch.device(device) if device else best_device())

    @overload
    def translate(
        self, audio: Audio, rate: float | None = None, **choices: str | None
    ) -> Translation: ...

    @overload
    def translate(
        self, audio: list[Any], rate: float | None = None, **choices: str | None
    ) -> list[Translation]: ...

    def translate(
        self, audio: Any, rate: float | None = None, **choices: str | None
    ) -> Translation | list[Translation]:
        """Translate one input, or a list of them in batches. `choices` are those of `choose`."""
        inputs: Iterable[Audio] = [audio] if _is_one(audio) else audio
        clips = map_threads(lambda item: self.checked(_load(item, rate)), inputs)
        results = list(self.stream(clips, *self.choose(**choices)))
        return results[0] if _is_one(audio) else results

    def stream(self, clips: Iterable[Speech], pair: Pair, voice: int) -> Iterator[Translation]:
        """The translations of clips that are loaded already, a few minutes of them at a time."""
        for batch in chunks(clips, AT_ONCE, lambda clip: max(sources.seconds(clip), 1)):
            groups = [self._pieces(clip) for clip in batch]
            pieces = [piece for group in groups for piece in group]
            parts = iter(self._system.translate(pieces, pair, voice))
            yield from (join([next(parts) for _ in group]) for group in groups)

    def choose(
        self, *, to: str | None = None, voice: str | None = None, source: str | None = None
    ) -> tuple[Pair, int]:
        """The direction and the voice's index.

        `to` is needed only if the model speaks several languages, and `source` only for a cascade
        that hears several. `voice` is one of `voices`.
        """
        if to is None and len(self.languages) == 1:
            [to] = self.languages
        if to not in self.languages:
            wrong = f"not {to}" if to else "so say which with --to (in Python, to=)"
            raise UserError(f"This model speaks {', '.join(self.languages)}, {wrong}")
        sources = [pair.source for pair in self.pairs if pair.target == to]
        if source not in sources and (source or (self.is_cascade and len(sources) > 1)):
            wrong = f"not {source}" if source else "so say which with --from (in Python, source=)"
            raise UserError(f"This model translates {', '.join(sources)} to {to}, {wrong}")
        voices = self.voices[to]
        if voice is not None and voice not in voices:
            known = f"the voices {', '.join(voices)}" if voices else "one voice, with no name"
            raise UserError(
                f"No voice {voice}: for {to}, this model has {known}.{suggest(voice, voices)}"
            )
        return Pair(source or sources[0], to), 0 if voice is None else voices.index(voice)

    def checked(self, clip: Speech) -> Speech:
        if (clip.ndim > 1 or self.search.as_is) and sources.seconds(clip) > LONGEST_WHOLE:
            raise UserError(f"an input that isn't split may last {LONGEST_WHOLE} s at most")
        return clip

    def _pieces(self, clip: Speech) -> list[Speech]:
        """The clip without silence at its edges, split if it is far longer than any in training."""
        if clip.ndim > 1 or self.search.as_is:
            return [clip]
        pieces = [clip]
        if len(pauses.trim(clip)) > pauses.SPLIT_ABOVE * self.longest_seconds * RATE:
            pieces = pauses.split(pauses.trim(clip), self.longest_seconds)
        floor = pauses.EDGE_LEVEL * np.abs(clip).max()
        return [pauses.trim(p) for p in pieces if not pauses.is_silent(p) and np.ptp(p) > floor]
