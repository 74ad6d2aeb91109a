"""Reading the data in a pickle without running any of it.

Every class or function that the file names becomes an `Inert`, which only keeps what it is given.
The few exceptions build tensors. fairseq's checkpoints hold objects of too many kinds for
PyTorch's own safe loader, and scikit-learn has none.
"""

import io
import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, ClassVar

import numpy as np
import torch

from s2ut.errors import UserError
from s2ut.formats.files import read_bytes

LARGEST_KMEANS = 1 << 30
TENSOR_MAKERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_parameter")


class Inert:
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def _ignore(self, *_: Any) -> None:
        """Pickles fill lists and dictionaries of their own classes through these."""

    __setitem__ = append = extend = _ignore


def _array(dtype: Inert, shape: Any, is_fortran: bool, data: BinaryIO) -> np.ndarray:
    """From a description of its type, since NumPy trusts the state of a pickled one."""
    if not re.fullmatch(r"[<>|=][fiub]\d", kind := f"{dtype.state[1]}{dtype.arguments[0]}"):
        raise ValueError(f"it holds an array of the type {kind}")
    size = int(np.prod(shape)) * np.dtype(kind).itemsize
    return np.frombuffer(data.read(size), kind).reshape(shape, order="F" if is_fortran else "C")


# The one written in Python: the other reads ahead, and joblib puts arrays between the opcodes.
class _Unpickler(pickle._Unpickler):
    # A bytearray is read as bytes. The usual way first fills as much memory as the file says.
    dispatch: ClassVar[Any] = pickle._Unpickler.dispatch | {
        pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]]
    }

    def __init__(self, file: BinaryIO, **options: Any) -> None:
        super().__init__(file, **options)
        self.file = file

    def find_class(self, module: str, name: str) -> Any:
        # Each is new, so that the pickle can't set attributes of anything that outlives it.
        if (module, name) == ("collections", "OrderedDict"):
            return lambda *items: OrderedDict(*items)
        if module == "torch._utils" and name in TENSOR_MAKERS:
            return lambda *parts: getattr(torch._utils, name)(*parts)
        if name == "NumpyArrayWrapper":
            return type(name, (Inert,), {"__setstate__": lambda own, s: self._read_array(own, s)})
        return type("Inert", (Inert,), {})

    def _read_array(self, wrapper: Inert, about: dict[str, Any]) -> None:
        if about.get("numpy_array_alignment_bytes") is not None:
            self.file.read(self.file.read(1)[0])
        wrapper.state = _array(about["dtype"], about["shape"], about["order"] == "F", self.file)


def plain(value: Any) -> Any:
    """The settings in a namespace, an OmegaConf node or an enum, as dictionaries and values."""
    if isinstance(value, Inert):
        if isinstance(state := value.state, dict):
            return plain(next((state[key] for key in ("_content", "_val") if key in state), state))
        return plain(value.arguments[0]) if value.arguments else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return None if isinstance(value, type) else value


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Any fault in the block is an error that names the file."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        reason = getattr(error, "strerror", None) or " ".join(reason.split())[:200]
        raise UserError(
            f"{path}: not {what} that can be read ({reason or 'it ends early'})"
        ) from error


def read_checkpoint(path: Path) -> dict[str, Any]:
    """What `torch.save` wrote, in its present format or the one before."""
    with reading(path, "a PyTorch checkpoint"), path.open("rb") as file:
        start = file.read(4)
        if start == b"PK\x03\x04":
            archive = zipfile.ZipFile(file)
            # `torch.load` would hand TorchScript to its interpreter, and it checks no sum.
            if any("constants.pkl" in name.lower() for name in archive.namelist()):
                raise ValueError("it is a TorchScript program")
            if any(part.CRC for part in archive.infolist()) and (part := archive.testzip()):
                raise ValueError(f"its part {part} is damaged")
        elif not start.startswith(b"\x80"):
            raise ValueError("it is of another kind")
        file.seek(0)
        module = SimpleNamespace(
            __name__="inert", Unpickler=_Unpickler, load=lambda f, **k: _Unpickler(f, **k).load()
        )
        state = torch.load(file, "cpu", module, weights_only=False)
        if not isinstance(state, dict):
            raise ValueError("it holds no dictionary")
        return state


def read_kmeans(path: Path) -> np.ndarray:
    """The centroids of a scikit-learn k-means, saved by joblib or by pickle."""
    with reading(path, "an uncompressed k-means file"):
        model = _Unpickler(io.BytesIO(read_bytes(path, LARGEST_KMEANS))).load()
        array = model.state["cluster_centers_"]
        if isinstance(centroids := array.state, tuple):
            _, shape, dtype, is_fortran, data = centroids
            centroids = _array(dtype, shape, is_fortran, io.BytesIO(data))
        elif centroids is None:  # pickle's protocol 5
            data, dtype, shape, order = array.arguments[:4]
            centroids = _array(dtype, shape, order == "F", io.BytesIO(data))
        if centroids.ndim != 2 or not np.isfinite(centroids).all():
            raise ValueError("its centroids are no matrix of numbers")
        return centroids.astype(np.float32, order="C")
