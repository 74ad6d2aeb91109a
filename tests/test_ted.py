"""The TED commands, on real models and on tiny ones trained here."""

import csv
import itertools
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import soundfile
from typer.testing import CliRunner

from helpers import TINY, rows_of
from s2ut.audio import files as audio
from s2ut.cli.main import app
from s2ut.corpora.grammar import sentences
from s2ut.errors import UserError
from s2ut.formats import nist, timed
from s2ut.formats.files import read_json
from s2ut.formats.timed import Span
from s2ut.inference import ctc_search
from s2ut.pretrained.restorer import load_restorer
from s2ut.pretrained.synthesis import load_voice
from s2ut.tracks.ted import asr, mt, slt
from s2ut.tracks.ted.adapt import resemblance

T5, WAV2VEC2 = "google-t5/t5-small", "facebook/wav2vec2-base-960h"
SAID = ["The cat is small.", "My brother has twenty one books.", "We like the river."]
TRAINING = [word for word in TINY if word.startswith(("recipe", "model", "train"))]


def s2ut(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Three sentences with long pauses, on the second channel of a SPHERE file."""
    folder, voice = tmp_path_factory.mktemp("talk"), load_voice("piper:en_US-ljspeech-medium", "")
    sound, spans = np.zeros((16 * 16000, 2), np.float32), []
    for start, text in zip((2, 7, 12), SAID, strict=True):
        speech = voice.speak(text)
        sound[start * 16000 :][: len(speech), 1] = speech
        spans.append((start - 0.3, round(start + len(speech) / 16000 + 0.3, 2), text.lower()[:-1]))
    soundfile.write(folder / "talkid7.sph", sound, 16000, "PCM_16", format="NIST")
    (folder / "x.uem").write_text("".join(f"ted.talkid7 2 {a} {b}\n" for a, b, _ in spans[::-1]))
    (folder / "x.stm").write_text("".join(f"ted.talkid7 2 s {a} {b} {t}\n" for a, b, t in spans))
    return folder


@pytest.mark.parametrize("model", [WAV2VEC2, "openai/whisper-tiny"])
@pytest.mark.parametrize("segmented", [True, False])
def test_words_are_timed_within_the_talk(talk, tmp_path, model, segmented):
    uem = ["--uem", talk / "x.uem"] * segmented
    s2ut("ted", "asr", talk / "talkid7.sph", *uem, "--model", model, "--out", tmp_path / "x.ctm")
    words = timed.read_ctm(tmp_path / "x.ctm")
    for span in timed.read_stm(talk / "x.stm"):
        assert (
            " ".join(w.text for w in words if span.start < (w.start + w.end) / 2 < span.end)
            == span.text
        )
    if segmented and (shutil.which("sclite") or shutil.which("sctk")):
        scores = s2ut(
            "score", "--hyp", tmp_path / "x.ctm", "--ref", talk / "x.stm", "--lang=en", "--json"
        )
        assert json.loads(scores)["wer"] == 0


def test_a_long_talk_is_read_in_blocks_that_join_up(tmp_path, monkeypatch):
    monkeypatch.setattr(asr, "BLOCK_SECONDS", 7)
    sound = np.random.default_rng(0).uniform(-0.5, 0.5, 50 * 16000).astype(np.float32)
    soundfile.write(tmp_path / "x.wav", sound, 16000, "FLOAT")
    with audio.opened(tmp_path / "x.wav") as file:
        starts, pieces = zip(*asr._pieces(file, Span("x", "1", 0, 50), 3), strict=True)
    np.testing.assert_array_equal(np.concatenate(pieces), sound)
    assert starts[1:] == pytest.approx(np.cumsum([len(p) / 16000 for p in pieces])[:-1])


def test_a_ctm_has_words_as_they_are_said():
    text = (
        "Um, (audience laughs) ♪ In the 1990s, Dr. Lee made $2 million -- 3.5% [Music] (in ER) -5"
    )
    words = asr.as_said([Span("t", "1", n, n + 1, w) for n, w in enumerate(text.split())], "en")
    wanted = "in the nineteen nineties doctor lee made two million dollars three point five percent"
    wanted += " in er minus five"
    assert " ".join(word.text for word in words) == wanted
    assert all(a.end <= b.start + 1e-9 for a, b in itertools.pairwise(words))


@pytest.mark.parametrize(
    ("text", "language", "wanted"),
    [("Er kommt um acht", "de", "er kommt um acht"), ("f*** this s*** *laughs*", "en", "f this s")],
)
def test_no_real_word_is_taken_for_a_noise(text, language, wanted):
    words = asr.as_said([Span("t", "1", n, n + 1, w) for n, w in enumerate(text.split())], language)
    assert " ".join(word.text for word in words) == wanted


def test_no_talk_in_a_folder_is_passed_over(tmp_path):
    for name in ("talks/a.wav", "talks/b.M4A", "elsewhere/c.sph"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "talks/linked").symlink_to(tmp_path / "elsewhere")
    assert [path.stem for path in slt.gather([tmp_path / "talks"])[1]] == ["a", "b", "c"]


def test_a_segmentation_that_doesn_t_fit_is_refused_before_any_model_loads(talk, tmp_path):
    for line, cause in [
        ("talkid7 1 5 99", "it lasts 16.00 s"),
        ("other 1 0 1", "none of the"),
        ("talkid7 3 0 1", "2 channels"),
        ("talkid7 1 2", r"x\.uem:1: expected"),
    ]:
        (tmp_path / "x.uem").write_text(line)
        with pytest.raises(UserError, match=cause):
            s2ut("ted", "asr", talk, "--uem", tmp_path / "x.uem", "--out", tmp_path / "x.ctm")


def test_speech_a_ctm_and_lattices_all_become_cased_french(talk, tmp_path):
    common = ["--to=fr", "--model", T5, "--beam=1", "--out", tmp_path / "fr.xml"]
    lines = [
        f"ted.talkid7 2 {2 + n / 4} 0.2 {w}\n"
        for n, w in enumerate(["THE", "CAT", "UH", "IS", "SMALL"])
    ]
    (tmp_path / "x.ctm").write_text("".join(lines))
    links = [(0, "the", 0), (1, "cat", 0), (2, "his", 0), (2, "is", -1), (3, "small", 0)]
    lattice = "N=5 L=5\n" + "".join(f"I={n}\n" for n in range(5))
    lattice += "".join(f"J={n} S={s} E={s + 1} W={w} a={a}\n" for n, (s, w, a) in enumerate(links))
    (tmp_path / "ted.talkid7.0001.slf").write_text(lattice)
    for inputs, count in [
        ([talk / "talkid7.sph", "--uem", talk / "x.uem", "--asr", WAV2VEC2], 3),
        ([tmp_path / "x.ctm", "--uem", talk / "x.uem"], 3),
        ([tmp_path, "--lm", "distilbert/distilgpt2"], 1),
    ]:
        s2ut("ted", "slt", *inputs, *common)
        [(id, segments)] = nist.read_set(tmp_path / "fr.xml").talks.items()
        assert id == "7" and list(segments) == ["1", "2", "3"][:count]
        assert re.fullmatch(r"Le chat est petit\.", segments["1"])


def test_lattices_take_their_talk_from_their_folder_and_odd_names_are_refused():
    paths = [Path(f"talkid{talk}/{number}.slf") for talk in (1, 2) for number in (1, 3)]
    assert slt.from_lattices(paths, "abcd").talks == {
        "1": {"1": "a", "3": "b"},
        "2": {"1": "c", "3": "d"},
    }
    with pytest.raises(UserError, match="3 copy"):
        slt.from_lattices([*paths, Path("talkid1/3 copy.slf")], "abcde")


def test_restoring_adds_case_and_marks_and_changes_no_word():
    texts = [
        "however i went to new york with john",
        "",
        "what do you think",
        "YES, IT IS",
        "so " * 120,
    ]
    restored = load_restorer("distilbert/distilgpt2", "").restore(texts)
    assert restored[:4] == [
        "However, I went to New York with John.",
        "",
        "What do you think?",
        "Yes, it is.",
    ]
    assert re.sub(r"[,.?]", "", restored[4]).lower().split() == texts[4].split()
    assert slt.needs_restoring(texts[:3]) and not slt.needs_restoring(restored)


def test_text_is_translated_whole_and_scored_as_sacrebleu_scores_it(tmp_path):
    long = " ".join(f"{text[:-1]} in {1901 + n}." for n, (_, text) in enumerate(sentences(15)))
    talks = {"9": {"2": "I like R&D.", "5": ""}, "3": {"1": long}}
    nist.write_set(tmp_path / "en.xml", nist.TextSet(talks, {"srclang": "English"}), "srcset")
    s2ut(
        "ted",
        "mt",
        tmp_path / "en.xml",
        "--to=fr",
        "--model",
        T5,
        "--beam=2",
        "--out",
        tmp_path / "fr.xml",
    )
    said = nist.read_set(tmp_path / "fr.xml").texts()
    assert list(said) == [("9", "2"), ("9", "5"), ("3", "1")] and said["9", "5"] == ""
    assert re.findall(r"19\d\d", said["3", "1"]) == re.findall(r"19\d\d", long)
    wanted = {
        "3": {"1": "Le chat est dans le Jardin derrière la maison."},
        "9": {"5": "Non", "2": "j'aime la R&D."},
    }
    nist.write_set(tmp_path / "ref.xml", nist.TextSet(wanted), "refset")
    scores = json.loads(
        s2ut(
            "score",
            "--hyp",
            tmp_path / "fr.xml",
            "--ref",
            tmp_path / "ref.xml",
            "--lang=fr",
            "--json",
        )
    )
    texts = list(said.values()), [[wanted[talk][id] for talk, id in said]]
    assert scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu(*texts).score)
    assert scores["ter"] == pytest.approx(sacrebleu.corpus_ter(*texts, case_sensitive=True).score)


def test_each_of_the_twelve_pairs_has_a_model():
    names = "arabic german dutch polish portuguese-brazil romanian russian slovak"
    names += " slovenian turkish chinese"
    pairs = [
        mt.direction(nist.TextSet({}, {"srclang": name}), None, "en") for name in names.split()
    ]
    assert {*map(str, pairs), "en-fr"} == set(mt.MODELS) and len(mt.MODELS) == 12
    assert mt.direction(nist.TextSet({}), "pt-BR", "en") == pairs[4]


def test_the_sheet_is_shuffled_and_its_key_undoes_that(tmp_path):
    files = [tmp_path / f"{name}.xml" for name in ("source", "a", "b")]
    for path in files:
        nist.write_set(path, nist.TextSet({"1": {str(n): f"={path.stem} {n}" for n in range(20)}}))
    s2ut("ted", "sheet", *files, "--out", tmp_path / "sheet.csv")
    sheet, key = (
        list(csv.DictReader((tmp_path / n).read_text("utf-8-sig").splitlines()))
        for n in ("sheet.csv", "sheet.key.csv")
    )
    assert len({row["translation 1"] for row in key}) == 2 and [r["segment"] for r in key] != list(
        map(str, range(20))
    )
    for row, secret in zip(sheet, key, strict=True):
        assert row["translation 2"] == f" ={secret['translation 2'][-5]} {secret['segment']}"
    with pytest.raises(UserError, match="may hold rankings"):
        s2ut("ted", "sheet", *files, "--out", tmp_path / "sheet.csv")


def test_selection_prefers_text_like_the_talks():
    talks = ["so i think we can do this", "and i think that is great", "so we can see it"]
    others = [
        "the council shall adopt the directive",
        "i think we can see that",
        "article four shall apply",
    ]
    assert resemblance(talks, others).argmax() == 1


def test_a_translator_trains_on_other_text_and_then_on_the_talks(tmp_path):
    pairs = sentences(60)
    for side, code in enumerate(("hi", "en")):
        lines = ["<talkid>1</talkid>", *(pair[side] for pair in pairs[:20])]
        (tmp_path / f"train.tags.hi-en.{code}").write_text("\n".join(lines), "utf-8")
    (tmp_path / "other.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs[20:]), "utf-8")
    words = f"pair=hi-en corpus.root={tmp_path} out={tmp_path}/out ted.other={tmp_path}/other.tsv"
    s2ut("ted", "train-mt", *words.split(), *TRAINING, "ted.tune_updates=2")
    assert set(read_json(tmp_path / "out/scores.json")) == {"dev", "dev_before_tuning"}
    tuned, general = (
        read_json(tmp_path / f"out/{name}/model.json") for name in ("model", "general")
    )
    assert (
        tuned["made_from"]["init_from"]["id"] == general["id"]
        and general["made_from"]["data"]["hi-en"]["rows"] == 20
    )
    nist.write_set(tmp_path / "hi.xml", nist.TextSet({"1": {"1": pairs[0][0]}}, {"srclang": "hi"}))
    s2ut(
        "ted",
        "mt",
        tmp_path / "hi.xml",
        "--to=en",
        "--model",
        tmp_path / "out",
        "--out",
        tmp_path / "en.xml",
    )
    assert nist.read_set(tmp_path / "en.xml").texts()["1", "1"]


def test_a_recogniser_trains_on_talks_with_its_language_model(talk, corpus, tmp_path):
    for split in ("train", "dev"):
        shutil.copytree(talk, tmp_path / split)
    (tmp_path / "text.en").write_text(
        "\n".join(row["tgt_text"] for row in rows_of(corpus / "train.tsv"))
    )
    s2ut(
        "ted",
        "train-asr",
        f"corpus.root={tmp_path}",
        f"out={tmp_path}/out",
        f"ted.text={tmp_path}/text.en",
        *TRAINING,
    )
    assert read_json(tmp_path / "out/scores.json")["dev_without_language_model"]["rows"] == 3
    assert (
        read_json(tmp_path / "out/model/language_model/model.json")["made_from"]["data"]["en-en"][
            "rows"
        ]
        == 15
    )
    s2ut(
        "ted",
        "asr",
        talk,
        "--uem",
        talk / "x.uem",
        "--model",
        tmp_path / "out/model",
        "--out",
        tmp_path / "x.ctm",
    )
    assert all(1.7 <= word.start <= word.end < 16 for word in timed.read_ctm(tmp_path / "x.ctm"))


@pytest.mark.parametrize("seed", range(10))
def test_a_wide_ctc_search_sums_every_alignment(seed):
    chances = np.full((5, 6), 1e-30)
    chances[:, [0, 4, 5]] = np.random.default_rng(seed).dirichlet([3, 3, 3], 5)
    every = {}
    for path in itertools.product([0, 4, 5], repeat=5):
        said = tuple(symbol for symbol, _ in itertools.groupby(path) if symbol)
        every[said] = every.get(said, 0) + chances[range(5), path].prod()
    found = ctc_search.likeliest(np.log(chances), 100)
    assert {tuple(tokens): np.exp(score) for score, tokens in found} == pytest.approx(every)
    assert sorted(set(peaks := ctc_search.peaks(np.log(chances), found[0][1]))) == peaks
