"""Constrained systems, cascades, and voices."""

import os
import shutil

import numpy as np
import pytest

import s2ut
from helpers import TEXTS, command, copy_corpus, rows_of, run_tiny, tiny_words
from hub_models import tiny_translator, tiny_voice
from s2ut.errors import UserError
from s2ut.formats.files import read_json
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.steps import load_synthesiser, load_text_translator
from s2ut.recipe.compose import load_settings
from s2ut.text.languages import Pair
from s2ut.text.sentences import split_text

CONSTRAINED = "condition=constrained"


@pytest.fixture(scope="module")
def constrained(corpus, tmp_path_factory):
    """Made from a shell with no network and an empty model cache, in two rounds of HuBERT."""
    out = tmp_path_factory.mktemp("constrained")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(out / "cache")}
    words = CONSTRAINED, "hubert.clusters=[10,20]", "asr.model=corpus", "until=report"
    done = command("run", *tiny_words(corpus, None, out, *words), env=offline)
    assert done.returncode == 0, done.stderr
    assert (
        command("translate", out, corpus / "hi", "--out", out / "said", env=offline).returncode == 0
    )
    assert not list((out / "cache").rglob("*.safetensors"))
    return out


def test_a_constrained_system_pretrains_its_own_hubert_and_records_it(constrained):
    import transformers

    made_from = ModelFolder.open(constrained).manifest["made_from"]
    assert made_from["outside"] == [] and made_from["units"]["en"]["encoder"] == "unit-encoder"
    assert len(list(constrained.glob("units/*/history.json"))) == 2
    assert (
        transformers.HubertModel.from_pretrained(
            constrained / "model/unit-encoder"
        ).config.hidden_size
        == 128
    )
    assert read_json(constrained / "scores.json")["test"]["recogniser"] == "recogniser-en"
    assert len(rows_of(constrained / "said/translations.tsv")) == 22


@pytest.mark.parametrize(
    "words",
    [
        "units.encoder=facebook/hubert-base-ls960",
        "units=wav2vec2",
        "units.codebook=centroids.npy",
        "model.pretrained.name=openai/whisper-tiny",
        "corpus.synthesise=espeak",
        "vocoder.corpus=elsewhere",
        "vocoder.model={run}",
        "train.init_from={run}",
        "pairs=[hi-en,mr-en]",
        "cascade.recogniser=openai/whisper-tiny system=cascade",
        "cascade.text_translator=google-t5/t5-small system=cascade",
        "cascade.synthesiser=espeak system=cascade",
    ],
)
def test_what_would_break_the_condition_is_refused_before_any_work(
    finished, corpus, tmp_path, words
):
    with pytest.raises(UserError, match="constrained") as error:
        run_tiny(corpus, None, tmp_path, CONSTRAINED, *words.format(run=finished.folder).split())
    assert words.partition("=")[0] + "=" in str(error.value) and not list(tmp_path.iterdir())


def test_a_constrained_run_may_build_on_one_of_the_same_corpus_only(constrained, corpus, tmp_path):
    words = CONSTRAINED, f"vocoder.model={constrained}", f"train.init_from={constrained}"
    run_tiny(corpus, None, tmp_path / "same", *words)
    assert ModelFolder.open(tmp_path / "same").manifest["made_from"]["outside"] == []
    assert not list(tmp_path.glob("same/units/*/history.json"))
    other = copy_corpus(corpus, tmp_path / "c", lambda s, i, r: r | {"src_text": "लड़का"})
    with pytest.raises(UserError, match="trained on another corpus"):
        run_tiny(other, None, tmp_path / "other", *words)


def test_the_best_recipe_starts_from_scratch_when_constrained():
    model = load_settings(["pair=hi-en", "corpus.root=c", "recipe=best", CONSTRAINED]).model
    assert (model.pretrained.name, model.encoder.layers) == (None, 12)


def test_a_cascade_trained_here_keeps_each_step_s_text_and_moves(corpus, hubert, tmp_path):
    done = run_tiny(corpus, hubert, tmp_path / "out", "system=cascade", "until=translate")
    model = shutil.move(tmp_path / "out/model", tmp_path / "moved")
    assert {p.parent.name for p in model.glob("*/model.json")} == {
        "recogniser",
        "text_translator",
        "synthesiser",
    }
    row, clip = done.evaluations[0].outputs[0], done.evaluations[0].rows[0].source.path
    result = s2ut.Translator.load(model).translate(clip)
    assert (result.transcript, result.text) == (row["transcript"], row["text"]) and row[
        "transcript"
    ]
    assert result.units and result.audio.any()
    with pytest.raises(UserError, match="is for hi-en, not mr-en"):
        load_text_translator(str(model), Pair("mr", "en"), 1, "--model")


