"""Reading and writing recordings. Inside the project, audio is mono float32 at 16 kHz."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike, NDArray

from s2ut.audio import slices, sphere
from s2ut.errors import UserError
from s2ut.formats.files import replacing

RATE = 16_000
SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".aiff", ".aif"})
UNREADABLE = frozenset({".m4a", ".aac", ".webm", ".wma", ".mp4", ".amr"})
"""In a folder, these are found too, so that each is refused by name."""
WRITTEN = {".flac": "FLAC", ".mp3": "MP3", ".ogg": "OGG"}
"""Under any other name, a recording is written as 16-bit WAV."""
MAKER = "s2ut"
MAX_SECONDS = 4 * 3600
BLOCK = 1 << 18  # frames
SLACK_SECONDS = 0.1  # some programs write a header that is a few bytes out
CUT_OFF = "it is cut off after {:.1f} s, before its end. Copy it again, or save what is left anew"

Samples = NDArray[np.float32]


def _mixed(channels: np.ndarray) -> np.ndarray:
    """The mean of (samples, channels), unless a miswired pair cancels out."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    mean, first = channels.mean(axis=1), channels[:, 0]
    return first if np.abs(mean).max() < 0.1 * np.abs(first).max() else mean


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
        array = _mixed(array if array.shape[1] < array.shape[0] else array.T)
    if not np.isfinite(array).all():
        raise UserError("it holds samples that are not numbers (NaN or infinity)")
    return np.ascontiguousarray(array, dtype=np.float32)


def resample(samples: Samples, rate: float) -> Samples:
    if rate == RATE:
        return samples
    resampled = soxr.resample(samples, rate, RATE)
    return resampled if len(resampled) else samples[:1]


def _is_cut_off(file: soundfile.SoundFile, header: bytes) -> bool:
    """libsndfile reads these up to where they end, and tells only its log."""
    log = file.extra_info
    if file.format == "OGG":
        return "lacks an end-of-stream" in log and "Junk after" in log
    stated = sphere.stated_frames(header) if file.format == "NIST" else 0
    # A program that writes to a pipe can't know the size, and states one of 2 GB or more.
    if (sizes := re.search(r"data : (\d+) \(should be (\d+)", log)) and int(sizes[1]) < 0x7FFF0000:
        stated = file.frames * int(sizes[1]) // max(int(sizes[2]), 1)
    return stated > file.frames + SLACK_SECONDS * file.samplerate


@contextmanager
def opened(path: Path) -> Iterator[soundfile.SoundFile]:
    """The file, to read from. Any fault within the block is an error that names it."""
    try:
        if not slices.container(path).is_file():
            raise UserError("no such file")
        with ExitStack() as stack:
            raw = stack.enter_context(slices.open_slice(path))
            header, readable = raw.read(1024), path
            raw.seek(0)
            if sphere.is_shortened(header):
                readable = Path(stack.enter_context(TemporaryDirectory()), "unpacked.wav")
                sphere.unpack(path, readable, MAX_SECONDS + 1)
            named = os.fsencode(readable) if path.is_file() else raw
            file = stack.enter_context(soundfile.SoundFile(named))
            if file.frames > MAX_SECONDS * file.samplerate:
                raise UserError(f"it is longer than the limit of {MAX_SECONDS // 3600} hours")
            if _is_cut_off(file, header):
                raise UserError(CUT_OFF.format(file.frames / file.samplerate))
            yield file
    except soundfile.LibsndfileError as error:
        reason = error.error_string.rstrip(".")
        raise UserError(
            f"{path}: can't be read as WAV, FLAC, MP3, Ogg or SPHERE ({reason})"
        ) from error
    except (UserError, PermissionError) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', error)}") from error


def blocks(file: soundfile.SoundFile) -> Iterator[Samples]:
    """An open file's samples at its own rate, a few seconds at a time."""
    count = 0
    # libsndfile may garble the start of each further read of an MP3, so that comes in one.
    while len(block := file.read(-1 if file.format == "MP3" else BLOCK, "float32", True)):
        count += len(block)
        yield to_mono(_mixed(block))
    if not count:
        raise UserError("it holds no audio")
    if count < file.frames - SLACK_SECONDS * file.samplerate and _states_its_length(file):
        raise UserError(CUT_OFF.format(count / file.samplerate))


def _states_its_length(file: soundfile.SoundFile) -> bool:
    """Without a Xing or Info frame, an MP3's length is a guess from its first bit rate."""
    if file.format != "MP3" or not isinstance(file.name, bytes):
        return True
    with Path(os.fsdecode(file.name)).open("rb") as raw:
        return bool(re.search(rb"\0(Xing|Info)\0", raw.read(1 << 16)))


def read_span(file: soundfile.SoundFile, start: float, end: float, channel: int | None) -> Samples:
    """The samples between two times, of one channel (from 0) or of all mixed down."""
    first = min(round(start * file.samplerate), file.frames)
    file.seek(first)
    count = min(round(end * file.samplerate), file.frames) - first
    block = file.read(count, dtype="float32", always_2d=True)
    if not len(block):
        return np.zeros(0, np.float32)
    return resample(
        to_mono(_mixed(block) if channel is None else block[:, channel]), file.samplerate
    )


def read(path: Path) -> Samples:
    with opened(path) as file:
        if file.samplerate == RATE or file.frames <= BLOCK:
            return resample(np.concatenate(list(blocks(file))), file.samplerate)
        stream = soxr.ResampleStream(file.samplerate, RATE, 1)
        parts = list(map(stream.resample_chunk, blocks(file)))
        return np.concatenate([*parts, stream.resample_chunk(np.zeros(0, np.float32), last=True)])


def write(path: Path, samples: Samples, signed: bool = False) -> None:
    """`signed` marks it as a translation, which a later one may replace."""
    # Written by Python, so that a full disk or a missing folder is an ordinary OSError.
    sound = io.BytesIO()
    kind = WRITTEN.get(path.suffix.lower(), "WAV")
    with soundfile.SoundFile(sound, "w", RATE, 1, format=kind) as file:
        if signed:
            file.software = MAKER
        file.write(np.clip(samples, -1, 1))
    with replacing(path) as temporary:
        temporary.write_bytes(sound.getbuffer())


def is_signed(path: Path) -> bool:
    try:
        with opened(path) as file:
            return file.software.startswith(MAKER)
    except UserError:
        return False


def name_within(folder: Path, recording: Path) -> str:
    """`a/x` for `folder/a/x.wav`."""
    return recording.relative_to(folder).with_suffix("").as_posix()


def _is_recording(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.suffix.lower() in UNREADABLE


def find(folder: Path, wanted: Callable[[Path], bool] = _is_recording) -> list[Path]:
    """The recordings in a folder and below it, without hidden files such as macOS's `._x.wav`."""
    found, seen = [], set()
    for place, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(place).resolve())
        folders[:] = [name for name in folders if Path(place, name).resolve() not in seen]
        found += [Path(place, name) for name in names if not name.startswith(".")]
    return sorted(filter(wanted, found))
