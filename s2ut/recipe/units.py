"""Which encoder and codebook give a target language its units."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from s2ut.errors import UserError
from s2ut.inference.model_folder import HUBERT, ModelFolder
from s2ut.pretrained.hub import identity, public_name
from s2ut.recipe.config import OWN, Settings
from s2ut.recipe.hubert import middle_layer
from s2ut.units.codebook import Codebook

LAYER = 6


@dataclass(frozen=True)
class UnitSource:
    encoder: str
    """A hub name, a folder, or `OWN` while it is still to be pretrained."""
    layer: int
    codebook: Codebook | None
    """If `units.codebook` or `vocoder.model` gives one."""


def _from_centroids(path: Path, encoder: str, layer: int) -> Codebook:
    try:
        centroids = np.load(path, allow_pickle=False).astype(np.float32, order="C")
        if centroids.ndim != 2:
            raise ValueError(f"its shape is {centroids.shape}")
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"units.codebook={path} is not a matrix of centroids: {error}") from error
    return Codebook(centroids, public_name(encoder), identity(encoder), layer)


def unit_source(settings: Settings, language: str) -> UnitSource:
    encoder, given, nearby = settings.unit_encoder(language), [], []
    layer = settings.units.layer or (middle_layer(settings.hubert) if encoder == OWN else LAYER)
    for setting, name in (
        ("vocoder.model", settings.vocoder.model),
        ("units.codebook", settings.units.codebook),
    ):
        if not name:
            continue
        if name.endswith(".npy") and setting == "units.codebook":
            given.append(_from_centroids(Path(name), encoder, layer))
        elif Path(name).is_file() and setting == "units.codebook":
            given.append(Codebook.load(Path(name)))
        else:
            model = ModelFolder.open(Path(name), setting)
            given.append(model.codebook(language))
            nearby.append(str(model.voice(language).parent / HUBERT))
    if not given:
        return UnitSource(encoder, layer, None)
    codebook = given[0]
    if codebook.fingerprint != given[-1].fingerprint:
        raise UserError(
            f"vocoder.model={settings.vocoder.model} was trained on the codebook "
            f"{codebook.fingerprint}, but units.codebook is {given[-1].fingerprint}. Give one."
        )
    # A codebook means nothing with another encoder's features, so it brings its own.
    for name in (codebook.encoder, *nearby, encoder):
        if identity(name) == codebook.identity:
            return UnitSource(name, codebook.layer, codebook)
    raise UserError(
        f"The given codebook was made with an encoder in a folder named {codebook.encoder}. "
        "Set units.encoder to that folder."
    )
