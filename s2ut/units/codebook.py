"""The k-means centroids that turn an encoder's features into units."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from s2ut.errors import UserError
from s2ut.formats.files import digest, replacing

FILE = "codebook.safetensors"


@dataclass(frozen=True, eq=False)
class Codebook:
    centroids: np.ndarray
    """(clusters, width)"""
    encoder: str
    """A hub name, or the last part of a folder's path."""
    identity: str
    """The same hub name, or the fingerprint of that folder's files."""
    layer: int

    def __len__(self) -> int:
        return len(self.centroids)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.centroids.tobytes())

    def origin(self) -> dict[str, str]:
        return {"encoder": self.encoder, "identity": self.identity, "layer": str(self.layer)}

    def save(self, path: Path) -> None:
        with replacing(path) as temporary:
            temporary.write_bytes(save({"centroids": self.centroids}, self.origin()))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "np") as file:
                about, centroids = file.metadata() or {}, file.get_tensor("centroids")
            return cls(centroids, about["encoder"], about["identity"], int(about["layer"]))
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise UserError(f"{path}: not a codebook that can be read ({error})") from error


def cluster(features: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    from sklearn.cluster import MiniBatchKMeans

    if len(features) < clusters:
        raise UserError(
            f"units.clusters={clusters}, but the target speech has only {len(features)} frames. "
            "Lower it, or add speech."
        )
    kmeans = MiniBatchKMeans(
        clusters,
        batch_size=4096,
        n_init=3,
        max_no_improvement=30,
        reassignment_ratio=0.0,
        compute_labels=False,
        random_state=seed,
    )
    return np.ascontiguousarray(kmeans.fit(features).cluster_centers_, dtype=np.float32)
