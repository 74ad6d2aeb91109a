"""On a GPU, with no download: each stage runs there, and gives the CPU's results."""

import copy

import numpy as np
import pytest
import torch

import s2ut
from helpers import TEXTS, command, noise, run_tiny, tiny_network, tiny_words
from hub_models import tiny_translator, tiny_voice
from s2ut.audio import files as audio
from s2ut.devices import exact_inference, for_inference
from s2ut.formats.tables import write_table
from s2ut.inference.direct import speech_batch
from s2ut.inference.search import beam_search
from s2ut.inference.speaker import Speaker
from s2ut.inference.steps import load_synthesiser, load_text_translator
from s2ut.models.config import GeneratorConfig
from s2ut.models.vocoder import Vocoder
from s2ut.text.languages import Pair
from s2ut.training.history import read_history
from s2ut.units import extractor
from s2ut.units.runs import expand

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CPU, GPU = torch.device("cpu"), torch.device("cuda")


@pytest.fixture(scope="module")
def noises(tmp_path_factory):
    root = tmp_path_factory.mktemp("noises")
    for number in range(12):
        audio.write(root / f"{number}.wav", noise(1 + number / 7, number))
    rows = [
        [str(n), f"{n}.wav", f"{(n + 1) % 12}.wav", TEXTS["source"][n % 3], TEXTS["target"][n % 3]]
        for n in range(12)
    ]
    for split, part in {"train": rows[:8], "dev": rows[8:10], "test": rows[10:]}.items():
        write_table(
            root / f"{split}.tsv", ("id", "src_audio", "tgt_audio", "src_text", "tgt_text"), part
        )
    return root


@pytest.mark.parametrize("kind", ["s2ut", "two_pass"])
def test_cuda_graphs_find_the_cpu_s_units(kind):
    network = tiny_network(kind)
    for parameter in network.decoder.layers.parameters():
        parameter.data *= 3
    clips = [
        np.random.default_rng(n).standard_normal((n, 80), np.float32) for n in (300, 9, 150, 41)
    ]

    def search(device):
        own = for_inference(copy.deepcopy(network), device)
        with exact_inference():
            memory, tags = own.encode(*speech_batch(clips, device))[0], own.language_tags(0, 4)
            found = beam_search(own.decoder, memory, tags, own.allowed(0), [150, 5, 80, 20], 4)
            return own.finish(memory, [hypothesis.tokens for hypothesis in found], 0)

    assert search(GPU) == search(CPU)


@pytest.mark.parametrize("kind", ["hifigan", "light"])
def test_the_vocoder_in_half_precision_gives_the_cpu_s_waveform(kind):
    vocoder, units = Vocoder(GeneratorConfig(kind, channels=64), 20), [[3, 1, 4, 15, 9] * 8, [2, 7]]
    waves = [Speaker(copy.deepcopy(vocoder), device).speak(units) for device in (GPU, CPU)]
    for ours, wanted in zip(*waves, strict=True):
        np.testing.assert_allclose(ours, wanted, atol=0.02 * np.abs(wanted).max())


def test_99_in_100_frames_get_the_cpu_s_unit(hubert, monkeypatch):
    clips = [noise(seconds, seconds) for seconds in (9, 2, 14)]
    features = [extractor.UnitExtractor(str(hubert), 6).features(clips)]
    monkeypatch.setattr(extractor, "best_device", lambda: CPU)
    features.append(extractor.UnitExtractor(str(hubert), 6).features(clips))
    centroids = features[1][0][:50].copy()
    ours, wanted = (
        np.concatenate([expand(extractor.quantise(x, centroids)) for x in f]) for f in features
    )
    assert (ours == wanted).mean() >= 0.99


@pytest.mark.parametrize(
    "words",
    [
        ["model=s2ut_small", "vocoder=hifigan_narrow", "vocoder.adversarial_from=1"],
        ["system=cascade"],
        ["condition=constrained", "units.encoder=corpus", "hubert.max_updates=2"],
    ],
)
def test_every_stage_runs_and_resumes_with_no_setting(noises, hubert, tmp_path, words):
    torch.cuda.reset_peak_memory_stats()
    run_tiny(noises, hubert, tmp_path, *words)
    run_tiny(
        noises, hubert, tmp_path, *words, "train.max_updates=6", "asr.model=corpus", "until=report"
    )
    assert (
        torch.cuda.max_memory_allocated() > 0
        and s2ut.Translator.load(tmp_path).device.type == "cuda"
    )
    assert {read_history(p.parent)[-1].updates for p in tmp_path.glob("train/*/history.json")} == {
        6
    }


def test_running_out_of_memory_loses_no_row():
    speaker = Speaker(Vocoder(GeneratorConfig(), 20), GPU)
    speaker.budget = 10**6
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(
        2**30 / torch.cuda.get_device_properties().total_memory
    )
    try:
        waves = speaker.speak([[n % 20, 7] * 200 for n in range(256)])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert len(waves) == 256 and min(map(len, waves)) >= 400 * 320


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_train_together(noises, hubert, tmp_path):
    done = command("run", *tiny_words(noises, hubert, tmp_path, "launcher.processes=2"))
    assert done.returncode == 0, done.stderr
    assert s2ut.Translator.load(tmp_path).translate(noises / "0.wav").units


def test_the_hub_s_translator_and_voice_run(tmp_path):
    name = str(tiny_translator("marian", tmp_path / "translator"))
    assert len(load_text_translator(name, Pair("hi", "en"), 2, "").translate(TEXTS["source"])) == 3
    voice = load_synthesiser(str(tiny_voice(tmp_path / "voice")), "en", "")
    assert np.isfinite(wave := voice.speak(["a book"], 0)[0][0]).all() and len(wave)
