"""Models that were stored earlier, made by strangers, or put on the hub."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import ModelCard

import s2ut
from helpers import run_tiny, tiny_encoder
from s2ut.formats.files import fingerprint, read_json
from s2ut.inference.model_folder import FORMAT, ModelFolder
from s2ut.inference.steps import load_recogniser
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import run

STORED = Path(__file__).with_name("stored")
KINDS = ("s2ut", "two_pass", "cascade")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_model_of_each_format_says_what_it_said(version, kind, monkeypatch):
    monkeypatch.setenv("S2UT_FP32", "1")
    folder = STORED / f"format-{version}"
    result = s2ut.Translator.load(folder / kind).translate(STORED / "clip.flac")
    wanted = read_json(folder / "said.json")[kind]
    assert (result.units, result.text) == (wanted["units"], wanted["text"])
    np.testing.assert_allclose(result.audio[::97], wanted["samples"], atol=1e-4)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_model_of_each_format_can_be_trained_on(version, corpus, tmp_path):
    stored = STORED / f"format-{version}/two_pass"
    words = f"pair=hi-en corpus.root={corpus} out={tmp_path} until=train train.max_updates=1"
    run(load_settings([*words.split(), f"train.init_from={stored}"]))
    codebooks = (ModelFolder.open(folder).codebook("en") for folder in (stored, tmp_path))
    assert len({codebook.fingerprint for codebook in codebooks}) == 1
    old, new = (ModelFolder.open(folder).manifest for folder in (stored, tmp_path))
    assert set(old["made_from"]["licences"]) <= set(new["made_from"]["licences"])
    assert new["longest_seconds"] >= old["longest_seconds"]


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(STORED / f"format-{FORMAT}/two_pass", tmp_path / "theirs")


@pytest.mark.parametrize("name", ["network.safetensors", "en/vocoder.safetensors", "source.spm"])
def test_one_changed_bit_is_noticed(model, name):
    data = bytearray((model / name).read_bytes())
    data[-9] ^= 1
    (model / name).write_bytes(data)
    with pytest.raises(s2ut.UserError, match=f"theirs/{name} is missing or damaged"):
        s2ut.Translator.load(model)


@pytest.mark.parametrize("text", ["[]", "null", '{"format": "1"}', "[" * 100_000])
def test_a_manifest_of_another_shape_is_refused(model, text):
    (model / "model.json").write_text(text)
    with pytest.raises(s2ut.UserError, match="theirs"):
        s2ut.Translator.load(model)


def test_a_changed_size_is_noticed_though_the_weights_fit(model):
    manifest = read_json(model / "model.json")
    manifest["network"]["config"]["encoder"]["heads"] = 1
    (model / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(s2ut.UserError, match=r"settings in model\.json have changed"):
        s2ut.Translator.load(model)


def test_code_that_comes_with_a_model_is_not_run(corpus, hubert, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    (code := tmp_path / "code").mkdir()
    (code / "trap.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    names = {"AutoConfig": "trap.A", "AutoModel": f"{code}--trap.B"}
    (code / "config.json").write_text(json.dumps({"model_type": "trap", "auto_map": names}))
    with pytest.raises(s2ut.UserError, match="custom code"):
        load_recogniser(str(code), "en")
    encoder = tiny_encoder("wav2vec2", tmp_path / "encoder")
    run_tiny(corpus, hubert, tmp_path, f"model.pretrained.name={encoder}")
    manifest = read_json(tmp_path / "model/model.json")
    fetching = {"auto_map": names, "_attn_implementation_internal": "a-stranger/kernel"}
    manifest["network"]["pretrained"]["config"] |= fetching
    manifest["digests"]["network"] = fingerprint(manifest["network"])
    (tmp_path / "model/model.json").write_text(json.dumps(manifest))
    assert s2ut.Translator.load(tmp_path).translate(STORED / "clip.flac").units
    assert not (tmp_path / "sprung").exists()


def test_the_card_has_languages_data_scores_and_licences(run_copy, corpus, hubert):
    with (run_copy / "model/README.md").open("a") as file:
        file.write("My own words")
    (run_copy / "model/LICENSE").write_text("mine")
    run_tiny(corpus, hubert, run_copy, "corpus.licence=CC0 | <b>ours</b>", "until=score")
    card = ModelCard.load(run_copy / "model/README.md")
    assert card.text.endswith("My own words") and (run_copy / "model/LICENSE").read_text() == "mine"
    assert card.data.language == ["en", "hi"] and card.data.pipeline_tag == "audio-to-audio"
    bleu = read_json(run_copy / "scores.json")["test"]["bleu"]
    for part in (
        "# Hindi to English",
        "| hi-en | 12 |",
        f"| hi-en test | {bleu:.2f} ±",
        "whisper-tiny",
    ):
        assert part in card.text
    assert r"| CC0 \| \<b\>ours\</b\> |" in card.text and "tiny-hubert | not known" in card.text


def test_a_hub_name_loads_as_a_folder_does(model, tmp_path):
    repository, commit = tmp_path / "hub/models--someone--hi-en", "a" * 40
    shutil.copytree(model, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    program = f"""import s2ut
print(s2ut.Translator.load("someone/hi-en").translate({str(STORED / "clip.flac")!r}).units)
s2ut.Translator.load("someone/else")"""
    variables = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=variables, capture_output=True, text=True
    )
    assert (
        json.loads(done.stdout) == s2ut.Translator.load(model).translate(STORED / "clip.flac").units
    )
    assert "someone/else is no folder, and the hub has no s2ut model" in done.stderr
    with pytest.raises(s2ut.UserError, match="no such folder"):
        s2ut.Translator.load("exp/mistyped")
