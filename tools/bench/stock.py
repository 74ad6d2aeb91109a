"""Stock fairseq's S2UT recipe on a run's own features, units and letters."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from omegaconf import OmegaConf

from s2ut.formats.arrays import ArrayStore
from s2ut.formats.tables import write_table
from s2ut.models.config import EncoderConfig, S2UTConfig, StackConfig
from s2ut.models.fairseq_weights import translator_weights
from s2ut.models.symbols import Symbols
from s2ut.recipe.run import Run
from s2ut.stock.exporting import write_manifest
from s2ut.stock.settings import stack_options, translator_options
from s2ut.text.vocabulary import SPECIALS, Vocabulary

TASKS = {"source_letter": "source", "target_letter": "target", "decoder_target_ctc": "target"}
SAVE_EVERY, AVERAGED = 50, 5


@dataclass(frozen=True)
class Candidate:
    """One point in the search over stock's settings."""

    width: int = 128
    encoder_layers: int = 4
    decoder_layers: int = 3
    lr: float = 2e-3
    warmup: int = 400
    max_tokens: int = 4000
    dropout: float = 0.0

    def config(self) -> S2UTConfig:
        sizes = {"width": self.width, "ffn": 4 * self.width, "dropout": self.dropout}
        return S2UTConfig(
            encoder=EncoderConfig(self.encoder_layers, **sizes, inner_dropout=0.0),
            decoder=StackConfig(self.decoder_layers, **sizes, inner_dropout=0.0),
            letter_decoder=StackConfig(1, **sizes, inner_dropout=0.0),
            subsampler_channels=2 * self.width,
        )


def write_config(data: Path, **settings: Any) -> None:
    fields = {"input_feat_per_channel": 80, "audio_root": str(data), **settings}
    OmegaConf.save(fields, data / "config.yaml")


def write_tasks(data: Path, config: S2UTConfig, texts: dict[str, Vocabulary]) -> None:
    """The three auxiliary tasks, at the depths that our model uses by default."""
    depth = config.encoder.layers
    decoder = {"decoder_args": stack_options(config.letter_decoder, "decoder"), "loss_weight": 8.0}
    tasks = {
        "source_letter": {"encoder_layer": round(depth / 2), **decoder},
        "target_letter": {"encoder_layer": round(depth * 2 / 3), **decoder},
        "decoder_target_ctc": {
            "decoder_type": "ctc",
            "decoder_layer": round(config.decoder.layers / 3) + 1,  # it reads the layer below
            "loss_weight": 1.6,
        },
    }
    for name, side in TASKS.items():
        (data / name).mkdir(parents=True, exist_ok=True)
        letters = texts[side].symbols[len(SPECIALS) :]
        (data / name / "dict.txt").write_text("".join(f"{s} 1\n" for s in letters), "utf-8")
        tasks[name] |= {"dict": str(data / name / "dict.txt"), "data": str(data / name)}
    OmegaConf.save(tasks, data / "multitask.yaml")


def write_split(
    data: Path,
    split: str,
    rows: Sequence[tuple[np.ndarray, Sequence[int], dict[str, str]]],
    texts: dict[str, Vocabulary],
) -> None:
    """`rows`: each one's filterbanks, its units, and its text by side."""
    numbered = ((str(n), frames, units, "", "") for n, (frames, units, _) in enumerate(rows))
    write_manifest(data / f"{split}.tsv", numbered)
    for name, side in TASKS.items():
        letters = texts[side]
        spelt = (" ".join(letters.symbols[i] for i in letters.encode(t[side])) for *_, t in rows)
        table = [(str(index), text) for index, text in enumerate(spelt)]
        write_table(data / name / f"{split}.tsv", ("id", "tgt_text"), table)


def model_arguments(data: Path, config: S2UTConfig, clusters: int) -> list[str]:
    options = translator_options(config)
    return [
        str(data),
        *("--config-yaml=config.yaml", "--multitask-config-yaml=multitask.yaml"),
        *("--task=speech_to_speech", "--target-is-code", f"--target-code-size={clusters}"),
        *("--vocoder=code_hifigan", "--criterion=speech_to_unit"),
        "--share-decoder-input-output-embed",
        f"--label-smoothing={config.label_smoothing}",
        "--required-batch-size-multiple=1",
        *(f"--{name.replace('_', '-')}={value}" for name, value in options.items()),
    ]


def export(run: Run, data: Path) -> None:
    """Write stock's data folder from a run whose model is an S2UT, after its units stage."""
    plan, [side] = run.plans["direct"], run.sides.values()
    assert isinstance(plan.config, S2UTConfig)
    texts = Symbols.load([], plan.vocabularies).texts
    write_tasks(data, plan.config, texts)
    features, units = ArrayStore(plan.features["train"][0]), ArrayStore(side.stores["train"])
    rows = [
        (features[e.speech], units[e.units][:, 0], {"source": e.source, "target": e.target})
        for e in plan.examples["train"]
    ]
    write_split(data, "train", rows, texts)
    masks = run.settings.train.specaugment
    specaugment = {
        "freq_mask_N": masks.frequency_masks,
        "freq_mask_F": masks.frequency_width,
        "time_mask_N": masks.time_masks,
        "time_mask_T": masks.time_width,
        "time_mask_p": masks.time_share,
    }
    # The features are already normalised.
    settings = {"specaugment": specaugment, "transforms": {"_train": ["specaugment"]}}
    write_config(data, **settings)


def train(run: Run, folder: Path, candidate: Candidate, seed: int, seconds: float) -> None:
    """Run `fairseq-train` for this long. It spends none of that time on validation."""
    if (folder / "done").exists():
        return
    export(run, folder / "data")
    for old in folder.glob("*.pt"):
        old.unlink()
    command = [
        *(sys.executable, "-m", "fairseq_cli.train"),
        *model_arguments(folder / "data", candidate.config(), run.settings.units.clusters),
        *("--optimizer=adam", "--adam-betas=(0.9,0.98)", "--clip-norm=10"),
        *("--lr-scheduler=inverse_sqrt", "--warmup-init-lr=1e-7", f"--lr={candidate.lr}"),
        *(f"--warmup-updates={candidate.warmup}", f"--max-tokens={candidate.max_tokens}"),
        *(f"--stop-time-hours={seconds / 3600}", "--max-update=1000000", f"--seed={seed}"),
        *(f"--save-dir={folder}", f"--save-interval-updates={SAVE_EVERY}"),
        *("--no-epoch-checkpoints", "--save-interval=1000000", "--no-save-optimizer-state"),
        *("--disable-validation", "--num-workers=0", "--log-format=simple"),
    ]
    with (folder / "train.log").open("w") as log:
        subprocess.run(command, stdout=log, stderr=log, check=True)
    (folder / "done").touch()


def weights_at(folder: Path, seconds: float) -> tuple[dict[str, torch.Tensor], int]:
    """The mean of the last checkpoints up to the first one past `seconds`, and its updates."""
    # These are files that `train` has just written, so their pickles are trusted.
    states = {
        state["optimizer_history"][-1]["num_updates"]: state
        for state in (torch.load(p, weights_only=False, mmap=True) for p in folder.glob("*.pt"))
    }
    late = [n for n, s in states.items() if s["extra_state"]["previous_training_time"] >= seconds]
    last = min(late, default=max(states))
    chosen = sorted(n for n in states if 2 * last <= 3 * n <= 3 * last)[-AVERAGED:]
    models = [translator_weights(states[n]["model"]) for n in chosen]
    return {k: torch.stack([m[k].float() for m in models]).mean(dim=0) for k in models[0]}, last
