"""Reading and writing recordings. Inside the project, audio is mono float32 at 16 kHz."""

import io
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike, NDArray

from s2ut.errors import UserError

RATE = 16_000
SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".opus"})
MAX_SECONDS = 4 * 3600

Samples = NDArray[np.float32]


def to_mono(samples: ArrayLike) -> Samples:
    """Mono float samples from integers or floats, with channels on either axis."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.kind not in "if":
        raise UserError(f"expected audio samples, not {array.dtype} of shape {array.shape}")
    if not array.size:
        raise UserError("it holds no audio")
    if array.dtype.kind == "i":
        array = array / -float(np.iinfo(array.dtype).min)
    if array.ndim == 2:
        array = array.mean(axis=int(np.argmin(array.shape)))
    if not np.isfinite(array).all():
        raise UserError("it holds samples that are not numbers (NaN or infinity)")
    return np.ascontiguousarray(array, dtype=np.float32)


def resample(samples: Samples, rate: float) -> Samples:
    if rate == RATE:
        return samples
    resampled = soxr.resample(samples, rate, RATE)
    return resampled if len(resampled) else samples[:1]


def decode(path: Path) -> tuple[Samples, int]:
    """A file's samples at its own rate."""
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    try:
        with soundfile.SoundFile(path) as file:
            if file.frames > MAX_SECONDS * file.samplerate:
                raise UserError(f"it is longer than the limit of {MAX_SECONDS // 3600} hours")
            return to_mono(file.read(dtype="float32")), file.samplerate
    except soundfile.LibsndfileError as error:
        reason = error.error_string.rstrip(".")
        raise UserError(f"{path}: can't be read as WAV, FLAC, MP3 or Ogg ({reason})") from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def read(path: Path) -> Samples:
    return resample(*decode(path))


def write(path: Path, samples: Samples) -> None:
    # Written by Python, so that a full disk or a missing folder is an ordinary OSError.
    sound = io.BytesIO()
    soundfile.write(sound, np.clip(samples, -1, 1), RATE, subtype="PCM_16", format="WAV")
    path.write_bytes(sound.getbuffer())


def name_within(folder: Path, recording: Path) -> str:
    """`a/x` for `folder/a/x.wav`."""
    return recording.relative_to(folder).with_suffix("").as_posix()


def find(folder: Path) -> list[Path]:
    """The recordings in a folder and below it, without hidden files such as macOS's `._x.wav`."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()
    )
