import shutil

import numpy as np
import pytest
import soundfile

from helpers import command, copy_corpus, rows_of, run_tiny, tiny_words
from s2ut.audio import sources
from s2ut.corpora import grammar
from s2ut.corpora.checks import hold_out
from s2ut.corpora.readers import read_speech
from s2ut.corpora.rows import Clip, Utterance
from s2ut.corpora.synthetic import VOICES
from s2ut.errors import UserError
from s2ut.recipe.testset import evaluate
from s2ut.text.languages import Pair

PAIR = Pair("hi", "en")


def test_every_bad_row_is_listed_at_once_before_any_slow_work(corpus, hubert, tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 16000)
    soundfile.write(tmp_path / "nan.wav", np.full(900, np.nan), 16000, subtype="FLOAT")
    faults = {
        ("train", 0): ({"src_audio": "gone.wav"}, "gone.wav: no such file"),
        ("train", 2): ({"tgt_audio": "../text.wav"}, "can't be read as WAV"),
        ("train", 3): ({"src_audio": "../empty.wav"}, "holds no audio"),
        ("train", 4): ({"id": rows_of(corpus / "train.tsv")[1]["id"]}, "already used at"),
        ("dev", 1): ({"src_audio": "../nan.wav"}, "not numbers"),
        ("test", 0): ({"src_audio": ""}, "src_audio is empty"),
        ("test", 6): ({"tgt_text": ""}, "tgt_text is empty"),
    }
    root = copy_corpus(corpus, tmp_path / "c", lambda s, i, row: row | faults.get((s, i), [{}])[0])
    result = command("run", *tiny_words(root, hubert, tmp_path / "out"))
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "has 7 problems" in result.stderr
    for (split, index), (_, message) in faults.items():
        place = f"  {root}/{split}.tsv:{index + 2}: "
        [line] = [line for line in result.stderr.splitlines() if line.startswith(place)]
        assert message in line
    assert not list((tmp_path / "out").rglob("*.bin"))


def test_a_misspelt_column_is_not_ignored(corpus, hubert, tmp_path):
    root = copy_corpus(corpus, tmp_path / "c")
    table = root / "train.tsv"
    table.write_text(table.read_text("utf-8").replace("tgt_text", "tgt_txt"), "utf-8")
    with pytest.raises(UserError, match=r"unknown column tgt_txt\. Did you mean tgt_text"):
        run_tiny(root, hubert, tmp_path / "out")


def test_a_pair_that_is_the_wrong_way_round_is_refused(corpus, hubert, tmp_path):
    with pytest.raises(UserError, match="src_text is in Devanagari letters"):
        run_tiny(corpus, hubert, tmp_path, "pair=en-hi")


def test_hours_lengths_and_overlap_are_reported(corpus, hubert, tmp_path, capsys):
    samples, rate = soundfile.read(corpus / rows_of(corpus / "train.tsv")[4]["src_audio"])
    soundfile.write(tmp_path / "renamed.flac", samples, rate)
    leak = {"src_audio": str(tmp_path / "renamed.flac")}
    root = copy_corpus(
        corpus, tmp_path / "c", lambda s, i, r: r | leak if (s, i) == ("test", 1) else r
    )
    run_tiny(root, hubert, tmp_path / "out", "until=prepare")
    said = capsys.readouterr().err
    assert "train: 12 rows; source 0.01 hours (" in said and "test: 7 rows" in said
    assert f"both train and test, such as {root}/test.tsv:3 = {root}/train.tsv:6" in said


def as_folders(corpus, root, splits, sides):
    for split in splits:
        for row in rows_of(corpus / f"{split or 'train'}.tsv"):
            for side, column, suffix in zip(sides, ("src", "tgt"), (".flac", ".WAV"), strict=True):
                path = root / split / side / f"{row['id']}{suffix}"
                path.parent.mkdir(parents=True, exist_ok=True)
                soundfile.write(path, *soundfile.read(corpus / row[f"{column}_audio"]))
                path.with_suffix(".txt").write_text(row[f"{column}_text"] + "\n", "utf-8")
    return root


def test_paired_folders_give_what_the_tables_give(finished, corpus, hubert, tmp_path):
    root = as_folders(corpus, tmp_path / "c", ("train", "dev", "test"), ("hi", "en"))
    prepared = run_tiny(root, hubert, tmp_path / "out", "until=prepare")
    assert prepared.plans["direct"].examples == finished.plans["direct"].examples

    lonely = next((root / "dev/en").glob("*.WAV"))
    lonely.rename(lonely.with_name("other.wav"))
    with pytest.raises(UserError, match=r"(?s)2 problems.*nothing in .*/en has.*other\.wav"):
        run_tiny(root, hubert, tmp_path / "out", "until=prepare")


