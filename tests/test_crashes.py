"""Kills, full disks, two runs at once, and damaged checkpoints."""

import subprocess
import sys

import pytest
import torch

from helpers import run_tiny, tiny_words
from s2ut.errors import UserError
from s2ut.formats.files import read_json
from s2ut.inference.model_folder import ModelFolder
from s2ut.scoring.kept import About
from s2ut.training.history import read_history
from s2ut.training.translator import TranslatorCriterion
from tools import kill

ASR = "asr.model=facebook/wav2vec2-base-960h"


@pytest.mark.skipif(sys.platform != "linux", reason="it fills the disk through prlimit")
def test_a_killed_run_goes_on_to_the_unbroken_run_s_results(corpus, hubert, tmp_path):
    words = tiny_words(corpus, hubert, "unused", "until=translate")
    assert kill.survive(words, tmp_path, kills=3, seed=3) == []


def test_two_runs_on_one_folder_leave_one_of_them_whole(corpus, hubert, tmp_path):
    program = [
        sys.executable,
        "-m",
        "s2ut",
        "run",
        *tiny_words(corpus, hubert, tmp_path, ASR, "until=report"),
    ]
    runs = [subprocess.Popen([*program, f"train.lr={rate}"]) for rate in (1e-3, 1e-2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(list(tmp_path.glob("vocoder/*/history.json"))) == 1
    ModelFolder.open(tmp_path).verify("*.*")
    kept = tmp_path / "evaluations/hi-en/test"
    assert About(**read_json(kept / "about.json")).is_current(kept)
    assert read_json(kept / "scores.json")["test"] == read_json(tmp_path / "scores.json")["test"]


def test_a_divergence_leaves_the_last_good_checkpoint(corpus, hubert, tmp_path, monkeypatch):
    usual = TranslatorCriterion.forward

    def forward(criterion, model, batch):
        if not model.training and read_history(criterion.task.folder):  # the update before did it
            model.network.decoder.norm.weight.data.fill_(torch.nan)
        return usual(criterion, model, batch)

    monkeypatch.setattr(TranslatorCriterion, "forward", forward)
    with pytest.raises(UserError, match=r"diverged.*lower lr"):
        run_tiny(corpus, hubert, tmp_path)
    [last] = tmp_path.glob("train/*/checkpoints/checkpoint_last.pt")
    state = torch.load(last)
    assert state["optimizer_history"][-1]["num_updates"] == 2
    assert all(weight.isfinite().all() for weight in state["model"].values())


def test_a_damaged_checkpoint_is_named_and_a_damaged_model_is_made_again(run_copy, corpus, hubert):
    [last] = run_copy.glob("train/*/checkpoints/checkpoint_last.pt")
    last.write_bytes(last.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"checkpoint_last\.pt is damaged"):
        run_tiny(corpus, hubert, run_copy, "train.max_updates=6")
    (run_copy / "model/target.spm").write_bytes(b"")
    run_tiny(corpus, hubert, run_copy)
    assert ModelFolder.open(run_copy).network().subwords.encode("the")
