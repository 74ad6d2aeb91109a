import json
import random
import subprocess
import sys
import unicodedata

import pytest
import regex
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import command
from s2ut.errors import UserError
from s2ut.scoring.metrics import score
from s2ut.scoring.ter import TER
from s2ut.scoring.texts import read_aligned
from s2ut.text.normalise import normalise

HYPOTHESES = ["The cat sat on a mat today.", "", "He has 21 red books at home"]
REFERENCES = [
    "The cat sat on the mat today.",
    "It is raining",
    "he has twenty-one red books at home!",
]


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("hi", "\u095bरा रुको", "\u091c\u093cरा रुको"),
        ("pa", "\u0a36ਹਿਰ", "\u0a38\u0a3cਹਿਰ"),
        ("mr", "दर्\u200dया", "दर्या"),
        ("hi", "वह गया। फिर आया॥", "वह गया | फिर आया|"),
        ("hi", "21 लोग", "इक्कीस लोग"),
        ("hi", "२,५०,००० रुपये", "दो लाख पचास हज़ार रुपये"),
        ("hin", "2", "दो"),
        ("mr", "२१", "एकवीस"),
        ("pa", "੨੧", "ਇੱਕੀ"),
        ("en", "In 1947, on the 21st", "in nineteen forty-seven on the twenty first"),
        (
            "en",
            "Mr. Lee’s 3.5% of 1,200",
            "mister lee's three point five percent of one thousand two hundred",
        ),
        ("fr", "2 chats", "Deux chats."),
    ],
)
def test_two_spellings_of_the_same_speech_are_equal(language, one, other):
    assert normalise(one, language) == normalise(other, language) != ""


def test_vowel_signs_are_kept():
    assert normalise("काम, कम!", "hi") == "काम कम"
    assert normalise("ਕਿਤਾਬ।", "pa") == "ਕਿਤਾਬ"


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text() | st.text("0१9,.%st' क़ा"), st.sampled_from(["en", "hi", "mr", "pa", "de", "xx"]))
def test_normalising_twice_changes_nothing(text, language):
    once = normalise(text, language)
    assert normalise(once, language) == once


@pytest.mark.parametrize(
    ("language", "file"), [("hi", "hin_Deva"), ("mr", "mar_Deva"), ("pa", "pan_Guru")]
)
def test_real_text_in_another_unicode_form_scores_100(data, language, file):
    lines = (data / f"flores200/devtest/{file}.devtest").read_text("utf-8").splitlines()
    other = [unicodedata.normalize("NFD", line).replace("।", " |") for line in lines]
    assert score(other, lines, language)["bleu"] == pytest.approx(100)
    # Within a number a mark is part of it, and between two words it leaves a space.
    marks = regex.compile(r"(?<!\d)[\p{P}--%]|[\p{P}--%](?!\d)", regex.V1)
    bare = [marks.sub(" ", line) for line in lines]
    assert score(bare, lines, language)["bleu"] == pytest.approx(100)
    changed = [line.replace("ा", "ि").replace("ਾ", "ਿ") for line in lines[:50]]
    assert score(changed, lines[:50], language)["bleu"] < 50


def test_the_command_gives_sacrebleu_s_own_scores(tmp_path):
    for name, lines in (("hyp", HYPOTHESES), ("ref", REFERENCES)):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    words = "score", "--hyp", tmp_path / "hyp", "--ref", tmp_path / "ref", "--lang", "en"
    raw = json.loads(command(*words, "--raw", "--json").stdout)
    for name in ("bleu", "ter", "chrf"):
        assert raw[name] == getattr(sacrebleu, f"corpus_{name}")(HYPOTHESES, [REFERENCES]).score
    normalised = json.loads(command(*words, "--json").stdout)
    assert normalised["rows"] == 3 and normalised["wer"] == pytest.approx(100 * 4 / 18)
    assert "tok:13a" in command(*words).stdout


def test_an_interval_spans_resamples_that_score_nothing():
    scores = score(["a b c d", ""], ["a b c d", "e f g h"], "en", intervals=True)
    assert scores["intervals"] == pytest.approx({"bleu": 50, "ter": 50, "chrf": 50})


def test_rows_meet_by_id_and_none_is_left_out(tmp_path):
    hyp, ref = tmp_path / "hyp.tsv", tmp_path / "ref.tsv"
    hyp.write_text("id\ttext\nb\ttwo\na\t\n")
    ref.write_text("id\ttext\na\tone\nb\ttwo\n")
    assert read_aligned(hyp, ref) == (["", "two"], ["one", "two"])
    hyp.write_text("id\ttext\nb\ttwo\nc\tthree\n")
    with pytest.raises(UserError, match=r"no row for the id a\n.*the id c is not in"):
        read_aligned(hyp, ref)


def test_without_ids_the_counts_must_agree(tmp_path):
    (tmp_path / "hyp").write_text("one\n")
    (tmp_path / "ref").write_text("one\ntwo\n")
    with pytest.raises(UserError, match=r"has 1 sentences and .* has 2"):
        read_aligned(tmp_path / "hyp", tmp_path / "ref")


def test_help_settings_and_scoring_import_no_torch():
    modules = "s2ut.cli.main, s2ut.recipe.compose, s2ut.scoring.metrics, s2ut.scoring.texts"
    program = f"import sys, {modules}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.mark.parametrize("seed", range(12))
def test_ter_is_sacrebleu_s_however_far_apart_the_sentences_are(seed):
    rng = random.Random(seed)
    wanted = rng.choices(range(rng.choice([5, 40, 400])), k=rng.randint(1, 70))
    cut, more = rng.randrange(len(wanted)), list(range(500, 500 + rng.choice([0, 5, 20, 30, 60])))
    said = [more + wanted, wanted[cut:] + wanted[:cut], wanted[cut:] + more, wanted[:cut], []]
    said = [" ".join(str(w if rng.random() < 0.8 else -w) for w in words) for words in said]
    for text in said:
        pair = [text], [[" ".join(map(str, wanted))]]
        assert TER().corpus_score(*pair).score == sacrebleu.TER().corpus_score(*pair).score
