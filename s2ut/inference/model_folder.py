"""The `model/` folder: all that translation needs, with no pickle and no absolute path.

model.json                  format version, pairs, network, search settings, origins
translator.safetensors
source.spm, target.spm      vocabularies, for the sides that had text
<language>/codebook.safetensors, vocoder.json, vocoder.safetensors
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from s2ut.errors import UserError
from s2ut.formats.files import read_json, write_json
from s2ut.units import codebook as codebooks

if TYPE_CHECKING:
    from s2ut.models.network import Network
    from s2ut.models.registry import Blueprint
    from s2ut.models.vocoder import Vocoder

FORMAT = 1
MANIFEST, TRANSLATOR = "model.json", "translator.safetensors"
VOCODER_SETTINGS, VOCODER = "vocoder.json", "vocoder.safetensors"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    from omegaconf.errors import OmegaConfBaseException

    try:
        yield
    except (KeyError, TypeError, ValueError, RuntimeError, OmegaConfBaseException) as error:
        reason = f"{type(error).__name__}: {error}".split("\n")[0]
        raise UserError(f"The model in {path} is damaged or incomplete ({reason})") from error


def load_vocoder(folder: Path, codebook: codebooks.Codebook) -> "Vocoder":
    from s2ut.models.config import GeneratorConfig
    from s2ut.models.registry import from_fields
    from s2ut.models.vocoder import Vocoder
    from s2ut.models.weights import load_weights

    with _reading(folder):
        config = from_fields(GeneratorConfig, read_json(folder / VOCODER_SETTINGS)["generator"])
        vocoder = Vocoder(config, len(codebook))
    load_weights(vocoder, folder / VOCODER, [codebook.fingerprint])
    return vocoder


@dataclass(frozen=True)
class ModelFolder:
    """Opening one reads only its JSON. Torch is imported when weights are asked for."""

    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: Path, setting: str = "") -> Self:
        """`path`: a model folder, or the run that holds one."""
        name = f"{setting}={path}" if setting else str(path)
        folder = path if (path / MANIFEST).is_file() else path / "model"
        if not (folder / MANIFEST).is_file():
            reason = f"it has no {MANIFEST}" if path.exists() else "there is no such folder"
            raise UserError(f"{name} is not a model or a trained run: {reason}")
        manifest = read_json(folder / MANIFEST)
        with _reading(folder):
            if manifest["format"] > FORMAT:
                raise UserError(
                    f"{name} has format version {manifest['format']}, and this s2ut reads up to "
                    f"{FORMAT}. Upgrade s2ut."
                )
            if missing := {"id", "network", "search", "longest_seconds"} - set(manifest):
                raise KeyError(min(missing))
        return cls(folder, manifest)

    @property
    def languages(self) -> list[str]:
        with _reading(self.path):
            return [target["language"] for target in self.manifest["network"]["targets"]]

    def voice(self, language: str) -> Path:
        """The folder of one target language's codebook and vocoder."""
        if language not in self.languages:
            raise UserError(f"{self.path} speaks {', '.join(self.languages)}, not {language}")
        return self.path / language

    def codebook(self, language: str) -> codebooks.Codebook:
        path = self.voice(language) / codebooks.FILE
        codebook = codebooks.Codebook.load(path)
        wanted = self.manifest["network"]["targets"][self.languages.index(language)]["codebook"]
        if codebook.fingerprint != wanted:
            raise UserError(
                f"{path} is the codebook {codebook.fingerprint}, "
                f"but the translator was trained on {wanted}"
            )
        return codebook

    def vocoder(self, language: str) -> "Vocoder":
        return load_vocoder(self.voice(language), self.codebook(language))

    def blueprint(self) -> "Blueprint":
        from s2ut.models.registry import Blueprint

        with _reading(self.path):
            return Blueprint.from_json(self.manifest["network"])

    def network(self) -> "Network":
        from s2ut.models.weights import load_weights

        blueprint = self.blueprint()
        with _reading(self.path):
            network = blueprint.build(self.path)
        load_weights(network, self.path / TRANSLATOR, [t.codebook for t in blueprint.targets])
        return network


def publish(path: Path, manifest: dict[str, Any], files: Mapping[str, Path]) -> bool:
    """Make `path` the model of this manifest and these files. Returns whether it had to change.

    The new folder is built whole beside the old one, and then takes its name.
    """
    manifest = {"format": FORMAT, **manifest}
    whole = all((path / name).is_file() for name in [MANIFEST, *files])
    if whole and read_json(path / MANIFEST) == manifest:
        return False
    new, old = (path.with_name(f".{path.name}.{age}") for age in ("new", "old"))
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    for name, source in files.items():
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, new / name)
    write_json(new / MANIFEST, manifest)
    if path.exists():
        path.rename(old)
    new.rename(path)
    shutil.rmtree(old, ignore_errors=True)
    return True
