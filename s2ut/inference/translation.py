"""What a system gives for one input."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from s2ut.audio import files as audio_files
from s2ut.audio.files import RATE, Samples
from s2ut.text.languages import Pair
from s2ut.text.loops import SHORTEST_UNITS, loops

PAUSE = np.zeros(RATE // 4, dtype=np.float32)
SILENT, NOTHING = "the input is silent", "the model said nothing"
CUT_OFF, LOOP = "cut off at the length limit", "it repeats itself in a loop"


@dataclass(frozen=True, eq=False)
class Translation:
    audio: Samples
    """Mono float32 samples."""
    units: list[int]
    text: str
    """What the speech says. The S2UT model gives none."""
    note: str
    """Empty unless something deserves a look, such as a silent input."""
    transcript: str = ""
    """What a cascade's recogniser heard in the input."""
    rate: int = RATE

    def save(self, path: str | os.PathLike[str]) -> None:
        """As FLAC, MP3 or Ogg if its name says so, and else as 16-bit WAV."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        audio_files.write(Path(path), self.audio, signed=True)


class System(Protocol):
    """A direct model or a cascade."""

    def translate(self, clips: Sequence[Samples], pair: Pair, voice: int) -> list[Translation]:
        """For clips that are not silent, nor longer than the model can take."""


def join(parts: Sequence[Translation]) -> Translation:
    """One recording's translation from those of its pieces."""
    if not parts:
        return Translation(PAUSE.copy(), [], "", SILENT)
    notes = [f"translated in {len(parts)} pieces"] if len(parts) > 1 else []
    notes += dict.fromkeys(part.note if len(part.audio) else NOTHING for part in parts)
    if any(loops(part.text.split()) or loops(part.units, SHORTEST_UNITS) for part in parts):
        notes.append(LOOP)
    waves = [wave for part in parts if len(part.audio) for wave in (PAUSE, part.audio)]
    return Translation(
        np.concatenate(waves[1:] or [PAUSE]),
        [unit for part in parts for unit in part.units],
        " ".join(part.text for part in parts if part.text),
        "; ".join(filter(None, notes)),
        " ".join(part.transcript for part in parts if part.transcript),
    )