def test_an_empty_split_folder_is_refused(corpus, hubert, tmp_path):
    root = as_folders(corpus, tmp_path / "c", ("train", "dev"), ("hi", "en"))
    (root / "test").mkdir()
    with pytest.raises(UserError, match="test: found neither"):
        run_tiny(root, hubert, tmp_path / "out")


def test_a_vocoder_corpus_of_folders_gives_only_its_training_targets(corpus, tmp_path):
    root = as_folders(corpus, tmp_path, ("train", "test"), ("hi", "en"))
    assert {row.tgt_audio.parent for row in read_speech(root, "en", [])} == {root / "train/en"}


def test_two_bare_folders_have_dev_and_test_held_out(corpus, hubert, tmp_path):
    root = as_folders(corpus, tmp_path / "c", ("",), ("source", "target"))
    splits = run_tiny(root, hubert, tmp_path / "out", "until=prepare").corpora[PAIR]
    assert {split: len(rows) for split, rows in splits.items()} == {
        "train": 10,
        "dev": 1,
        "test": 1,
    }


def test_a_held_out_sentence_leaves_train_with_all_its_readings():
    rows = [
        Utterance("", str(n), Clip("", f"s{n}", 1), Clip("", f"t{n}", 1), "", text, "")
        for n, text in enumerate(
            f"{word} {n}" for n in range(60) for word in ("Say", "say,", "say")
        )
    ]
    corpus = hold_out({"train": rows}, ["dev", "test"], "en")
    said = [{u.tgt_text.split()[1] for u in corpus[split]} for split in ("train", "dev", "test")]
    assert list(map(len, said)) == [54, 3, 3] and len(corpus["test"]) == 9


def test_a_changed_recording_is_noticed(corpus, hubert, tmp_path):
    root = shutil.copytree(corpus, tmp_path / "c")
    before = run_tiny(root, hubert, tmp_path / "out", "until=prepare").plans["direct"].features
    path = root / rows_of(root / "train.tsv")[0]["src_audio"]
    soundfile.write(path, soundfile.read(path)[0][::-1], 16000)
    after = run_tiny(root, hubert, tmp_path / "out", "until=prepare").plans["direct"].features
    assert after["train"] != before["train"] and after["dev"] == before["dev"]


def test_mending_a_corpus_decodes_only_what_changed(corpus, hubert, tmp_path, monkeypatch):
    root, decoded, measure = shutil.copytree(corpus, tmp_path / "c"), [], sources.measure
    clip = root / rows_of(root / "train.tsv")[0]["src_audio"]
    aside = clip.rename(tmp_path / "aside.wav")
    with pytest.raises(UserError, match="no such file"):
        run_tiny(root, hubert, tmp_path / "out", "until=prepare")
    monkeypatch.setattr(sources, "measure", lambda path: decoded.append(path) or measure(path))
    aside.rename(clip)
    run_tiny(root, hubert, tmp_path / "out", "until=prepare")
    (root / "dev.tsv").write_text(
        (root / "dev.tsv").read_text("utf-8").replace(".\n", "!\n"), "utf-8"
    )
    changed = run_tiny(root, hubert, tmp_path / "out", "until=prepare").corpora[PAIR]["dev"]
    assert decoded == [clip] and changed[0].tgt_text.endswith("!")


def test_a_space_at_the_edge_of_a_file_s_name_is_no_part_of_its_id(run_copy, corpus, tmp_path):
    shutil.copy(next((corpus / "hi").iterdir()), tmp_path / "1 .wav")
    (tmp_path / "list.tsv").write_text("src_audio\ttgt_text\n1 .wav\tone\n")
    assert evaluate(run_copy, tmp_path / "list.tsv", [])[0].outputs[0]["id"] == "1"


def test_the_demo_tests_on_new_sentences_and_voices(corpus):
    rows = {split: rows_of(corpus / f"{split}.tsv") for split in VOICES}
    for part in (lambda row: row["tgt_text"], lambda row: row["id"].split("-")[1]):
        assert not set(map(part, rows["train"])) & set(map(part, rows["test"] + rows["dev"]))
    assert all(len(set(side)) == 740 for side in zip(*grammar.sentences(740), strict=True))
