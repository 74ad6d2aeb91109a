"""Which encoder and codebook give a target language its units."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from s2ut.errors import UserError
from s2ut.formats.arrays import read_matrix
from s2ut.inference.model_folder import HUBERT, ModelFolder
from s2ut.pretrained.hub import identity, public_name
from s2ut.recipe.config import OWN, Settings
from s2ut.recipe.hubert import middle_layer
from s2ut.units.codebook import Codebook
from s2ut.units.extractor import UnitExtractor

LAYER = 6


@dataclass(frozen=True)
class UnitSource:
    encoder: str
    """A hub name, a folder, or `OWN` while it is still to be pretrained."""
    layer: int
    codebook: Codebook | None
    """If `units.codebook` or `vocoder.model` gives one."""

    @property
    def can_hear(self) -> bool:
        """Whether it can turn recordings into units."""
        return self.codebook is None or bool(self.codebook.centroids.size)


@lru_cache(maxsize=1)
def load_extractor(name: str, _identity: str, layer: int) -> UnitExtractor:
    """Kept from the check at a run's start until the units are made."""
    return UnitExtractor(name, layer)


def _from_centroids(path: Path, encoder: str, layer: int) -> Codebook:
    return Codebook(read_matrix(path), public_name(encoder), identity(encoder), layer)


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
            (model.speaking() or model).verify(f"{HUBERT}/*")
            nearby.append(str(model.voice(language).parent / HUBERT))
    if not given:
        return UnitSource(encoder, layer, None)
    codebook = given[0]
    if codebook.fingerprint != given[-1].fingerprint:
        raise UserError(
            f"vocoder.model={settings.vocoder.model} was trained on the codebook "
            f"{codebook.fingerprint}, but units.codebook is {given[-1].fingerprint}. Give one."
        )
    if not codebook.centroids.size:
        return UnitSource(codebook.identity, codebook.layer, codebook)
    # A codebook means nothing with another encoder's features, so it brings its own.
    for name in (codebook.encoder, *nearby, encoder):
        if identity(name) == codebook.identity:
            return UnitSource(name, codebook.layer, codebook)
    raise UserError(
        f"The given codebook was made with an encoder in a folder named {codebook.encoder}. "
        "Set units.encoder to that folder."
    )
