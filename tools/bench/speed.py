"""Our speed beside stock fairseq's, at the published sizes, with the same weights and inputs."""

import os
import platform
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from s2ut.audio import files as audio
from s2ut.audio.files import RATE, Samples
from s2ut.audio.pauses import trim
from s2ut.devices import best_device, has_bf16
from s2ut.errors import UserError
from s2ut.models.symbols import Symbols
from s2ut.pretrained.frontend import Frontend
from s2ut.pretrained.hub import transformers
from s2ut.progress import say
from s2ut.training.process import import_fairseq
from tools.bench import random_models, sides
from tools.bench.cases import chosen
from tools.bench.duel import Job, duel
from tools.bench.stock import write_split

ROWS = ("decode", "train", "vocoder", "units", "end_to_end", "cold_start")
MORE_ROWS = ("train_fp32", "end_to_end_pretrained")
ALONE = (1, 3, 6, 12, 30)
"""Seconds of the clips that go one at a time."""
BATCHES = ((32, 2), (8, 7))
"""Clips to a batch, and their seconds. Equal lengths spare stock any padding."""
TRAINING_BATCHES = ((1, 5), (20, 5))
COLD_SECONDS, COLD_RUNS = 4, 3


def speech_source(folder: Path | None) -> Samples:
    """Several minutes of sound to cut clips from."""
    if folder is None:
        return np.random.default_rng(0).uniform(-0.5, 0.5, 200 * RATE).astype(np.float32)
    return np.resize(
        np.concatenate([trim(audio.read(f)) for f in audio.find(folder)[:100]]), 200 * RATE
    )


