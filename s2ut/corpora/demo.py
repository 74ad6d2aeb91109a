"""The demo's corpus: the grammar's sentences, in eSpeak's Hindi and one Piper voice's English."""

import random
from dataclasses import dataclass
from pathlib import Path

from s2ut.audio import files as audio
from s2ut.corpora.grammar import sentences
from s2ut.corpora.rows import COLUMNS
from s2ut.formats.tables import write_table
from s2ut.pretrained.synthesis import Espeak, load_voice
from s2ut.progress import track

# No voice is in two splits.
VOICES = {
    "train": ["m1", "m2", "m3", "m6", "m7", "f1", "f2", "f4", "f5", "Annie", "Gene", "linda"],
    "dev": ["m5", "steph"],
    "test": ["m4", "f3"],
}


@dataclass
class DemoConfig:
    train: int = 600
    """Sentences. No sentence is in two splits."""
    dev: int = 40
    test: int = 100
    readings: int = 3
    """How many voices read each training sentence."""
    voice: str = "piper:en_US-ljspeech-medium"
    """The target's voice."""


def build_demo(folder: Path, config: DemoConfig) -> None:
    target = load_voice(config.voice, "corpus.demo.voice")
    splits = ["test"] * config.test + ["dev"] * config.dev + ["train"] * config.train
    rows: dict[str, list[list[str]]] = {split: [] for split in VOICES}
    for side in ("hi", "en"):
        (folder / side).mkdir(exist_ok=True)
    rng = random.Random(0)
    pairs = track(sentences(len(splits)), "synthesising the demo's corpus", len(splits))
    for number, (split, (hindi, english)) in enumerate(zip(splits, pairs, strict=True)):
        target_file = f"en/{number:04}.wav"
        audio.write(folder / target_file, target.speak(english))
        readings = min(config.readings, len(VOICES[split])) if split == "train" else 1
        for variant in rng.sample(VOICES[split], readings):
            name = f"{number:04}-{variant}"
            source = Espeak(f"hi+{variant}", rng.randint(150, 190), rng.randint(35, 65))
            audio.write(folder / f"hi/{name}.wav", source.speak(hindi))
            rows[split].append([name, f"hi/{name}.wav", target_file, hindi, english])
    for split, table in rows.items():
        write_table(folder / f"{split}.tsv", COLUMNS[:5], table)
