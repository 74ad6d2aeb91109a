"""Many arrays of different lengths in one file: written by appending, read by memory map.

A store is a folder. `arrays.bin` holds the arrays back to back, and `index.jsonl` has a line
`[key, dtype, shape]` for each.
"""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from s2ut.progress import track

DATA, INDEX = "arrays.bin", "index.jsonl"


class ArrayStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[str, tuple[int, str, list[int]]] = {}
        self.data_bytes = self.index_bytes = 0
        if not (folder / INDEX).exists():
            return
        available = (folder / DATA).stat().st_size
        for line in (folder / INDEX).read_bytes().splitlines(keepends=True):
            if not line.endswith(b"\n"):  # the writer was killed here
                break
            key, dtype, shape = json.loads(line)
            size = math.prod(shape) * np.dtype(dtype).itemsize
            if self.data_bytes + size > available:
                break
            self.entries[key] = self.data_bytes, dtype, shape
            self.data_bytes += size
            self.index_bytes += len(line)

    @cached_property
    def _data(self) -> np.memmap:
        return np.memmap(self.folder / DATA, mode="r")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_data"}

    def __getitem__(self, key: str) -> np.ndarray:
        offset, dtype, shape = self.entries[key]
        return np.ndarray(shape, dtype, self._data, offset)

    def length(self, key: str) -> int:
        return self.entries[key][2][0]


def fill_store(
    folder: Path,
    keys: Sequence[str],
    compute: Callable[[list[str]], Iterable[np.ndarray]],
    title: str,
) -> None:
    """Add the arrays that the store still lacks. `compute` yields one for each key it is given."""
    store = ArrayStore(folder)
    missing = [key for key in keys if key not in store.entries]
    with (folder / DATA).open("ab") as data, (folder / INDEX).open("ab") as index:
        data.truncate(store.data_bytes)
        index.truncate(store.index_bytes)
        for key, array in zip(missing, track(compute(missing), title, len(missing)), strict=True):
            data.write(array.tobytes())
            index.write(json.dumps([key, array.dtype.str, array.shape]).encode() + b"\n")
