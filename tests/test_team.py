"""Several processes on one run, sweeps, and Slurm."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file

from helpers import command, done_work, rows_of, run_tiny, tiny_words
from s2ut.errors import UserError
from s2ut.formats.arrays import ArrayStore
from s2ut.formats.files import read_json
from s2ut.recipe import launcher
from s2ut.recipe.compose import load_settings, load_sweep

EXACT = ["train.precision=fp32", "train.max_tokens=600", "train.average=1", "train.max_updates=6"]


def torchrun(*words):
    start = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    start += ["--master-addr=127.0.0.1", f"--master-port={20000 + os.getpid() % 10000}"]
    return subprocess.run([*start, "-m", "s2ut", *map(str, words)], capture_output=True, text=True)


def stores(out, stage):
    found = {
        index.parent.name: ArrayStore(index.parent) for index in out.glob(f"{stage}/*/0.jsonl")
    }
    return {
        name: {key: store[key].tobytes() for key in store.entries} for name, store in found.items()
    }


def test_two_processes_match_one_with_twice_the_accumulation_and_resume(
    finished, corpus, hubert, tmp_path
):
    words = [*EXACT, f"vocoder.model={finished.folder}", "until=translate"]
    one = run_tiny(corpus, hubert, tmp_path / "one", *words, "train.update_freq=4")
    two = tiny_words(corpus, hubert, tmp_path / "two", *words, "train.update_freq=2")
    first = torchrun("run", *two, "train.max_updates=2", "until=train")
    assert first.returncode == 0, first.stderr
    second = command("run", *two, "launcher.processes=2")
    assert "going on from update 2" in second.stderr and second.stdout.count("Model:") == 1
    weights = (load_file(tmp_path / name / "model/network.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(*weights, atol=2e-5, rtol=0)
    assert list(tmp_path.glob("two/prepare/*/1.bin"))
    for stage in ("prepare", "units"):
        assert stores(tmp_path / "two", stage) == stores(tmp_path / "one", stage) != {}
    [table] = (p for p in tmp_path.glob("two/translate/*/translations.tsv") if len(rows_of(p)) == 7)
    assert rows_of(table) == one.evaluations[1].outputs


LEAVING = """
import atexit, pathlib, sys
threads = lambda: {path.name for path in pathlib.Path("/proc/self/task").iterdir()}
atexit.register(lambda: print(len(carriers), len(carriers & threads())))
import torch.distributed as distributed
from s2ut import team
usual = distributed.new_group
def watched(**settings):
    global carriers
    before, group = threads(), usual(**settings)
    carriers = threads() - before
    return group
distributed.new_group = watched
team.join(sys.argv[1])
held = distributed.group.WORLD
assert team.gather(team.rank()) == [0, 1]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_threads_that_carry_meetings_end_before_python_does(tmp_path):
    start = [sys.executable, "-c", LEAVING, (tmp_path / "meeting").as_uri()]
    shared = os.environ | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    members = [
        subprocess.Popen(start, env=shared | {"RANK": rank}, stdout=subprocess.PIPE)
        for rank in "01"
    ]
    for member in members:
        started, left = map(int, member.communicate()[0].split())
        assert started >= 2 and left == member.returncode == 0


def test_two_processes_learn_the_codebook_and_the_vocoder_of_one(
    finished, corpus, hubert, tmp_path
):
    gan = ["vocoder=hifigan_narrow", "vocoder.adversarial_from=1", "vocoder.segment_frames=8"]
    words = tiny_words(corpus, hubert, tmp_path, *gan, "until=vocoder", "launcher.processes=2")
    assert command("run", *words).returncode == 0
    assert stores(tmp_path, "units") == stores(finished.folder, "units")
    [history] = tmp_path.glob("vocoder/*/history.json")
    assert read_json(history)[-1]["updates"] == 2


def test_translate_shards_its_inputs_and_keeps_their_order(finished, corpus, tmp_path):
    done = torchrun("translate", finished.folder, corpus / "test.tsv", "--out", tmp_path)
    assert done.stdout.count("Translated 7 of 7") == 1
    assert rows_of(tmp_path / "translations.tsv") == finished.evaluations[1].outputs


def test_an_error_in_a_team_is_one_message(corpus, hubert, tmp_path):
    words = tiny_words(corpus, tmp_path / "nowhere", tmp_path, "launcher.processes=2")
    done = command("run", *words)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.count("Error: Can't load") == 1


def test_a_sweep_gives_each_combination_a_folder():
    words = ["pair=hi-en", "corpus.root=c", "out=/s", "seed=range(1,3)", "recipe=quick,best"]
    runs = load_sweep([*words, "train.speeds=[0.9,1.0]"])
    assert [r.out for r in runs] == [
        f"/s/seed={s},recipe={r}" for s in (1, 2) for r in ("quick", "best")
    ]
    assert {r.work for r in runs} == {"/s"} and runs[3].train.speeds == [0.9, 1.0]