def test_a_cascade_of_hub_models_translates_real_words_and_needs_no_target_speech(corpus, tmp_path):
    def english(split, index, row):
        return {"id": row["id"], "src_audio": row["tgt_audio"], "tgt_text": "Un roi."}

    steps = (
        "recogniser=facebook/wav2vec2-base-960h",
        "text_translator=google-t5/t5-small",
        "synthesiser=espeak",
    )
    root = copy_corpus(corpus, tmp_path / "c", english)
    run_tiny(root, None, tmp_path, "pair=en-fr", "system=cascade", *(f"cascade.{s}" for s in steps))
    [(speech, _)] = load_synthesiser("piper:en_US-ljspeech-medium", "en", "").speak(
        ["The house is big."], 0
    )
    result = s2ut.Translator.load(tmp_path).translate(speech, 16000)
    assert result.transcript == "The house is big" and result.text.startswith("La maison est")
    assert len(result.audio) > 8000 and not (tmp_path / "train").exists()


@pytest.mark.parametrize("family", ["marian", "nllb", "m2m100"])
def test_each_family_of_translator_gets_its_languages(family, tmp_path):
    name = str(tiny_translator(family, tmp_path / "model"))
    translator = load_text_translator(name, Pair("hi", "en"), 2, "setting")
    first, blank, again = translator.translate([TEXTS["source"][2], " ", TEXTS["source"][2]])
    assert first == again and blank == ""
    if family != "marian":
        tags = [translator.encode("क")[0], translator.options["forced_bos_token_id"]]
        wanted = ["hin_Deva", "eng_Latn"] if family == "nllb" else ["__hi__", "__en__"]
        assert translator.tokenizer.convert_ids_to_tokens(tags) == wanted
    with pytest.raises(UserError, match=r"which setting asks for: it (has no tag|translates hi)"):
        load_text_translator(name, Pair("xx", "en"), 1, "setting")


def test_steps_from_folders_go_into_the_model(corpus, tmp_path):
    translator, voice = tiny_translator("marian", tmp_path / "in/t"), tiny_voice(tmp_path / "in/v")
    words = f"cascade.text_translator={translator}", f"cascade.synthesiser={voice}"
    run_tiny(corpus, None, tmp_path / "out", "system=cascade", *words)
    first, again, nothing = load_synthesiser(str(voice), "en", "").speak(
        ["2 cats", "Two cats!", "?"], 0
    )
    assert np.array_equal(first[0], again[0]) and len(first[0]) > len(nothing[0]) == 0
    shutil.rmtree(tmp_path / "in")
    assert str(tmp_path) not in (tmp_path / "out/model/model.json").read_text()
    assert s2ut.Translator.load(tmp_path / "out").translate(corpus / "en/0000.wav").transcript


def test_several_speakers_give_voices_to_choose_from(corpus, hubert, tmp_path):
    root = copy_corpus(
        corpus, tmp_path / "c", lambda s, i, r: r | {"tgt_speaker": "Asha" if i < 3 else "Ravi"}
    )
    run_tiny(root, hubert, tmp_path)
    translator, clip = s2ut.Translator.load(tmp_path), corpus / "en/0000.wav"
    usual, ravi, asha = (translator.translate(clip, voice=v).audio for v in (None, "Ravi", "Asha"))
    assert translator.voices == {"en": ["Ravi", "Asha"]}
    assert np.array_equal(usual, ravi) and not np.array_equal(ravi, asha)
    done = command("translate", tmp_path, clip, "--voice", "asha", "--out", tmp_path / "said")
    assert done.returncode == 1 and "Did you mean Asha?" in done.stderr


@pytest.mark.parametrize("seed", range(20))
def test_splitting_a_text_keeps_every_letter_in_order(seed):
    rng = np.random.default_rng(seed)
    text = "".join(rng.choice([*"ab क", ". ", ", ", "。", "?", "\t"], rng.integers(200)))
    pieces = split_text(text, lambda piece: len(piece) <= seed + 1)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= seed + 1 for piece in pieces)
