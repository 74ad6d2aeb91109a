"""BLASER 2.0, through sonar-space. That pins another torch, so it has an environment of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from s2ut.audio import files as audio
from s2ut.audio.pauses import at_least
from s2ut.errors import UserError
from s2ut.text.languages import FLORES, Pair, base_language

PACKAGES = [
    "sonar-space==0.5.0",
    "fairseq2==0.8.1",
    "torch==2.9.1",
    "torchaudio==2.9.1",
    "soundfile",
]
WORKER = Path(__file__).with_name("blaser_worker.py")
READY = "ready"


def environment() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("S2UT_BLASER") or cache / "s2ut" / "blaser")


def _call(command: list[str | Path], failure: str, text: str = "") -> None:
    # Our own packages' path would put the wrong torch first.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, input=text, text=True, capture_output=True, env=variables)
    if done.returncode:
        last = done.stderr.strip().split("\n")[-1] or f"exit status {done.returncode}"
        raise UserError(f"{failure}: {last}")


def set_up() -> Path:
    """Make the environment. It takes about 7 GB, and the models download when first used."""
    folder = environment()
    python = folder / "bin" / "python"
    _call([sys.executable, "-m", "venv", folder], f"Can't make {folder}")
    _call([python, "-m", "pip", "install", *PACKAGES], "Can't install sonar-space")
    _call([python, "-c", "import sonar.inference_pipelines.speech"], "sonar-space doesn't start")
    (folder / READY).touch()
    return folder


def compute(pair: Pair, columns: dict[str, list[str]]) -> dict[str, list[float]]:
    """Each row's score under `qe`, and under `ref` if there are references.

    `columns` has the recordings under `source` and `output`, and may have `reference_speech` or
    `reference_text`.
    """
    if not (environment() / READY).exists():
        raise UserError("its environment is missing. Make it with: s2ut setup-blaser")
    if unknown := [code for code in pair if base_language(code) not in FLORES]:
        raise UserError(f"no SONAR encoder is known for {unknown[0]}")
    with TemporaryDirectory() as temporary:
        job: dict[str, object] = {"languages": [FLORES[base_language(code)] for code in pair]}
        for name, cells in columns.items():
            job[name] = cells
            if name != "reference_text":  # SONAR neither resamples nor mixes channels down
                job[name] = copies = [f"{temporary}/{name}-{n}.wav" for n in range(len(cells))]
                for original, copy in zip(cells, copies, strict=True):
                    audio.write(Path(copy), at_least(audio.read(Path(original)), audio.RATE // 4))
        result = Path(temporary, "scores.json")
        # -P: the worker's neighbours must not shadow the libraries' modules.
        command: list[str | Path] = [environment() / "bin" / "python", "-P", WORKER, result]
        _call(command, "sonar-space failed", json.dumps(job))
        return json.loads(result.read_text())
