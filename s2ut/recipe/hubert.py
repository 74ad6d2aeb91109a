"""Pretraining a HuBERT on the corpus's own recordings, of both sides."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from safetensors.torch import load_file

from s2ut import team
from s2ut.corpora.rows import Corpus
from s2ut.formats.files import file_digest
from s2ut.inference.model_folder import HUBERT
from s2ut.models.hubert import hubert_model
from s2ut.pretrained.hub import identity
from s2ut.recipe.clustering import Clustering
from s2ut.recipe.config import Settings
from s2ut.recipe.prepare import distinct, waves
from s2ut.recipe.workspace import WEIGHTS, Workspace
from s2ut.training.config import HubertConfig
from s2ut.training.examples import SpeechData, write_splits
from s2ut.units.extractor import Mfcc, UnitExtractor


def middle_layer(config: HubertConfig) -> int:
    return max(config.layers // 2, 1)


def _train(
    config: HubertConfig, seed: int, labels: int, data: dict[str, SpeechData], folder: Path
) -> None:
    from s2ut.training.hubert import train_hubert

    team.alone(lambda: write_splits(folder, data))
    train_hubert(folder, config, seed, labels)


def _export(config: HubertConfig, weights: Path, folder: Path) -> None:
    model = hubert_model(config.as_hub_config())
    model.load_state_dict(load_file(weights))
    model.save_pretrained(folder / HUBERT)


def pretrain(workspace: Workspace, settings: Settings, corpora: Iterable[Corpus]) -> str:
    """The folder of the last round's encoder, in the hub's format."""
    config, seed, corpora = settings.hubert, settings.units.seed, list(corpora)
    clips = {
        split: distinct(clip for c in corpora for u in c[split] for clip in (u.source, u.target))
        for split in ("train", "dev")
    }
    sound = {s: waves(workspace, "units", f"audio of {s}, for HuBERT", c) for s, c in clips.items()}
    teacher = Clustering(workspace, "MFCC", Mfcc)
    for number, count in enumerate(config.clusters, 1):
        title = f"HuBERT's round {number}"
        centroids = teacher.learn(f"the speech, for {title}", clips["train"], count, settings.units)
        labels = {
            s: teacher.runs(f"labels of {s}, for {title}", clips[s], centroids) for s in clips
        }
        data = {split: SpeechData(str(sound[split]), str(labels[split])) for split in clips}
        inputs = {"data": [[sound[s].name, labels[s].name] for s in clips], "seed": seed}
        own = replace(config, clusters=[count])  # so that adding a round keeps those before it
        train = partial(_train, own, seed, count, data)
        weights = workspace.training("units", title, inputs, own, train, []) / WEIGHTS
        export = partial(_export, config, weights)
        name = str(
            workspace.stage("units", f"the encoder of {title}", file_digest(weights), export)
            / HUBERT
        )
        layer = middle_layer(config)
        teacher = Clustering(
            workspace, [identity(name), layer], partial(UnitExtractor, name, layer)
        )
    return name
