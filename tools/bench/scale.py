"""How the time and memory of prepare and units grow with the corpus."""

import random
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

from s2ut.audio import files as audio
from s2ut.audio.files import RATE, Samples
from s2ut.corpora.rows import write_corpus
from s2ut.pretrained.hub import transformers
from s2ut.progress import say, track
from tools.bench.cases import chosen
from tools.bench.random_models import sentence
from tools.bench.speed import machine, run_measured

CLIP_SECONDS = 5


def make_corpus(root: Path, source: Samples, minutes: float, clip_seconds: float) -> None:
    """As many rows as `minutes` of 5-second clips, each with a recording and texts of its own.

    A row's target is a link to the next row's source, so both sides are decoded but one is stored.
    """
    rng, words, rows = np.random.default_rng(0), random.Random(0), []
    count, size = round(60 * minutes / CLIP_SECONDS), int(clip_seconds * RATE)
    root.mkdir(parents=True)
    for number in track(range(count), "writing a corpus", count):
        start, gain = rng.integers(len(source) - size), rng.uniform(0.5, 1)
        audio.write(root / f"s{number}.wav", source[start : start + size] * gain)
        (root / f"t{number}.wav").symlink_to(f"s{(number + 1) % count}.wav")
        rows.append(
            [str(number), f"s{number}.wav", f"t{number}.wav", *(sentence(70, words) for _ in "st")]
        )
    write_corpus(root, {"train": rows[10:], "dev": rows[:10]})


def _run(folder: Path, encoder: Path, until: str) -> dict[str, float]:
    words = [f"corpus.root={folder}/corpus", f"out={folder}/out", f"units.encoder={encoder}"]
    command = [sys.executable, "-m", "s2ut", "run", "pair=xx-yy", "units.layer=1", *words]
    seconds, peak = run_measured([*command, f"until={until}"])
    return {"seconds": round(seconds, 1), "peak_megabytes": peak}


def measure(work: Path, source: Samples, cases: list[str]) -> dict[str, Any]:
    """The encoder has HuBERT's width, and so its features' size, but is otherwise small."""
    library, encoder, results = transformers(), work / "encoder", dict[str, Any]()
    config = library.HubertConfig(
        num_hidden_layers=1, intermediate_size=64, conv_dim=[32] * 7, num_conv_pos_embeddings=8
    )
    library.HubertModel(config).save_pretrained(encoder)
    plans = {
        "20_minutes": (20, CLIP_SECONDS, ("prepare", "units")),
        "200_minutes": (200, CLIP_SECONDS, ("prepare", "units")),
        "40_hours": (40 * 60, CLIP_SECONDS, ("prepare",)),
        # Only the manifest matters to start-up, so its recordings are a twentieth of a second.
        "manifest_of_400_hours": (400 * 60, 0.05, ("prepare",)),
    }
    for name in chosen(cases, plans):
        minutes, clip_seconds, stages = plans[name]
        folder = work / name
        shutil.rmtree(folder, ignore_errors=True)
        make_corpus(folder / "corpus", source, minutes, clip_seconds)
        results[name] = {stage: _run(folder, encoder, stage) for stage in stages}
        results[name]["start_up_once_done"] = _run(folder, encoder, stages[-1])
        say(f"{name}: {results[name]}")
        shutil.rmtree(folder)
    return results | {"machine": machine()}
