import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch

import s2ut
from helpers import command, noise, rows_of
from s2ut.audio import files as audio
from s2ut.inference.inputs import gather


@pytest.fixture(scope="module")
def translator(finished):
    return s2ut.Translator.load(finished.folder / "model")


@pytest.fixture(scope="module")
def clips(corpus):
    return sorted((corpus / "hi").glob("*.wav"))[:7]


@pytest.fixture
def model(finished, tmp_path):
    return shutil.copytree(finished.folder / "model", tmp_path / "a copy")


def test_a_clip_gives_the_same_speech_alone_and_in_a_batch(translator, clips):
    for clip, together in zip(clips, translator.translate(clips), strict=True):
        alone = translator.translate(str(clip))
        assert (alone.units, alone.text) == (together.units, together.text)
        np.testing.assert_allclose(alone.audio, together.audio, atol=1e-4)


def test_samples_in_any_shape_are_the_same_input(translator, clips):
    samples, wanted = audio.read(clips[0]), translator.translate(clips[0]).units
    integers, stereo = soundfile.read(clips[0], dtype="int16")[0], np.stack([samples, samples])
    for form in (samples, integers, stereo, stereo.T, torch.tensor(samples), np.pad(samples, 9999)):
        assert translator.translate(form, 16000).units == wanted
    assert translator.translate((samples, 16000)).units == wanted
    assert "silent" in translator.translate(np.ones(1), 48000).note
    assert translator.translate([]) == []
    with pytest.raises(s2ut.UserError, match="need their rate"):
        translator.translate(samples)


def test_silence_gives_silence_and_a_long_recording_is_translated_whole(translator, clips):
    silent = translator.translate(np.zeros(16000), 16000)
    assert not silent.audio.any() and silent.units == [] and "silent" in silent.note
    long = np.concatenate([np.pad(audio.read(clip), 4000) for clip in clips])
    pieces = translator.translate(long, 16000).note.split()[2]
    assert int(pieces) >= len(long) / 16000 / translator.longest_seconds
    assert translator.translate(audio.read(clips[0])[4000:4100], 16000).units


def test_the_command_keeps_names_apart_and_goes_on_past_a_bad_file(model, clips, tmp_path):
    for folder, clip in zip("ab", clips, strict=False):
        (tmp_path / folder).mkdir()
        shutil.copy(clip, tmp_path / folder / "nova.wav")  # rstrip(".wav") would leave "no"
    (tmp_path / "a/bad.mp3").write_text("no audio")
    result = command("translate", model, "a", "b/nova.wav", "--out", "out", cwd=tmp_path)
    assert (
        result.returncode == 1 and "bad.mp3" in result.stderr and "Traceback" not in result.stderr
    )
    rows = rows_of(tmp_path / "out/translations.tsv")
    assert list(rows[0]) == ["id", "audio", "units", "text", "note"]
    assert [(r["id"], r["audio"]) for r in rows] == [
        ("bad", ""),
        ("nova", "nova.wav"),
        ("nova", "nova-2.wav"),
    ]
    assert soundfile.info(tmp_path / "out/nova-2.wav").samplerate == 16000

    result = command("translate", model, "b", "--out", "b", cwd=tmp_path)
    assert result.returncode == 1 and "would replace an input" in result.stderr
    assert (tmp_path / "b/nova.wav").read_bytes() == clips[1].read_bytes()


@pytest.mark.parametrize(
    "text",
    ["x.1.wav\nकाम.wav\n", "File\r\nx.1\r\n\r\nकाम\r\n", "id,src_audio\nx.1,.\\x.1.wav\nकाम,काम\n"],
)
def test_lists_of_names(tmp_path, text):
    files = [tmp_path / "x.1.wav", tmp_path / "काम.wav"]
    for file in files:
        file.touch()
    (tmp_path / "list.tsv").write_bytes(text.encode())
    assert [(s.id, s.path) for s in gather([tmp_path / "list.tsv"])] == [(f.stem, f) for f in files]


def test_the_model_folder_has_no_pickle_and_no_absolute_path(model, tmp_path_factory):
    for path in (path for path in model.rglob("*") if path.is_file()):
        assert path.suffix in (".json", ".safetensors", ".spm", ".md") and not path.is_symlink()
        assert str(tmp_path_factory.getbasetemp()).encode() not in path.read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        "network.safetensors",
        "model.json",
        "target.spm",
        "en/codebook.safetensors",
        "en/vocoder.json",
        "en/vocoder.safetensors",
    ],
)
def test_a_damaged_model_is_refused(model, name):
    (model / name).write_bytes((model / name).read_bytes()[:-20])
    with pytest.raises(s2ut.UserError, match="a copy"):
        s2ut.Translator.load(model)


def test_a_newer_format_is_refused(model):
    manifest = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(s2ut.UserError, match="format version 2"):
        s2ut.Translator.load(model)


def test_translating_imports_neither_fairseq_nor_transformers(model, clips):
    program = f"""import sys, s2ut
s2ut.Translator.load({str(model)!r}).translate({str(clips[0])!r})
print(sorted({{"fairseq", "transformers", "torchaudio"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG"])
def test_a_translation_is_saved_as_its_name_says(tmp_path, kind):
    s2ut.Translation(noise(1), [], "", "").save(path := tmp_path / f"a.{kind}")
    assert soundfile.info(path).format == kind
