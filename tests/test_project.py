"""The project as users get it: its scripts, and its wheel."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import tiny_words

ROOT = Path(__file__).parent.parent
PAIRS = ["hi-en", "mr-en", "pa-en", "en-hi", "en-mr", "en-pa"]


@pytest.mark.parametrize("name", [*PAIRS, "demo"])
def test_each_recipe_script_works_from_another_folder(name, tmp_path):
    if not (Path(sys.prefix) / "installed").exists():
        pytest.skip("it would install an environment: run the tests through tools/test.sh")
    words = ["train.lr=3e-4", "--show", *["corpus.root=my data"] * (name != "demo")]
    shown = subprocess.check_output([ROOT / f"egs/{name}/run.sh", *words], cwd=tmp_path, text=True)
    assert f"pair: {name.replace('demo', 'hi-en')}" in shown and "lr: 0.0003" in shown


def test_the_wheel_runs_outside_the_checkout(corpus, hubert, tmp_path):
    unwanted = shutil.ignore_patterns(".*", "exp", "build", "*.egg-info", "__pycache__")
    source, site = shutil.copytree(ROOT, tmp_path / "source", ignore=unwanted), tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "--quiet"]
    options = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *options, "--wheel-dir", tmp_path, source], check=True)
    subprocess.run(
        [*pip, "install", *options, "--target", site, *tmp_path.glob("*.whl")], check=True
    )
    shutil.rmtree(source)
    inside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    program = "import s2ut.conf; print(s2ut.conf.__file__)"
    assert subprocess.check_output([sys.executable, "-c", program], **inside).startswith(str(site))
    words = tiny_words(
        corpus, hubert, "out", "until=report", "asr.model=facebook/wav2vec2-base-960h"
    )
    printed = subprocess.check_output([site / "bin/s2ut", "run", *words], **inside)
    assert "ceiling: the reference speech" in printed and (tmp_path / "out/report.html").exists()
