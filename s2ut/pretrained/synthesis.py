"""Text to speech with a hub VITS model, Piper or eSpeak NG. Those two are GPL, so an extra."""

import ctypes
import importlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Protocol

import numpy as np

from s2ut.audio.files import Samples, resample, to_mono, write
from s2ut.errors import UserError
from s2ut.formats.files import file_digest
from s2ut.pretrained.hub import identity, load_part, load_weights, loading, transformers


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
        self.library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # its own seed is the time
        size = ctypes.c_size_t(len(data) + 1)
        self.library.espeak_Synth(data, size, 0, 0, 0, self.UTF8, None, None)
        return resample(to_mono(np.frombuffer(sound, np.int16)), self.rate)


class Vits:
    """Such as MMS's voices."""

    def __init__(self, name: str, device: str | None) -> None:
        import torch

        from s2ut.devices import best_device, for_inference

        library, self.device = transformers(), torch.device(device) if device else best_device()
        self.tokenizer = load_part(library.AutoTokenizer, name)
        self.model = for_inference(load_weights(library.VitsModel, name), self.device)

    def speak(self, text: str) -> Samples:
        import torch

        inputs = self.tokenizer(text, return_tensors="pt").to(self.device)
        if not inputs.input_ids.numel():  # none of its letters
            return np.zeros(0, np.float32)
        # It samples, and without noise it sounds flat. A fixed seed makes it repeatable.
        with torch.inference_mode(), torch.random.fork_rng():
            torch.manual_seed(0)
            wave = self.model(**inputs).waveform[0].cpu().numpy()
        return resample(wave, self.model.config.sampling_rate)


ENGINES: dict[str, Callable[[str], Voice]] = {"piper": Piper, "espeak": Espeak}


def record(voice: Voice, text: str, path: Path) -> None:
    """Speak into a file, unless an interrupted run of the same texts has done so already."""
    # eSpeak's waveform depends on what it said before, and it is quick, so it says all again.
    if isinstance(voice, Espeak) or not path.exists():
        write(path, voice.speak(text))


def voice_identity(name: str) -> str | list[str]:
    """What tells this voice from any other: its name, or the contents of its files."""
    engine, _, path = name.partition(":")
    if engine not in ENGINES:
        return identity(name)
    files = [file for file in (Path(path), Path(f"{path}.json")) if file.is_file()]
    return [file_digest(file) for file in files] or name


def load_voice(name: str, setting: str, device: str | None = None) -> Voice:
    """`piper:en_US-ljspeech-medium`, `piper:FILE.onnx`, `espeak:hi`, or a hub name or folder."""
    engine, colon, voice = name.partition(":")
    if colon and engine not in ENGINES:
        raise UserError(f"{setting}={name}: write it like piper:en_US-ljspeech-medium or espeak:hi")
    with loading(name, setting):
        return ENGINES[engine](voice) if colon else Vits(name, device)
