"""The demo's corpus: the grammar's sentences, in eSpeak's Hindi and one Piper voice's English."""

from dataclasses import dataclass
from pathlib import Path

from s2ut.corpora.grammar import sentences
from s2ut.corpora.synthetic import Sentence, synthesise
from s2ut.pretrained.synthesis import load_voice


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
    splits = ["test"] * config.test + ["dev"] * config.dev + ["train"] * config.train
    readings = [
        Sentence(split, english, [hindi] * (config.readings if split == "train" else 1))
        for split, (hindi, english) in zip(splits, sentences(len(splits)), strict=True)
    ]
    synthesise(folder, readings, ("hi", "en"), load_voice(config.voice, "corpus.demo.voice"))
