"""What a translator reads and writes: text vocabularies, target languages and their units."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from s2ut.text.vocabulary import SPECIALS, Vocabulary


@dataclass(frozen=True)
class Target:
    language: str
    codebook: str = ""
    """The codebook's fingerprint. A network that writes only text has none."""
    clusters: int = 0


@dataclass(frozen=True)
class Symbols:
    targets: list[Target]
    texts: dict[str, Vocabulary]
    """Under `source` and `target`, for each side that has text."""

    @classmethod
    def load(cls, targets: list[Target], folder: Path) -> Self:
        """With the vocabularies that lie in `folder`."""
        files = {side: folder / f"{side}.spm" for side in ("source", "target")}
        return cls(targets, {s: Vocabulary(f.read_bytes()) for s, f in files.items() if f.exists()})

    @property
    def languages(self) -> list[str]:
        return [target.language for target in self.targets]

    @property
    def units(self) -> list[str]:
        """The unit dictionary: fairseq's four specials, then each language's units in turn."""
        return SPECIALS + [f"{t.codebook}:{u}" for t in self.targets for u in range(t.clusters)]

    def unit_range(self, language: int) -> range:
        """Where one language's units lie in that dictionary."""
        first = len(SPECIALS) + sum(target.clusters for target in self.targets[:language])
        return range(first, first + self.targets[language].clusters)