def run_measured(command: list[Any], **options: Any) -> tuple[float, int]:
    """A command's seconds and peak megabytes."""
    # Started by a small process, since a child's peak counts its parent's size at the fork.
    program = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
    )
    started = time.perf_counter()
    words = [sys.executable, "-S", "-c", program, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if done.returncode:
        raise UserError(f"{command} failed:\n{done.stderr[-3000:]}")
    return time.perf_counter() - started, int(done.stdout)


class Benchmark:
    """Has a method for each row."""

    def __init__(self, work: Path, source: Samples, encoder: str | None) -> None:
        self.work, self.source, self.encoder = work, source, encoder
        self.rng = np.random.default_rng(0)
        import_fairseq()
        random_models.write_published(work)

    def clips(self, count: int, seconds: float) -> list[Samples]:
        size = int(seconds * RATE)
        return [
            self.source[s : s + size]
            for s in self.rng.integers(len(self.source) - size, size=count)
        ]

    def _duel(self, ours: Any, stock: Any, prepare: Any) -> tuple[dict[str, Any], list[Any]]:
        jobs = [Job(f"{s} s", "one at a time", prepare(self.clips(1, s))) for s in ALONE]
        jobs += [Job(f"{n} x {s} s", "batches", prepare(self.clips(n, s))) for n, s in BATCHES]
        return duel(ours, stock, prepare(self.clips(1, 1.5)), jobs)

    def decode(self) -> dict[str, Any]:
        both = (partial(side, self.work) for side in (sides.our_decode, sides.stock_decode))
        figures, results = self._duel(*both, lambda clips: list(map(Frontend(None), clips)))
        return figures | {"agrees": all(ours == stock for ours, stock in results[: len(ALONE)])}

    def vocoder(self) -> dict[str, Any]:
        def units(clips: list[Samples]) -> list[list[int]]:
            count = len(clips[0]) * random_models.UNITS_A_SECOND // RATE
            return self.rng.integers(100, size=(len(clips), count)).tolist()

        both = (partial(side, self.work) for side in (sides.our_vocoder, sides.stock_vocoder))
        figures, results = self._duel(*both, units)
        error = max(float(np.linalg.norm(np.array(a) - b) / np.linalg.norm(b)) for a, b in results)
        return figures | {"agrees": error < 0.02, "relative_error": error}

    def units(self) -> dict[str, Any]:
        from s2ut.units.extractor import UnitExtractor

        encoder, library = self.encoder or str(self.work / "hubert"), transformers()
        if not self.encoder:
            library.HubertModel(library.HubertConfig(num_hidden_layers=6)).save_pretrained(encoder)
            library.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(encoder)
        from sklearn.cluster import KMeans

        frames = np.concatenate(UnitExtractor(encoder, 6).features(self.clips(5, 4)))
        centroids = KMeans(100, random_state=0).fit(frames).cluster_centers_
        both = (partial(side, encoder, centroids) for side in (sides.our_units, sides.stock_units))
        figures, results = self._duel(*both, list)
        same = float(np.concatenate([ours == stock for ours, stock in results]).mean())
        return figures | {"agrees": same >= 0.99, "same_frames": round(same, 4)}

    def train(self, precision: str = "auto") -> dict[str, Any]:
        batches = {
            f"{n} x {s} s": list(map(Frontend(None), self.clips(n, s))) for n, s in TRAINING_BATCHES
        }
        ours = partial(sides.each, partial(sides.our_update, self.work, precision))
        stock = partial(sides.each, partial(sides.stock_update, self.work))
        jobs = [
            Job(f"{name}, update {n}", name, [batch])
            for n in (1, 2)
            for name, batch in batches.items()
        ]
        return duel(ours, stock, list(batches.values()), jobs)[0]

    def train_fp32(self) -> dict[str, Any]:
        return self.train("fp32")

    def end_to_end(self, pretrained: bool = False) -> dict[str, Any]:
        model = self.work / ("pretrained" if pretrained else "two-pass")
        random_models.write_two_pass(model, pretrained)
        both = partial(sides.our_speech, model), partial(sides.stock_speech, self.work)
        figures, results = self._duel(
            *both, lambda clips: (clips, list(map(Frontend(None), clips)))
        )
        spoken = [round(sum(side) / RATE, 1) for side in zip(*results, strict=True)]
        return figures | {"output_seconds": dict(zip(("ours", "stock"), spoken, strict=True))}

    def end_to_end_pretrained(self) -> dict[str, Any]:
        return self.end_to_end(pretrained=True)

    def cold_start(self) -> dict[str, Any]:
        """The published models, from a shell. Stock is given its filterbanks."""
        work, data, [clip] = self.work, self.work / "stock", self.clips(1, COLD_SECONDS)
        audio.write(work / "clip.wav", clip)
        features = Frontend(None)(trim(audio.read(work / "clip.wav")))
        write_split(
            data, "test", sides.training_rows([features]), Symbols.load([], work / "s2ut").texts
        )
        generate = [sys.executable, "-m", "fairseq_cli.generate", data, "--config-yaml=config.yaml"]
        generate += ["--task=speech_to_speech", "--target-is-code", "--target-code-size=100"]
        generate += [
            "--multitask-config-yaml=multitask.yaml",
            "--vocoder=code_hifigan",
            f"--path={data}/checkpoint.pt",
            "--beam=10",
        ]
        generate += [f"--max-len-a={random_models.UNITS_A_SECOND / 100}", "--max-len-b=0"]
        generate += [
            "--required-batch-size-multiple=1",
            "--num-workers=0",
            f"--results-path={data}",
        ]
        speak = [
            sys.executable,
            "-m",
            "fairseq.examples.speech_to_speech.generate_waveform_from_code",
        ]
        speak += [
            f"--in-code-file={data}/units.txt",
            f"--vocoder={data}/vocoder.pt",
            "--dur-prediction",
        ]
        speak += [f"--vocoder-cfg={data}/vocoder.json", f"--results-path={data}"]
        translate = [sys.executable, "-m", "s2ut", "translate", work / "s2ut", work / "clip.wav"]
        unsafe = {
            "env": os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        }  # or stock can't load
        runs: dict[str, list[tuple[float, int]]] = {"ours": [], "stock": []}
        for _ in range(COLD_RUNS):
            runs["ours"].append(run_measured([*translate, "--out", work / "out"]))
            first = run_measured(generate, **unsafe)
            lines = (data / "generate-test.txt").read_text().splitlines()
            [units] = [line.split("\t")[2] for line in lines if line.startswith("D-")]
            (data / "units.txt").write_text(units + "\n")
            second = run_measured(speak)
            runs["stock"].append((first[0] + second[0], max(first[1], second[1])))
        seconds = {name: round(median(s for s, _ in side), 2) for name, side in runs.items()}
        return {
            "ratio": round(seconds["stock"] / seconds["ours"], 2),
            "seconds": seconds,
            "peak_megabytes": {name: side[0][1] for name, side in runs.items()},
            "agrees": f"\t{units}\t" in (work / "out/translations.tsv").read_text(),
        }


def machine() -> dict[str, Any]:
    device = best_device()
    name = (
        torch.cuda.get_device_name()
        if device.type == "cuda"
        else torch.cpu.get_capabilities().get("cpu_name")
    )
    return {
        "device": name or platform.machine(),
        "threads": torch.get_num_threads(),
        "bfloat16": has_bf16(device),
        "torch": torch.__version__,
    }


def measure(
    work: Path, rows: list[str], speech: Path | None, encoder: str | None
) -> dict[str, Any]:
    rows = chosen(rows, ROWS, MORE_ROWS)
    benchmark, details = Benchmark(work, speech_source(speech), encoder), {}
    for row in rows:
        details[row] = getattr(benchmark, row)()
        say(f"{row}: {details[row]}")
    inputs = {"speech": speech.name if speech else "noise", "encoder": encoder or "random weights"}
    ratios = {row: figures["ratio"] for row, figures in details.items()}
    return {**ratios, "machine": machine(), "inputs": inputs, "details": details}
