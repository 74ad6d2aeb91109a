"""What the recipe hands to a training: plain JSON files that point into the array stores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from s2ut.formats.files import read_json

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

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = read_json(path)
        return cls(**{**fields, "examples": [Example(**row) for row in fields["examples"]]})


@dataclass(frozen=True)
class VocoderData:
    """Two stores with the same keys."""

    waves: str
    units: str
