"""A corpus of synthetic speech: eSpeak's voices read the sources, and one voice the targets."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from s2ut.corpora.rows import write_corpus
from s2ut.pretrained.synthesis import Espeak, Voice, record
from s2ut.progress import track

MARK = "synthesised.json"
"""A corpus with this file is known to be synthetic."""
# No voice is in two splits.
VOICES = {
    "train": ["m1", "m2", "m3", "m6", "m7", "f1", "f2", "f4", "f5", "Annie", "Gene", "linda"],
    "dev": ["m5", "steph"],
    "test": ["m4", "f3"],
}


@dataclass(frozen=True)
class Sentence:
    split: str
    target: str
    sources: Sequence[str]
    """Each makes a row, in another of its split's voices while they last."""


def read_aloud(text: str, voice: str, rng: random.Random, path: Path) -> None:
    """In one of eSpeak's voices, at a random pace and pitch."""
    record(Espeak(voice, rng.randint(150, 190), rng.randint(35, 65)), text, path)


def synthesise(
    folder: Path, sentences: Sequence[Sentence], languages: Sequence[str], voice: Voice
) -> None:
    """Write the corpus. Targets that the folder holds already are kept, as they take longest."""
    source_language, target_language = languages
    rows: dict[str, list[list[str]]] = {split: [] for split in VOICES}
    for language in languages:
        (folder / language).mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    for number, sentence in enumerate(track(sentences, "synthesising a corpus", len(sentences))):
        target_file = f"{target_language}/{number:04}.wav"
        record(voice, sentence.target, folder / target_file)
        variants = VOICES[sentence.split]
        variants = rng.sample(variants, min(len(sentence.sources), len(variants)))
        for place, text in enumerate(sentence.sources):
            turn, variant = place // len(variants), variants[place % len(variants)]
            name = f"{number:04}-{variant}" + (f"-{turn + 1}" if turn else "")
            source_file = f"{source_language}/{name}.wav"
            read_aloud(text, f"{source_language}+{variant}", rng, folder / source_file)
            rows[sentence.split].append([name, source_file, target_file, text, sentence.target])
    write_corpus(folder, rows)
