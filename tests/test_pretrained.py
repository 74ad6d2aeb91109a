import json

import kaldi_native_fbank as knf
import numpy as np
import pytest
import regex
import torch
import torch.nn.functional as F
import transformers
from safetensors.torch import load_file, save_file
from sklearn.cluster import KMeans
from torch.nn.utils.rnn import pad_sequence

from helpers import noise, rows_of, tiny_encoder
from s2ut.audio import files as audio
from s2ut.audio.filterbank import log_mel
from s2ut.corpora.grammar import sentences
from s2ut.errors import UserError
from s2ut.inference.steps import load_recogniser
from s2ut.kernels import attention_by_head
from s2ut.pretrained.frontend import Frontend
from s2ut.pretrained.speech_encoders import describe_encoder, load_encoder
from s2ut.pretrained.synthesis import load_voice
from s2ut.scoring.metrics import score
from s2ut.units.extractor import UnitExtractor

WAV2VEC2, WHISPER = "facebook/wav2vec2-base-960h", "openai/whisper-tiny"


@pytest.mark.parametrize("family", ["hubert", "wavlm", "wav2vec2", "w2v-bert", "whisper"])
@torch.no_grad()
def test_no_encoder_sees_the_padding(family, tmp_path):
    name = str(tiny_encoder(family, tmp_path))
    spec = describe_encoder(name, 2, "setting")
    encoder, frontend = load_encoder(name, spec, "setting").eval(), Frontend(spec)
    clips = [torch.from_numpy(frontend(noise(seconds))) for seconds in (1.0, 0.37, 0.01)]
    lengths = torch.tensor([len(clip) for clip in clips])
    states, frames = encoder(pad_sequence(clips, batch_first=True, padding_value=3.0), lengths)
    assert 48 <= frames[0] <= 50
    for row, clip in enumerate(clips):
        [alone], _ = encoder(clip[None], lengths[row : row + 1])
        torch.testing.assert_close(states[row, : frames[row]], alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["hubert", "wav2vec2", "real"])
@torch.no_grad()
def test_unit_features_are_the_named_layer_of_the_whole_model(family, tmp_path, monkeypatch):
    monkeypatch.setenv("S2UT_FP32", "1")
    name = WAV2VEC2 if family == "real" else str(tiny_encoder(family, tmp_path))
    extractor, samples = UnitExtractor(name, 4), noise(1)
    whole = transformers.AutoModel.from_pretrained(name).eval()
    inputs = torch.from_numpy(extractor.frontend(samples)).T
    [wanted] = whole(inputs, output_hidden_states=True).hidden_states[4]
    np.testing.assert_allclose(extractor.features([samples])[0], wanted, atol=1e-3)


def test_at_the_default_precision_99_in_100_frames_get_the_unit_of_fp32(monkeypatch):
    voice = load_voice("piper:en_US-ljspeech-medium", "voice")
    clips = [voice.speak(english) for _, english in sentences(8)]
    usual = UnitExtractor(WAV2VEC2, 6).features(clips)
    monkeypatch.setenv("S2UT_FP32", "1")
    exact = UnitExtractor(WAV2VEC2, 6).features(clips)
    kmeans = KMeans(100, random_state=0).fit(np.concatenate(exact[:4]))
    ours, wanted = (kmeans.predict(np.concatenate(own[4:])) for own in (usual, exact))
    assert (ours == wanted).mean() >= 0.99


@pytest.mark.parametrize("seconds", [0.025, 3.1])
def test_filterbanks_are_kaldi_s(seconds):
    options, samples = knf.FbankOptions(), noise(seconds)
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(16000, (samples * 32768).tolist())
    wanted = [bank.get_frame(frame) for frame in range(bank.num_frames_ready)]
    np.testing.assert_allclose(log_mel(samples), wanted, atol=2e-3)


def test_a_long_recording_has_a_frame_every_20_ms(hubert):
    samples = noise(61)
    assert (
        len(UnitExtractor(str(hubert), 1).features([samples])[0]) == (len(samples) - 400) // 320 + 1
    )