def test_a_sweep_goes_on_past_a_run_that_fails(corpus, hubert, tmp_path):
    done = command("run", "-m", *tiny_words(f"nowhere,{corpus}", hubert, tmp_path, "until=prepare"))
    assert done.returncode == 1 and "corpus.root=nowhere: Error: The corpus folder" in done.stderr
    assert "Stopped after prepare" in done.stdout


def test_runs_side_by_side_share_their_units_and_vocoder(corpus, hubert, tmp_path):
    words = [sys.executable, "-m", "s2ut", "run", "-m", *tiny_words(corpus, hubert, tmp_path)]
    options = {
        "stderr": subprocess.PIPE,
        "text": True,
        "env": os.environ | {"OMP_NUM_THREADS": "1"},
    }
    runs = [
        subprocess.Popen([*words, f"train.lr={rates}"], **options)
        for rates in ("0.1,0.2", "0.3,0.4")
    ]
    said = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert said.count("vocoder: the en vocoder\n") == said.count("units: en units of train\n") == 1
    assert sum(path.parts[0] == "train" for path in done_work(tmp_path)) == 4
    assert (
        len(
            {(p / "model/en/vocoder.safetensors").read_bytes() for p in tmp_path.glob("train.lr=*")}
        )
        == 1
    )


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGUSR2, 0), (signal.SIGTERM, 1)])
def test_a_warning_signal_saves_and_the_run_goes_on_to_the_same_weights(
    finished, corpus, hubert, tmp_path, number, workers
):
    words = [f"vocoder.model={finished.folder}", "train.max_updates=40", "train.validate_every=40"]
    run_tiny(corpus, hubert, tmp_path / "whole", *words)
    start = [
        sys.executable,
        "-m",
        "s2ut",
        "run",
        *tiny_words(corpus, hubert, tmp_path / "cut", *words),
    ]
    process = subprocess.Popen([*start, f"train.workers={workers}"], start_new_session=True)
    while not any(
        "train_inner" in log.read_text() for log in tmp_path.glob("cut/train/*/train.log")
    ):
        assert process.poll() is None
        time.sleep(0.05)
    os.killpg(process.pid, number)
    assert process.wait() == -number
    [saved] = tmp_path.glob("cut/train/*/saved.json")
    assert 0 < read_json(saved) < 40
    run_tiny(corpus, hubert, tmp_path / "cut", *words)
    weights = (
        load_file(tmp_path / name / "model/network.safetensors") for name in ("whole", "cut")
    )
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_slurm_s_settings_reach_sbatch(tmp_path, monkeypatch):
    for name in ("sbatch", "srun"):
        (tmp_path / name).write_text(
            f"#!/bin/sh\ncp $1 {tmp_path}/script; echo Submitted batch job 7"
        )
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    words = ["nodes=2", "processes=4", "partition=big", "sbatch.qos=high", "wait=false"]
    words = [f"out={tmp_path}", "launcher=slurm", *(f"launcher.{word}" for word in words)]
    launcher.launch(print, [load_settings(["pair=hi-en", "corpus.root=c", *words])])
    script = (tmp_path / "script").read_text()
    for option in (
        "nodes=2",
        "ntasks-per-node=4",
        "gpus-per-node=4",
        "partition=big",
        "qos=high",
        "signal=USR2@180",
    ):
        assert f"#SBATCH --{option}" in script


def test_without_slurm_the_launcher_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="needs Slurm's sbatch"):
        launcher.launch(
            print,
            [load_settings(["pair=hi-en", "corpus.root=c", "launcher=slurm", f"out={tmp_path}"])],
        )


@pytest.mark.skipif(
    not os.environ.get("S2UT_TEST_SLURM"), reason="set S2UT_TEST_SLURM=1 to submit to Slurm"
)
def test_a_sweep_runs_on_slurm(corpus, hubert, tmp_path):
    words = ["launcher=slurm", "launcher.gpus=0", "launcher.cpus=1", "launcher.processes=1,2"]
    done = command("run", "-m", *tiny_words(corpus, hubert, tmp_path, *words, "train.lr=1e-4"))
    assert done.returncode == 0 and done.stdout.count("Model:") == 2
    assert len(list(tmp_path.glob("vocoder/*/history.json"))) == 1
    failed = command("run", *tiny_words(tmp_path, hubert, tmp_path / "bad", *words[:3]))
    assert failed.returncode == 1 and "found neither a table" in failed.stderr
