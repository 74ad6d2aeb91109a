"""Text to speech with Piper or eSpeak NG. Both are GPL, so they are in the `synthesis` extra."""

import ctypes
import importlib
import re
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Protocol

import numpy as np

from s2ut.audio.files import Samples, resample, to_mono
from s2ut.errors import UserError
from s2ut.formats.files import file_digest
from s2ut.pretrained.hub import loading


class Voice(Protocol):
    def speak(self, text: str) -> Samples: ...


def _extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            'Synthesis needs an extra. In the project\'s folder, run: pip install ".[synthesis]"'
        ) from error


class Piper:
    """A voice of the hub's `rhasspy/piper-voices`, or an `.onnx` file with its JSON beside it."""

    def __init__(self, name: str) -> None:
        from huggingface_hub import hf_hub_download

        piper = _extra("piper")
        path = name
        if not Path(name).is_file():
            match = re.fullmatch(r"(([a-z]+)_\w+)-(\w+)-(\w+)", name)
            if not match:
                raise ValueError("neither a file nor a name like en_US-ljspeech-medium")
            stem = f"{match[2]}/{match[1]}/{match[3]}/{match[4]}/{name}"
            hf_hub_download("rhasspy/piper-voices", f"{stem}.onnx.json")
            path = hf_hub_download("rhasspy/piper-voices", f"{stem}.onnx")
        self.voice = piper.PiperVoice.load(path)
        # Without noise, the same text always gives the same speech.
        self.settings = piper.SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, volume=0.9)

    def speak(self, text: str) -> Samples:
        parts = [part.audio_float_array for part in self.voice.synthesize(text, self.settings)]
        return resample(to_mono(np.concatenate(parts or [[]])), self.voice.config.sample_rate)


@cache
def _espeak() -> tuple[ctypes.CDLL, int]:
    loader = _extra("espeakng_loader")
    library = ctypes.CDLL(loader.get_library_path())
    synchronous = 2
    return library, library.espeak_Initialize(synchronous, 0, loader.get_data_path().encode(), 0)


class Espeak:
    """An eSpeak NG voice, such as `hi` or `hi+f2`. The library has one state: use one thread."""

    RATE, PITCH, UTF8 = 1, 3, 1  # constants of speak_lib.h
    Callback = ctypes.CFUNCTYPE(
        ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p
    )

    def __init__(self, name: str, words_a_minute: int = 160, pitch: int = 50) -> None:
        self.library, self.rate = _espeak()
        self.name, self.words_a_minute, self.pitch = name.encode(), words_a_minute, pitch
        if self.library.espeak_SetVoiceByName(self.name):
            raise ValueError("eSpeak NG has no such voice")

    def speak(self, text: str) -> Samples:
        sound = bytearray()

        def collect(samples: ctypes.c_void_p, count: int, _events: int) -> int:
            sound.extend(ctypes.string_at(samples, 2 * count))
            return 0

        callback, data = self.Callback(collect), text.encode()
        self.library.espeak_SetSynthCallback(callback)
        self.library.espeak_SetVoiceByName(self.name)
        self.library.espeak_SetParameter(self.RATE, self.words_a_minute, 0)
        self.library.espeak_SetParameter(self.PITCH, self.pitch, 0)
        size = ctypes.c_size_t(len(data) + 1)
        self.library.espeak_Synth(data, size, 0, 0, 0, self.UTF8, None, None)
        return resample(to_mono(np.frombuffer(sound, np.int16)), self.rate)


def voice_identity(name: str) -> str | list[str]:
    """What tells this voice from any other: its name, or the contents of its files."""
    path = name.partition(":")[2]
    files = [file for file in (Path(path), Path(f"{path}.json")) if file.is_file()]
    return [file_digest(file) for file in files] or name


def load_voice(name: str, setting: str) -> Voice:
    """`piper:en_US-ljspeech-medium`, `piper:FILE.onnx` or `espeak:hi`."""
    engine, _, voice = name.partition(":")
    if engine not in ("piper", "espeak"):
        raise UserError(f"{setting}={name}: write it like piper:en_US-ljspeech-medium or espeak:hi")
    with loading(name, setting):
        return Piper(voice) if engine == "piper" else Espeak(voice)
