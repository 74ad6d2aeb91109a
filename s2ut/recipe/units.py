"""The units stage: a codebook for each target language, and units for its recordings."""

import random
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from s2ut.corpora.rows import Clip
from s2ut.errors import UserError
from s2ut.formats.arrays import fill_store
from s2ut.inference.model_folder import ModelFolder
from s2ut.pretrained.hub import identity, public_name
from s2ut.progress import Progress
from s2ut.recipe.config import Settings
from s2ut.recipe.prepare import read_clips
from s2ut.recipe.workspace import Workspace
from s2ut.units.codebook import FILE, Codebook, cluster
from s2ut.units.extractor import UnitExtractor, quantise


def _from_centroids(path: Path, settings: Settings) -> Codebook:
    try:
        centroids = np.load(path, allow_pickle=False).astype(np.float32, order="C")
        if centroids.ndim != 2:
            raise ValueError(f"its shape is {centroids.shape}")
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"units.codebook={path} is not a matrix of centroids: {error}") from error
    encoder = settings.units.encoder
    return Codebook(centroids, public_name(encoder), identity(encoder), settings.units.layer)


def given_codebook(settings: Settings, language: str) -> Codebook | None:
    """The one that `units.codebook` or `vocoder.model` names, if either is set."""
    own = borrowed = None
    if settings.units.codebook:
        path = Path(settings.units.codebook)
        if path.suffix == ".npy":
            own = _from_centroids(path, settings)
        elif path.is_file():
            own = Codebook.load(path)
        else:
            own = ModelFolder.open(path, "units.codebook").codebook(language)
    if settings.vocoder.model:
        borrowed = ModelFolder.open(Path(settings.vocoder.model), "vocoder.model").codebook(
            language
        )
    if own and borrowed and own.fingerprint != borrowed.fingerprint:
        raise UserError(
            f"vocoder.model={settings.vocoder.model} was trained on the codebook "
            f"{borrowed.fingerprint}, but units.codebook is {own.fingerprint}. Leave that out."
        )
    return borrowed or own


class Units:
    """One target language's units."""

    def __init__(
        self, workspace: Workspace, settings: Settings, language: str, train: dict[str, Clip]
    ) -> None:
        self.workspace, self.config, self.language = workspace, settings.units, language
        self.train, self.given = train, given_codebook(settings, language)
        self.encoder, self.layer = self.config.encoder, self.config.layer
        self._sampled: dict[str, np.ndarray] = {}
        if self.given:
            # A codebook means nothing with another encoder's features, so it brings its own.
            self.layer = self.given.layer
            if self.given.identity == self.given.encoder:
                self.encoder = self.given.encoder
            elif self.given.identity != identity(self.encoder):
                raise UserError(
                    f"The given codebook was made with an encoder in a folder named "
                    f"{self.given.encoder}. Set units.encoder to that folder."
                )

    @cached_property
    def extractor(self) -> UnitExtractor:
        return UnitExtractor(self.encoder, self.layer)

    def release(self) -> None:
        """Free the encoder's memory before training starts."""
        vars(self).pop("extractor", None)
        self._sampled.clear()

    def _learn(self, folder: Path) -> None:
        config, digests, frames = self.config, list(self.train), 0
        random.Random(config.seed).shuffle(digests)
        total = min(config.sample_frames, int(50 * sum(c.seconds for c in self.train.values())))
        with Progress("sampling frames for k-means", total) as progress:
            for digest, samples in zip(digests, read_clips(self.train, digests), strict=True):
                self._sampled[digest] = self.extractor.features(samples)
                frames += len(self._sampled[digest])
                progress.update(min(frames, total))
                if frames >= config.sample_frames:
                    break
        sample = np.concatenate(list(self._sampled.values()))[: config.sample_frames]
        centroids = cluster(sample, config.clusters, config.seed)
        name = self.encoder
        Codebook(centroids, public_name(name), identity(name), self.layer).save(folder / FILE)

    @cached_property
    def codebook_file(self) -> Path:
        title, config, given = f"the {self.language} codebook", self.config, self.given
        if given:
            inputs = [given.fingerprint, given.identity, given.layer]
            return (
                self.workspace.stage("units", title, inputs, lambda f: given.save(f / FILE)) / FILE
            )
        sampling = config.clusters, config.sample_frames, config.seed
        inputs = [identity(self.encoder), self.layer, sampling, list(self.train)]
        return self.workspace.stage("units", title, inputs, self._learn) / FILE

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook.load(self.codebook_file)

    def store(self, what: str, clips: dict[str, Clip]) -> Path:
        """A store of each clip's runs: its units, collapsed, with their durations."""
        codebook = self.codebook

        def compute(digests: list[str]) -> Iterator[np.ndarray]:
            fresh = read_clips(clips, [d for d in digests if d not in self._sampled])
            for digest in digests:
                features = self._sampled.get(digest)
                if features is None:
                    features = self.extractor.features(next(fresh))
                yield quantise(features, codebook.centroids)

        return self.workspace.stage(
            "units",
            f"{self.language} units of {what}",
            [codebook.fingerprint, codebook.identity, codebook.layer, list(clips)],
            lambda folder: fill_store(folder, list(clips), compute, "extracting units"),
        )
