"""The k-means centroids that turn an encoder's features into units."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from s2ut.errors import UserError
from s2ut.formats.arrays import ArrayStore
from s2ut.formats.files import digest, replacing

FILE = "codebook.safetensors"
POOL, BATCH, PASSES = 16_384, 4096, 5


@dataclass(frozen=True, eq=False)
class Codebook:
    centroids: np.ndarray
    """(clusters, width). The width is 0 for a vocoder that was imported without its k-means."""
    encoder: str
    """A hub name, or the last part of a folder's path."""
    identity: str
    """The same hub name, or the fingerprint of that folder's files."""
    layer: int

    def __len__(self) -> int:
        return len(self.centroids)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.centroids.tobytes()) if self.centroids.size else self.identity

    def origin(self) -> dict[str, str]:
        return {"encoder": self.encoder, "identity": self.identity, "layer": str(self.layer)}

    def save(self, path: Path) -> None:
        # Under one key, since safetensors writes several in a random order.
        about = {"origin": json.dumps(self.origin())}
        with replacing(path) as temporary:
            temporary.write_bytes(save({"centroids": self.centroids}, about))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "np") as file:
                about, centroids = (
                    json.loads(file.metadata()["origin"]),
                    file.get_tensor("centroids"),
                )
            return cls(centroids, about["encoder"], about["identity"], int(about["layer"]))
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise UserError(f"{path}: not a codebook that can be read ({error})") from error


def _pools(store: ArrayStore, rng: np.random.Generator, size: int) -> Iterator[np.ndarray]:
    """Endless shuffled heaps of `size` frames, from clips in a random order."""
    keys, heap, filled = sorted(store.entries), None, 0
    while True:
        for index in rng.permutation(len(keys)):
            frames = store.take(keys[index])
            heap = np.empty((size, frames.shape[1]), np.float32) if heap is None else heap
            while len(frames):
                count = min(len(frames), size - filled)
                heap[filled : filled + count], frames = frames[:count], frames[count:]
                filled = (filled + count) % size
                if not filled:
                    yield heap[rng.permutation(size)]


def cluster(store: ArrayStore, clusters: int, seed: int) -> np.ndarray:
    """Centroids of a store's frames. Only a few mini-batches of them are ever in memory."""
    from sklearn.cluster import MiniBatchKMeans

    frames = sum(map(store.length, store.entries))
    if frames < clusters:
        raise UserError(
            f"{clusters} clusters are asked for (units.clusters), but the speech has only "
            f"{frames} frames. Ask for fewer, or add speech."
        )
    size = min(frames, max(POOL, 10 * clusters))
    pools = _pools(store, np.random.default_rng(seed), size)
    kmeans = MiniBatchKMeans(
        clusters, init_size=size, reassignment_ratio=0.0, compute_labels=False, random_state=seed
    ).partial_fit(next(pools))
    for pool in islice(pools, max(PASSES * frames // size, 20)):
        for batch in np.array_split(pool, max(size // BATCH, 1)):
            kmeans.partial_fit(batch)
    return np.ascontiguousarray(kmeans.cluster_centers_, dtype=np.float32)
