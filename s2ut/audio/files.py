"""Reading and writing recordings. Inside the project, audio is mono float32 at 16 kHz."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike, NDArray

from s2ut.audio import sphere
from s2ut.errors import UserError

RATE = 16_000
SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph"})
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


@contextmanager
def opened(path: Path) -> Iterator[soundfile.SoundFile]:
    """The file, to read from. Any fault within the block is an error that names it."""
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    try:
        with ExitStack() as stack:
            readable = path
            if path.suffix.lower() in (".sph", ".wav") and sphere.is_shortened(path):
                readable = Path(stack.enter_context(TemporaryDirectory()), "unpacked.wav")
                sphere.unpack(path, readable, MAX_SECONDS + 1)
            file = stack.enter_context(soundfile.SoundFile(readable))
            if file.frames > MAX_SECONDS * file.samplerate:
                raise UserError(f"it is longer than the limit of {MAX_SECONDS // 3600} hours")
            yield file
    except soundfile.LibsndfileError as error:
        reason = error.error_string.rstrip(".")
        raise UserError(
            f"{path}: can't be read as WAV, FLAC, MP3, Ogg or SPHERE ({reason})"
        ) from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def decode(path: Path) -> tuple[Samples, int]:
    """A file's samples at its own rate."""
    with opened(path) as file:
        return to_mono(file.read(dtype="float32")), file.samplerate


def read_span(file: soundfile.SoundFile, start: float, end: float, channel: int | None) -> Samples:
    """The samples between two times, of one channel (from 0) or of all mixed down."""
    first = min(round(start * file.samplerate), file.frames)
    file.seek(first)
    count = min(round(end * file.samplerate), file.frames) - first
    block = file.read(count, dtype="float32", always_2d=True)
    if not len(block):
        return np.zeros(0, np.float32)
    return resample(
        to_mono(block.mean(axis=1) if channel is None else block[:, channel]), file.samplerate
    )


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
