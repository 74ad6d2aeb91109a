"""Many arrays of different lengths in a few files: written by appending, read by memory map.

A store is a folder with a part for each process that wrote to it. `N.bin` holds that part's arrays
back to back, and `N.jsonl` has a line `[key, dtype, shape]` for each.
"""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np

from s2ut import team
from s2ut.errors import UserError
from s2ut.progress import track


class ArrayStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[str, tuple[str, int, str, list[int]]] = {}
        """Each key's part, offset, dtype and shape, in no fixed order."""
        self.whole = {index.stem: self._read(index) for index in folder.glob("*.jsonl")}
        """By part, how many bytes of its data and of its index describe whole arrays."""
        self._maps: dict[str, np.memmap] = {}

    def _read(self, index: Path) -> tuple[int, int]:
        part, available = index.stem, index.with_suffix(".bin").stat().st_size
        lines = index.read_bytes().split(b"\n")[:-1]  # a killed writer's last line has no end
        offset = position = 0
        for line, (key, dtype, shape) in zip(
            lines, json.loads(b"[%b]" % b",".join(lines)), strict=True
        ):
            size = math.prod(shape) * np.dtype(dtype).itemsize
            if offset + size > available:
                break
            self.entries[key] = part, offset, dtype, shape
            offset += size
            position += len(line) + 1
        return offset, position

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_maps": {}}

    def __getitem__(self, key: str) -> np.ndarray:
        part, offset, dtype, shape = self.entries[key]
        if part not in self._maps:
            self._maps[part] = np.memmap(self.folder / f"{part}.bin", mode="r")
        return np.ndarray(shape, dtype, self._maps[part], offset)

    def take(self, key: str) -> np.ndarray:
        """A copy. Unlike a view, it leaves no page of the file counted against this process."""
        array = np.array(self[key])
        self._maps.clear()
        return array

    def length(self, key: str) -> int:
        return self.entries[key][3][0]


def fill_store(
    folder: Path,
    keys: Sequence[str],
    compute: Callable[[list[str]], Iterable[np.ndarray]],
    title: str,
    group: Callable[[str], object] = str,
) -> None:
    """Add the arrays that the store still lacks. `compute` yields one for each key it is given.

    Neighbouring keys of one `group` are always given together, however many processes share the
    work and wherever it was interrupted. So batching within a group can't change even a last bit.
    """
    store = team.alone(lambda: ArrayStore(folder))
    groups = (list(members) for _, members in groupby(keys, group))
    left = [members for members in groups if not all(key in store.entries for key in members)]
    own, part = [key for members in team.share(left) for key in members], str(team.rank())

    def append() -> None:
        with (
            (folder / f"{part}.bin").open("ab") as data,
            (folder / f"{part}.jsonl").open("ab") as index,
        ):
            data_bytes, index_bytes = store.whole.get(part, (0, 0))
            index.truncate(index_bytes)
            data.truncate(data_bytes)
            for key, array in zip(own, track(compute(own), title, len(own)), strict=True):
                if key not in store.entries:
                    data.write(array.tobytes())
                    index.write(json.dumps([key, array.dtype.str, array.shape]).encode() + b"\n")

    team.each(append)


def read_matrix(
    path: Path, opener: Callable[[Path], BinaryIO] = lambda path: path.open("rb")
) -> np.ndarray:
    """The float32 matrix in a `.npy` file."""
    try:
        with opener(path) as file:
            matrix = np.lib.format.read_array(file, allow_pickle=False)
        if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
            raise ValueError(f"its shape is {matrix.shape}, or it holds NaN")
        return matrix.astype(np.float32, order="C")
    except (OSError, ValueError, TypeError, MemoryError, SyntaxError, TokenError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"{path}: not a matrix that can be read ({reason})") from error
