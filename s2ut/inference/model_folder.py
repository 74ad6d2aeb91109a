"""The `model/` folder: all that translation needs, with no pickle and no absolute path.

model.json                  format version, kind, pairs, network, search settings, origins, digests
README.md                   the model's card
network.safetensors
source.spm, target.spm      vocabularies, for the sides that had text
<language>/codebook.safetensors, vocoder.json, vocoder.safetensors

A cascade's has no network. It names each direction's steps, and those that aren't on the hub lie in
folders inside it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from s2ut.errors import UserError
from s2ut.formats.files import file_digest, fingerprint, read_json
from s2ut.inference.config import SearchConfig
from s2ut.models.symbols import Target
from s2ut.pretrained.hub import download, is_hub_name
from s2ut.text.languages import Pair, parse_pair
from s2ut.units import codebook as codebooks

if TYPE_CHECKING:
    from s2ut.models.registry import Blueprint
    from s2ut.models.vocoder import Vocoder

FORMAT = 1
MANIFEST, NETWORK, CARD = "model.json", "network.safetensors", "README.md"
FIELDS = {"id", "kind", "pairs", "longest_seconds", "made_from", "digests"}
HUBERT = "unit-encoder"
"""The folder of a unit encoder that was pretrained on the corpus, or imported."""
STEPS = ("recogniser", "text_translator", "synthesiser")
VOCODER_SETTINGS, VOCODER = "vocoder.json", "vocoder.safetensors"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    from omegaconf.errors import OmegaConfBaseException

    try:
        yield
    except (LookupError, TypeError, ValueError, RuntimeError, OmegaConfBaseException) as error:
        reason = f"{type(error).__name__}: {error}".split("\n")[0]
        raise UserError(f"The model in {path} is damaged or incomplete ({reason})") from error


def load_vocoder(weights: Path, target: Target) -> "Vocoder":
    """Its settings lie beside its weights."""
    from s2ut.models.config import GeneratorConfig
    from s2ut.models.registry import from_fields
    from s2ut.models.vocoder import Vocoder
    from s2ut.models.weights import load_weights, without_initialising

    with _reading(weights.parent):
        settings = read_json(weights.with_name(VOCODER_SETTINGS))
        config = from_fields(GeneratorConfig, settings["generator"])
        with without_initialising():
            vocoder = Vocoder(config, target.clusters, len(settings["voices"]))
    load_weights(vocoder, weights, [target.codebook])
    return vocoder


@dataclass(frozen=True)
class ModelFolder:
    """Opening one reads only its JSON. Torch is imported when weights are asked for."""

    path: Path
    manifest: dict[str, Any]

    @staticmethod
    def lies_at(path: Path) -> bool:
        return any((folder / MANIFEST).is_file() for folder in (path, path / "model"))

    @classmethod
    def open(cls, path: Path, setting: str = "") -> Self:
        """`path`: a model folder, the run that holds one, or a name on the hub."""
        name = f"{setting}={path}" if setting else str(path)
        if is_hub_name(path):
            path = download(path.as_posix(), MANIFEST, name)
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
            if missing := FIELDS - set(manifest):
                raise KeyError(min(missing))
            if not (manifest["pairs"] and manifest["longest_seconds"] >= 0):
                raise ValueError("its pairs or longest_seconds make no sense")
            if fingerprint(manifest.get("network")) != manifest["digests"]["network"]:
                raise ValueError(f"the network's settings in {MANIFEST} have changed")
        return cls(folder, manifest)

    def verify(self, *patterns: str) -> None:
        """Refuse files that are not those the model was made with. A weight can't tell."""
        for name, digest in self.manifest["digests"].items():
            path = self.path / name
            if any(fnmatch(name, pattern) for pattern in patterns) and not (
                path.is_file() and file_digest(path) == digest
            ):
                raise UserError(f"{path} is missing or damaged: it isn't the file of {MANIFEST}")

    @property
    def kind(self) -> str:
        """`direct`, `cascade`, one of `STEPS`, `language_model`, or `vocoder`."""
        return self.manifest["kind"]

    @property
    def pairs(self) -> list[Pair]:
        """For a model of one language's text or speech, that language twice."""
        with _reading(self.path):
            return list(map(parse_pair, self.manifest["pairs"]))

    @property
    def languages(self) -> list[str]:
        """Those that it writes or speaks."""
        return sorted({pair.target for pair in self.pairs})

    @property
    def reads_normalised(self) -> bool:
        with _reading(self.path):
            return "source" in self.manifest["normalised"]

    def search(self) -> SearchConfig:
        with _reading(self.path):
            search = SearchConfig(**self.manifest["search"])
            if (
                search.beam < 1
                or min(search.max_len_a, search.max_len_b, search.length_penalty) < 0
            ):
                raise ValueError("a setting of its search is too small")
            return search

    def _holder(self, kind: str) -> "ModelFolder | None":
        if self.kind == kind:
            return self
        return ModelFolder.open(self.path / kind) if self.lies_at(self.path / kind) else None

    def part(self, kind: str, setting: str = "") -> "ModelFolder":
        """This model if it is of that kind, or else the one of that kind inside it."""
        if found := self._holder(kind):
            return found
        name = f"{setting}={self.path}" if setting else self.path
        own, wanted = (
            k.replace("_", " ").replace("direct", "direct translator") for k in (self.kind, kind)
        )
        raise UserError(f"{name} is a {own}, and holds no {wanted}")

    def steps(self, pair: Pair) -> dict[str, str]:
        """A cascade's models for one direction, by names that `inference.steps` loads."""
        with _reading(self.path):
            names = self.manifest["steps"][str(pair)]
            return {
                step: names[step].replace("./", f"{self.path.absolute()}/", 1) for step in STEPS
            }

    def speaking(self) -> "ModelFolder | None":
        """The model here that has codebooks and vocoders, if any has."""
        return self._holder("direct") or self._holder("synthesiser") or self._holder("vocoder")

    def voices(self, language: str) -> list[str]:
        """The speakers that its vocoder knows, if it knows several."""
        if self.speaking() is None:
            return []
        with _reading(self.path):
            return list(read_json(self.voice(language) / VOCODER_SETTINGS)["voices"])

    def voice(self, language: str) -> Path:
        """The folder of one target language's codebook and vocoder."""
        if language not in self.languages:
            raise UserError(f"{self.path} speaks {', '.join(self.languages)}, not {language}")
        return (self.speaking() or self.part("synthesiser")).path / language

    def codebook(self, language: str) -> codebooks.Codebook:
        path = self.voice(language) / codebooks.FILE
        codebook = codebooks.Codebook.load(path)
        with _reading(self.path):
            targets = (self.speaking() or self).manifest["network"]["targets"]
            wanted = {target["language"]: target["codebook"] for target in targets}[language]
        if codebook.fingerprint != wanted:
            raise UserError(
                f"{path} is the codebook {codebook.fingerprint}, "
                f"but the translator was trained on {wanted}"
            )
        return codebook

    def vocoder(self, language: str) -> "Vocoder":
        codebook = self.codebook(language)
        target = Target(language, codebook.fingerprint, len(codebook))
        vocoder = load_vocoder(self.voice(language) / VOCODER, target)
        (self.speaking() or self).verify(f"{language}/*")
        return vocoder

    def blueprint(self) -> "Blueprint":
        from s2ut.models.registry import Blueprint

        with _reading(self.path):
            return Blueprint.from_json(self.manifest["network"])

    def network(self) -> Any:
        """Of the class that `models.registry` has for its kind."""
        from s2ut.models.weights import load_weights, without_initialising

        blueprint = self.blueprint()
        self.verify("*.spm")
        with _reading(self.path), without_initialising():
            network = blueprint.build(self.path)
        load_weights(network, self.path / NETWORK, blueprint.codebooks())
        self.verify(NETWORK)
        return network
