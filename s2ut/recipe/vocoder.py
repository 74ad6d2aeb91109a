"""The vocoder stage: one for each target language, trained here or taken from another run."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from s2ut.audio import files as audio
from s2ut.audio.pauses import at_least, is_silent
from s2ut.corpora.readers import read_speech
from s2ut.corpora.rows import Clip
from s2ut.errors import UserError
from s2ut.formats.arrays import fill_store
from s2ut.formats.files import copy_file, file_digest, fingerprint, write_json
from s2ut.inference.model_folder import VOCODER, VOCODER_SETTINGS, ModelFolder
from s2ut.recipe.config import Settings
from s2ut.recipe.prepare import checked, distinct, read_clips
from s2ut.recipe.units import Units
from s2ut.recipe.workspace import WEIGHTS, Workspace
from s2ut.training.examples import VocoderData
from s2ut.units.runs import HOP

Clips = dict[str, dict[str, Clip]]
"""By split, then by digest."""

PEAK = 0.95


def separate_corpus(workspace: Workspace, settings: Settings, language: str) -> Clips | None:
    """The recordings of `vocoder.corpus`, if it is set."""
    if not settings.vocoder.corpus:
        return None
    root = Path(settings.vocoder.corpus).absolute()
    if len(settings.languages()) > 1:
        root /= language
    if not root.is_dir():
        raise UserError(f"The folder {root} doesn't exist (vocoder.corpus)")
    problems: list[str] = []
    rows = read_speech(root, language, problems)
    if not rows and not problems:
        raise UserError(f"vocoder.corpus: {root} has no recordings, or its train.tsv no tgt_audio")
    corpus = checked(workspace, f"{language} vocoder corpus", {"train": rows}, problems)
    clips = list(distinct(u.target for u in corpus["train"]).values())
    held = min(len(clips) // 20, 50)
    return {"train": distinct(clips[held:]), "dev": distinct(clips[:held])}


def _levelled(samples: audio.Samples) -> np.ndarray:
    """16-bit samples at one peak level: units don't say how loud a recording was."""
    gain = 0.0 if is_silent(samples) else PEAK * 32767 / np.abs(samples).max()
    return (at_least(samples, HOP) * gain).round().astype(np.int16)


def _waves(workspace: Workspace, title: str, clips: dict[str, Clip]) -> Path:
    def make(folder: Path) -> None:
        fill_store(folder, list(clips), lambda d: map(_levelled, read_clips(clips, d)), "audio")

    return workspace.stage("vocoder", title, list(clips), make)


def _borrow(workspace: Workspace, name: str, language: str) -> Path:
    source = ModelFolder.open(Path(name), "vocoder.model").voice(language)

    def make(folder: Path) -> None:
        copy_file(source / VOCODER, folder / WEIGHTS)
        copy_file(source / VOCODER_SETTINGS, folder / VOCODER_SETTINGS)

    title = f"the {language} vocoder of another run"
    return workspace.stage("vocoder", title, file_digest(source / VOCODER), make)


def vocoder_stage(
    workspace: Workspace, settings: Settings, units: Units, clips: Clips, stores: dict[str, Path]
) -> Path:
    """The folder with the vocoder's weights and settings. `stores`: the clips' units, by split."""
    config, language, codebook = settings.vocoder, units.language, units.codebook
    if config.model:
        return _borrow(workspace, config.model, language)
    waves = {
        split: _waves(workspace, f"{language} audio of {split}", clips[split])
        for split in ("train", "dev")
        if clips[split]
    }

    def train(folder: Path) -> None:
        from s2ut.training.vocoder import train_vocoder

        for name in ("train", "dev"):
            split = name if name in waves else "train"  # a tiny corpus can't spare a dev set
            write_json(folder / f"{name}.json", VocoderData(str(waves[split]), str(stores[split])))
        train_vocoder(folder, config, settings.seed, len(codebook))

    data = {split: [folder.name, stores[split].name] for split, folder in waves.items()}
    inputs = {"data": data, "seed": settings.seed}
    title, placeless = f"the {language} vocoder", replace(config, corpus=None)
    result = workspace.training("vocoder", title, inputs, placeless, train, [codebook.fingerprint])
    speech = {
        "recordings": len(clips["train"]),
        "hours": round(sum(clip.seconds for clip in clips["train"].values()) / 3600, 3),
        "fingerprint": fingerprint(list(clips["train"])),
    }
    write_json(result / VOCODER_SETTINGS, {"generator": asdict(config.generator), "data": speech})
    return result
