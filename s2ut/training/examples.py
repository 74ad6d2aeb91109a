"""What the recipe hands to a training: plain JSON files that point into the array stores."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from s2ut.formats.files import write_json

BLUEPRINT = "network.json"


@dataclass(frozen=True)
class Example:
    """One row for the translator. Each part that it lacks is empty."""

    pair: str
    language: int
    """The index of its target language."""
    speech: str
    """Its key in the feature stores."""
    units: str
    """Its key in that language's unit store."""
    source: str
    """Normalised text."""
    target: str


@dataclass(frozen=True)
class TranslatorData:
    examples: list[Example]
    features: list[str]
    """A store for each speed."""
    units: list[str]
    """A store for each target language."""
    vocoders: list[str] = field(default_factory=list)
    """Each one's weights, to hear samples through."""

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = json.loads(path.read_bytes())  # it may be past the limit on users' files
        return cls(**{**fields, "examples": [Example(**row) for row in fields["examples"]]})


@dataclass(frozen=True)
class SpeechData:
    """Two stores with the same keys, for the vocoder or for HuBERT."""

    waves: str
    units: str
    voices: dict[str, int] = field(default_factory=dict)
    """By key, the speaker's index, where it is not 0."""


def write_splits(folder: Path, splits: Mapping[str, SpeechData]) -> None:
    for split, data in splits.items():
        write_json(folder / f"{split}.json", data)
