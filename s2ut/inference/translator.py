"""Speech in, speech out: the project's Python interface."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from s2ut.audio import files as audio_files
from s2ut.audio import pauses
from s2ut.audio.files import RATE, Samples
from s2ut.batching import chunks, map_batches, map_threads
from s2ut.devices import best_device, exact_inference, for_inference
from s2ut.errors import UserError
from s2ut.inference.config import SearchConfig
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.search import beam_search
from s2ut.inference.speaker import Speaker
from s2ut.models.network import Spoken
from s2ut.models.registry import from_fields

Audio = str | os.PathLike[str] | np.ndarray | torch.Tensor | tuple[Any, float]
"""A file, samples (with `rate=`), or a pair of samples and their rate."""

AT_ONCE = 256  # inputs held in memory, and sorted into batches
SPLIT_ABOVE = 1.5  # times the longest training clip
PAUSE = np.zeros(RATE // 4, dtype=np.float32)
SILENT, NOTHING = "the input is silent", "the model said nothing"
CUT_OFF = "cut off at the length limit"


@dataclass(frozen=True, eq=False)
class Translation:
    audio: Samples
    """Mono float32 samples."""
    units: list[int]
    text: str
    """What the speech says, normalised. Only a two-pass model gives it."""
    note: str
    """Empty unless something deserves a look, such as a silent input."""
    rate: int = RATE

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a 16-bit WAV file."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        audio_files.write(Path(path), self.audio)


def _load(audio: Audio, rate: float | None) -> Samples:
    if isinstance(audio, str | os.PathLike):
        return audio_files.read(Path(audio))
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
        self.search, self.device, self.languages = search, device, model.languages
        self.longest_seconds: float = model.manifest["longest_seconds"]
        self._frontend = model.blueprint().frontend()
        self._network = for_inference(model.network(), device)
        self._speakers = [Speaker(model.vocoder(language), device) for language in self.languages]

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, beam: int | None = None, device: str | None = None
    ) -> Self:
        """Open a model folder, or the run that holds one. A GPU is used if there is one."""
        model = ModelFolder.open(Path(path))
        search = from_fields(SearchConfig, model.manifest["search"])
        if beam is not None:
            if beam < 1:
                raise UserError(f"The beam must be at least 1, not {beam}")
            search = replace(search, beam=beam)
        if device and device.startswith("cuda") and not torch.cuda.is_available():
            raise UserError(f"device={device!r}, but PyTorch finds no GPU")
        return cls(model, search, torch.device(device) if device else best_device())

    @overload
    def translate(
        self, audio: Audio, rate: float | None = None, *, to: str | None = None
    ) -> Translation: ...

    @overload
    def translate(
        self, audio: list[Any], rate: float | None = None, *, to: str | None = None
    ) -> list[Translation]: ...

    def translate(
        self, audio: Any, rate: float | None = None, *, to: str | None = None
    ) -> Translation | list[Translation]:
        """Translate one input, or a list of them in batches.

        `to` names the target language, and is needed only if the model speaks several.
        """
        language, results = self.language_index(to), []
        inputs: Iterable[Audio] = [audio] if _is_one(audio) else audio
        for clips in chunks(map_threads(lambda item: _load(item, rate), inputs), AT_ONCE):
            results += self._translate(clips, language)
        return results[0] if _is_one(audio) else results

    def language_index(self, to: str | None) -> int:
        if to is None and len(self.languages) == 1:
            return 0
        if to not in self.languages:
            wrong = f"not {to}" if to else "so say which with --to (in Python, to=)"
            raise UserError(f"This model speaks {', '.join(self.languages)}, {wrong}")
        return self.languages.index(to)

    def _pieces(self, clip: Samples) -> list[Samples]:
        """The clip without silence at its edges, split if it is far longer than any in training."""
        pieces = [clip]
        if len(pauses.trim(clip)) > SPLIT_ABOVE * self.longest_seconds * RATE:
            pieces = pauses.split(pauses.trim(clip), self.longest_seconds)
        floor = pauses.EDGE_LEVEL * np.abs(clip).max()
        return [pauses.trim(p) for p in pieces if not pauses.is_silent(p) and np.ptp(p) > floor]

    def _translate(self, clips: list[Samples], language: int) -> list[Translation]:
        pieces = [self._pieces(clip) for clip in clips]
        features = [self._frontend(piece) for group in pieces for piece in group]
        budget = int(self.search.batch_seconds * self._frontend.rate)
        decoded = map_batches(lambda batch: self._decode(batch, language), features, budget)
        waves = iter(self._speakers[language].speak([s.units for s, _ in decoded if s.units]))
        parts = iter(
            Translation(next(waves), spoken.units, spoken.text, CUT_OFF if cut_off else "")
            if spoken.units
            else Translation(PAUSE.copy(), [], spoken.text, NOTHING)
            for spoken, cut_off in decoded
        )
        return [_join([next(parts) for _ in group]) for group in pieces]

    @exact_inference()
    def _decode(self, features: list[Samples], language: int) -> list[tuple[Spoken, bool]]:
        network, search = self._network, self.search
        speech = pad_sequence([torch.from_numpy(f) for f in features], batch_first=True)
        steps = [len(f) for f in features]
        memory, _ = network.encode(speech.to(self.device), torch.tensor(steps, device=self.device))
        frames = (count * 100 / self._frontend.rate for count in steps)
        limits = [(search.max_len_a * n + search.max_len_b) * network.LENGTH_SHARE for n in frames]
        found = beam_search(
            network.decoder,
            memory,
            network.language_tags(language, len(features)),
            network.allowed(language),
            [max(int(limit), 1) for limit in limits],
            search.beam,
            search.length_penalty,
        )
        spoken = network.finish(memory, [hypothesis.tokens for hypothesis in found], language)
        return [(s, hypothesis.cut_off) for s, hypothesis in zip(spoken, found, strict=True)]


def _join(parts: Sequence[Translation]) -> Translation:
    """One recording's translation from those of its pieces."""
    if not parts:
        return Translation(PAUSE.copy(), [], "", SILENT)
    notes = [f"translated in {len(parts)} pieces"] if len(parts) > 1 else []
    notes += dict.fromkeys(part.note for part in parts if part.note)
    return Translation(
        np.concatenate([wave for part in parts for wave in (PAUSE, part.audio)][1:]),
        [unit for part in parts for unit in part.units],
        " ".join(part.text for part in parts if part.text),
        "; ".join(notes),
    )
