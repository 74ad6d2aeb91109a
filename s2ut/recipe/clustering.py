"""k-means over one extractor's features, and the runs of nearest centroids that it gives."""

import random
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np

from s2ut.corpora.rows import Clip, Utterance
from s2ut.errors import UserError
from s2ut.formats.arrays import ArrayStore, fill_store
from s2ut.formats.files import digest
from s2ut.recipe.config import UnitsConfig
from s2ut.recipe.prepare import read_clips
from s2ut.recipe.workspace import Workspace
from s2ut.units.codebook import cluster
from s2ut.units.extractor import Extractor, quantise
from s2ut.units.runs import collapse

GROUP_SECONDS = 200  # of speech in memory at once
CENTROIDS = "centroids.npy"


class Clustering:
    def __init__(self, workspace: Workspace, identity: Any, load: Callable[[], Extractor]) -> None:
        """`identity`: all that decides the features. `load` is called only if there is work."""
        self.workspace, self.identity, self._load = workspace, identity, load
        self._sample: Path | None = None

    @cached_property
    def _extractor(self) -> Extractor:
        return self._load()

    def _store(
        self,
        title: str,
        clips: dict[str, Clip],
        inputs: Any,
        finish: Callable[[np.ndarray], np.ndarray],
    ) -> Path:
        def make(folder: Path) -> None:
            known = ArrayStore(self._sample) if self._sample else None
            keys = sorted(clips, key=lambda key: (clips[key].seconds, key))
            ends = accumulate(clips[key].seconds for key in keys)
            group = {key: int(end // GROUP_SECONDS) for key, end in zip(keys, ends, strict=True)}

            def compute(wanted: list[str]) -> Iterator[np.ndarray]:
                new = {key: None for key in wanted if not (known and key in known.entries)}
                sounds = read_clips(clips, new)
                for _, members in groupby(wanted, group.get):
                    together = list(members)
                    batch = [next(sounds) for key in together if key in new]
                    fresh = iter(self._extractor.features(batch) if batch else [])
                    for key in together:
                        yield finish(known.take(key) if known and key not in new else next(fresh))

            fill_store(folder, keys, compute, title, group.get)

        return self.workspace.stage(
            "units", title, [self.identity, inputs, list(clips)], make, shared=True
        )

    def learn(
        self, what: str, clips: dict[str, Clip], clusters: int, config: UnitsConfig
    ) -> np.ndarray:
        """Centroids of a random sample of the clips."""
        keys = random.Random(config.seed).sample(list(clips), len(clips))
        starts = accumulate((50 * clips[key].seconds for key in keys), initial=0)
        chosen = sorted(
            k for k, start in zip(keys, starts, strict=False) if start < config.sample_frames
        )
        title = f"features of a sample of {what}"
        sample = self._sample = self._store(title, {k: clips[k] for k in chosen}, None, lambda x: x)

        def make(folder: Path) -> None:
            np.save(folder / CENTROIDS, cluster(ArrayStore(sample), clusters, config.seed))

        inputs = [sample.name, clusters, config.seed]
        return np.load(
            self.workspace.stage("units", f"k-means of {what}", inputs, make) / CENTROIDS
        )

    def runs(self, title: str, clips: dict[str, Clip], centroids: np.ndarray) -> Path:
        """A store of each clip's units, collapsed, with their durations."""
        return self._store(
            title, clips, digest(centroids.tobytes()), lambda x: quantise(x, centroids)
        )


def given_runs(workspace: Workspace, title: str, rows: list[Utterance], clusters: int) -> Path:
    """Such a store, of the units that a manifest's rows hold."""
    given = {u.units_key: u for u in rows if u.units}

    def runs(key: str) -> np.ndarray:
        units = np.array(given[key].units.split(), np.int32)
        if units.max() >= clusters:
            raise UserError(
                f"{given[key].where}: it has the unit {units.max()}, but the codebook has only "
                f"{clusters}. Is it the one that these manifests were made with?"
            )
        return collapse(units)

    def make(folder: Path) -> None:
        fill_store(folder, list(given), lambda keys: map(runs, keys), title)

    return workspace.stage("units", title, [list(given), clusters], make, shared=True)
