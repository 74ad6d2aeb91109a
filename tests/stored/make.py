"""Makes the tiny models of a new format version. Those of earlier versions must never change.

S2UT_FP32=1 PYTHONPATH=tests python tests/stored/make.py
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import s2ut
from helpers import run_tiny
from s2ut.corpora.demo import DemoConfig, build_demo
from s2ut.formats.files import write_json
from s2ut.inference.model_folder import FORMAT


def stacks(*names):
    sizes = {"layers": 1, "width": 8, "ffn": 8, "heads": 2}
    return [f"model.{name}.{key}={size}" for name in names for key, size in sizes.items()]


SHARED = """condition=constrained model.subsampler_channels=4 train.max_updates=40
    train.validate_every=40 train.warmup_updates=1 train.lr=2e-2 translate.max_len_b=24
    vocoder.generator.embedding=4 vocoder.generator.duration_channels=4
    hubert.layers=2 hubert.width=16 hubert.ffn=8 hubert.conv_channels=4 hubert.clusters=[8]"""
TWO_PASS = [
    *stacks("encoder", "decoder", "letter_encoder", "unit_decoder"),
    *("model.source_subwords=20", "model.target_subwords=20", "vocoder.generator.channels=4"),
    "vocoder.generator.light_layers=1",
]
KINDS = {
    "s2ut": [
        *("model=s2ut_small", *stacks("encoder", "decoder", "letter_decoder")),
        *("vocoder.generator.kind=hifigan", "vocoder.generator.resblock_kernels=[3]"),
        *("vocoder.generator.resblock_dilations=[1]", "vocoder.muon=0"),
    ],
    "two_pass": TWO_PASS,
    "cascade": [*TWO_PASS, "system=cascade"],
}

if __name__ == "__main__":
    here, said = Path(__file__).parent, {}
    (folder := here / f"format-{FORMAT}").mkdir()
    with TemporaryDirectory() as work:
        build_demo(Path(work), DemoConfig(12, 3, 3, 1, "espeak:en"))
        for kind, words in KINDS.items():
            run_tiny(work, None, Path(work, "run"), *SHARED.split(), *words)
            model = shutil.copytree(Path(work, "run/model"), folder / kind)
            result = s2ut.Translator.load(model).translate(here / "clip.flac")
            samples = [round(float(sample), 5) for sample in result.audio[::97]]
            said[kind] = {"units": result.units, "text": result.text, "samples": samples}
    write_json(folder / "said.json", said)
