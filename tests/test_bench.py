"""The benchmarks run. Their figures are not tested."""

import numpy as np
import pytest

from helpers import rows_of, tiny_words
from s2ut.errors import UserError
from tools import synthesise
from tools.bench import commands, open_vocabulary, options, quality, speed
from tools.bench.digits import warped_distance
from tools.bench.stock import Candidate


def test_the_quality_benchmark_trains_and_scores_both_sides(corpus, hubert, tmp_path, monkeypatch):
    monkeypatch.setattr(quality, "COMPARED_AT", 1)
    monkeypatch.setattr(quality, "SECONDS", {"ours": (1,), "stock": (1,)})
    monkeypatch.setattr(quality, "TUNED", Candidate(32, 2, 1))
    words = "corpus=folder", "asr.model=facebook/wav2vec2-base-960h", "until=vocoder"
    results = quality.measure(tmp_path, 1, 1, False, tiny_words(corpus, hubert, tmp_path, *words))
    for side in ("ours", "stock"):
        assert results["by_seconds_and_seed"][side] == {1: [results[side]]}
    assert (tmp_path / "quality.png").read_bytes().startswith(b"\x89PNG")
    [log] = tmp_path.glob("stock/*/train.log")
    assert "multitask_target_letter_loss" in log.read_text()


@pytest.fixture(scope="module")
def numbers(hubert, tmp_path_factory):
    """A folder with two tables and the corpus of the first, and settings for tiny runs on that."""
    folder = tmp_path_factory.mktemp("numbers")
    pairs = [f"Number {n}.\tक्रमांक {n}\n" for n in range(9)] + ["number 3!\tतिसरा\n"]
    (folder / "en-mr.tsv").write_text("".join(pairs), "utf-8")
    (folder / "en-hi.tsv").write_text("".join(f"Number {n}.\tअंक {n}\n" for n in range(13)), "utf-8")
    synthesise.build(folder / "en-mr.tsv", folder / "c", voice="espeak:en", dev=2, test=2)
    asr = "asr.model=facebook/wav2vec2-base-960h"
    return folder, tiny_words(folder / "c", hubert, folder, "pair=mr-en", asr)


def test_the_open_benchmark_synthesises_a_corpus_and_measures_each_stage(numbers):
    folder, words = numbers
    splits = [rows_of(folder / f"c/{split}.tsv") for split in ("train", "dev", "test")]
    said = [{row["tgt_text"][7] for row in rows} for rows in splits]
    assert list(map(len, said)) == [5, 2, 2] and len(set().union(*said)) == 9
    results = open_vocabulary.measure(folder / "unused", folder, 0.01, "dev", False, words)
    stages = results["details"]["stages"]
    assert stages["source_cer"] > 0 and "interval" in stages["true_text_spoken"]
    assert results["ours"] + sum(stages["bleu_lost"].values()) == pytest.approx(100, abs=0.3)


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        ("en-hi.tsv", {}, "another table or voice"),
        ("en-mr.tsv", {"voice": "espeak:en+f1"}, "another table or voice"),
        ("en-mr.tsv", {"pair": "xx-en"}, "--pair"),
        ("swapped.tsv", {}, "swapped.tsv:1: the first column is in Devanagari"),
    ],
)
def test_synthesis_never_mixes_two_corpora(numbers, table, changes, message):
    folder, usual = numbers[0], {"voice": "espeak", "dev": 2, "test": 2}
    (folder / "swapped.tsv").write_text("तिसरा\tThird\n", "utf-8")
    before = (folder / "c/train.tsv").read_bytes()
    with pytest.raises(UserError, match=message):
        synthesise.build(folder / table, folder / "c", **usual | changes)
    assert (folder / "c/train.tsv").read_bytes() == before


def test_the_options_benchmark_keeps_each_pair_s_dev_out_of_both_trainings(numbers, monkeypatch):
    folder, words = numbers
    monkeypatch.setattr(options, "HINDI_DEV", 2)
    cases = ["quick", "cascade", "a_fifth_and_text", "hindi_and_marathi"]
    results = options.measure(folder, folder, 0.01, cases, words)
    assert list(results) == cases and {"hi-en", "mr-en"} < set(results["hindi_and_marathi"])
    assert results["quick"]["along_the_way"] and results["cascade"]["updates"] >= 3
    train, dev = (
        {row["tgt_text"] for p in folder.glob(f"corpora/*-en/{split}.tsv") for row in rows_of(p)}
        for split in ("train", "dev")
    )
    assert len(dev) == 4 and not dev & train


def test_the_commands_benchmark_times_each_interface(run_copy, corpus, data, monkeypatch):
    (run_copy / "corpus").mkdir()
    (run_copy / "corpus/demo").symlink_to(corpus)
    monkeypatch.setattr(commands, "CLIPS", 2)
    monkeypatch.setattr(commands, "LINES", {"small": 3})
    results = commands.measure(run_copy, data, ["python", "score"])
    assert "translate 2 clips" in results["python"]
    assert all(side["peak_megabytes"] > 0 for side in results["score"]["3 lines"].values())


def test_warping_forgives_pace_and_not_order():
    sounds = np.eye(3)
    assert warped_distance(sounds, sounds[[0, 0, 1, 2, 2, 2]]) == pytest.approx(0)
    assert warped_distance(sounds, sounds[::-1]) > 0.4


def test_the_speed_benchmark_times_both_sides_and_compares_them(tmp_path, monkeypatch):
    monkeypatch.setattr(speed, "ALONE", (0.5,))
    monkeypatch.setattr(speed, "BATCHES", ((2, 0.5),))
    results = speed.measure(tmp_path, ["decode"], None, None)
    details = results["details"]["decode"]
    assert details["agrees"] and results["decode"] == details["ratio"] > 0
    assert (
        set(details["seconds"]) == {"0.5 s", "2 x 0.5 s"} and details["peak_megabytes"]["stock"] > 0
    )
