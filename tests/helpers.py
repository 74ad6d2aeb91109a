import csv
import subprocess
import sys

import numpy as np
import torch
import transformers

from s2ut.formats.tables import write_table
from s2ut.models.config import EncoderConfig, S2UTConfig, StackConfig, TwoPassConfig
from s2ut.models.registry import NETWORKS
from s2ut.models.symbols import Symbols, Target
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import run
from s2ut.text.vocabulary import Vocabulary

TINY = [
    "recipe=quick",
    "units.layer=2",
    "units.clusters=12",
    "model.encoder.layers=2",
    "model.decoder.layers=1",
    "train.max_updates=4",
    "train.validate_every=2",
    "train.max_tokens=1000",
    "train.log_every=1",
    "vocoder.max_updates=2",
    "vocoder.batch_size=4",
    "vocoder.generator.channels=32",
    "hubert.max_updates=2",
    "hubert.batch_size=4",
    "translate.beam=2",
    "translate.max_len_a=0",
    "translate.max_len_b=12",
    "until=train",
]
TEXTS = {
    "source": ["लड़का एक किताब लाता है", "रानी कुर्सी बेच रही थी", "किसान"],
    "target": ["the boy brings a book", "the queen was selling a chair", "farmer"],
}


def tiny_words(corpus, encoder, out, *words):
    pair = [] if any(word.startswith("pair") for word in words) else ["pair=hi-en"]
    units = [f"units.encoder={encoder}"] if encoder else []
    return [*pair, f"corpus.root={corpus}", *units, f"out={out}", *TINY, *words]


def run_tiny(corpus, encoder, out, *words):
    return run(load_settings(tiny_words(corpus, encoder, out, *words)))


def command(*words, **options):
    """`s2ut ...`, as a shell would run it."""
    words = [sys.executable, "-m", "s2ut", *map(str, words)]
    return subprocess.run(words, capture_output=True, text=True, **options)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def copy_corpus(corpus, folder, change=lambda split, index, row: row):
    """The same recordings under new tables, with each row passed through `change`."""
    folder.mkdir(parents=True)
    for split in ("train", "dev", "test"):
        rows = rows_of(corpus / f"{split}.tsv")
        for row in rows:
            row.update({side: str(corpus / row[side]) for side in ("src_audio", "tgt_audio")})
        rows = [change(split, index, row) for index, row in enumerate(rows)]
        write_table(folder / f"{split}.tsv", list(rows[0]), [list(r.values()) for r in rows])
    return folder


def done_work(out):
    """When each finished piece of work under `out` was marked as whole."""
    return {p.parent.relative_to(out): p.stat().st_mtime_ns for p in out.rglob("done.json")}


def noise(seconds, seed=0):
    return np.random.default_rng(seed).uniform(-0.5, 0.5, int(seconds * 16000)).astype(np.float32)


def tiny_encoder(family, folder):
    """A real hub class with small random weights, saved as a user's folder would be."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
    waveform = {**sizes, "num_hidden_layers": 6, "conv_dim": [16] * 7}
    stable = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
    whisper = {"d_model": 32, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config, extractor = {
        "hubert": (transformers.HubertConfig(**waveform), None),
        "wavlm": (transformers.WavLMConfig(**waveform), None),
        "wav2vec2": (transformers.Wav2Vec2Config(**waveform, **stable), "Wav2Vec2"),
        "w2v-bert": (transformers.Wav2Vec2BertConfig(**sizes, num_hidden_layers=3), "SeamlessM4T"),
        "whisper": (transformers.WhisperConfig(**whisper, encoder_layers=3), "Whisper"),
    }[family]
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    if extractor:
        getattr(transformers, f"{extractor}FeatureExtractor")().save_pretrained(folder)
    return folder


def tiny_network(kind, languages=("en",), texts=TEXTS, **changes):
    small = {"width": 32, "ffn": 48, "heads": 2}
    shared = {"decoder": StackConfig(2, **small), "subsampler_channels": 32}
    if kind == "s2ut":
        parts = {"encoder": EncoderConfig(3, **small), "letter_decoder": StackConfig(1, **small)}
        config = S2UTConfig(**shared, **parts, **changes)
    else:
        names = ("encoder", "letter_encoder", "unit_decoder")
        parts = {name: EncoderConfig(2, **small, conv_kernel=5) for name in names}
        parts["encoder"].layers = 3  # one below each CTC, and one above both
        config = TwoPassConfig(subsampler="planar", **shared, **parts, **changes)
    sizes = config.vocabulary_sizes()
    vocabularies = {side: Vocabulary.learn(texts[side], sizes[side]) for side in texts}
    targets = [Target(language, f"codebook-{language}", 20) for language in languages]
    return NETWORKS[kind](config, Symbols(targets, vocabularies)).eval()