def test_an_encoder_that_lacks_weights_or_layers_is_refused(tmp_path):
    folder = tiny_encoder("hubert", tmp_path)
    with pytest.raises(UserError, match="layers 1 to 6, so no layer 7"):
        UnitExtractor(str(folder), 7)
    weights = load_file(folder / "model.safetensors")
    kept = {name: tensor for name, tensor in weights.items() if ".layers.1." not in name}
    save_file(kept, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(UserError, match=r"units\.encoder asks for: it lacks 16 weights"):
        UnitExtractor(str(folder), 2)


@pytest.fixture(scope="module")
def whisper():
    return load_recogniser(WHISPER, "en")


def test_both_kinds_of_recogniser_hear_piper_and_nothing_in_silence(whisper):
    text = "The farmer is selling a green bicycle."
    speech = load_voice("piper:en_US-ljspeech-medium", "voice").speak(text)
    for recogniser in (whisper, load_recogniser(WAV2VEC2, "en")):
        heard, silence = recogniser.transcribe([speech, np.zeros(32000, np.float32)])
        assert score([heard], [text], "en")["wer"] < 15
        assert silence == ""


def test_whisper_hears_all_of_a_recording_longer_than_30_seconds(whisper, data):
    rows = [list(row.values()) for row in rows_of(data / "ljspeech_samples/transcripts.tsv")[:6]]
    speech = np.concatenate(
        [audio.read(data / f"ljspeech_samples/wavs/{id}.wav") for id, _ in rows]
    )
    assert len(speech) > 38 * audio.RATE
    assert score(whisper.transcribe([speech]), [" ".join(t for _, t in rows)], "en")["wer"] < 15


def test_whisper_is_held_to_the_language_s_script():
    speech = load_voice("espeak:hi", "voice").speak("लड़का बाज़ार में एक किताब ख़रीद रहा है")
    [heard] = load_recogniser(WHISPER, "hi").transcribe([speech])
    assert regex.search(r"\p{Devanagari}", heard)
    assert not regex.search(r"[\p{Latin}\p{Arabic}]", heard)


def test_mms_gets_both_the_adapter_and_the_vocabulary_of_the_language(tmp_path):
    specials = {"<pad>": 0, "<s>": 1, "</s>": 2, "<unk>": 3, "|": 4}
    letters = {"eng": {**specials, "a": 5}, "pan": {**specials, "ਕ": 5, "ਮ": 6}}
    (tmp_path / "vocab.json").write_text(json.dumps(letters))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"), target_lang="eng")
    extractor = transformers.Wav2Vec2FeatureExtractor()
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(tmp_path)
    config = transformers.Wav2Vec2Config(
        **{"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1, "vocab_size": 6},
        **{"conv_dim": [16] * 7, "do_stable_layer_norm": True, "adapter_attn_dim": 4},
    )
    model = transformers.Wav2Vec2ForCTC(config)
    model.save_pretrained(tmp_path)
    adapter = {name: weight.detach().clone() for name, weight in model._get_adapters().items()}
    adapter |= {"lm_head.weight": torch.zeros(7, 32), "lm_head.bias": torch.eye(7)[6]}
    save_file(adapter, tmp_path / "adapter.pan.safetensors")
    assert load_recogniser(str(tmp_path), "pa").transcribe([noise(1)]) == ["ਮ"]
    with pytest.raises(UserError, match=r"asr\.model"):
        load_recogniser(str(tmp_path), "hi")


def test_an_unknown_voice_is_named():
    with pytest.raises(UserError, match=r"espeak:xx-none, which corpus\.synthesise"):
        load_voice("espeak:xx-none", "corpus.synthesise")


def test_attention_by_head_is_pytorch_s():
    parts = torch.randn(3, 2, 4, 50, 16).bfloat16()
    wanted = F.scaled_dot_product_attention(*parts.float(), scale=0.2)
    with attention_by_head():
        found = F.scaled_dot_product_attention(*parts, scale=0.2)
    assert torch.allclose(found.float(), wanted, atol=0.02)
