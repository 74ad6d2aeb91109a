"""A direct model at work: features, a search, units, and the vocoder."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from s2ut.audio.files import Samples
from s2ut.devices import batch_budget, for_inference, in_batches
from s2ut.inference.config import SearchConfig
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.search import beam_search
from s2ut.inference.speaker import Speaker
from s2ut.inference.translation import CUT_OFF, Translation
from s2ut.models.network import Network, Spoken
from s2ut.text.languages import Pair


def speech_batch(features: Sequence[Samples], device: torch.device) -> tuple[Tensor, Tensor]:
    """The padded features, and their lengths."""
    speech = pad_sequence([torch.from_numpy(clip) for clip in features], batch_first=True)
    return speech.to(device), torch.tensor([len(clip) for clip in features], device=device)


def decode(
    network: Network,
    speech: Tensor,
    frames: Tensor,
    language: int,
    limits: Sequence[float],
    search: SearchConfig,
) -> list[tuple[Spoken, bool]]:
    """What the network says for one batch, and whether each search met its limit, in units."""
    memory, _ = network.encode(speech, frames)
    found = beam_search(
        network.decoder,
        memory,
        network.language_tags(language, len(speech)),
        network.allowed(language),
        [max(int(limit * network.LENGTH_SHARE), 1) for limit in limits],
        search.beam,
        search.length_penalty,
    )
    spoken = network.finish(memory, [hypothesis.tokens for hypothesis in found], language)
    return [(s, hypothesis.cut_off) for s, hypothesis in zip(spoken, found, strict=True)]


class Direct:
    def __init__(self, model: ModelFolder, search: SearchConfig, device: torch.device) -> None:
        self.search, self.device, self.languages = search, device, model.languages
        self.frontend = model.blueprint().frontend()
        self.network: Network = for_inference(model.network(), device)
        self.speakers = [Speaker(model.vocoder(language), device) for language in self.languages]
        seconds = search.batch_seconds or batch_budget(device, 120, 100)
        self.budget = int(seconds * self.frontend.rate)

    def translate(self, clips: Sequence[Samples], pair: Pair, voice: int) -> list[Translation]:
        language, features = self.languages.index(pair.target), list(map(self.frontend, clips))
        decoded = in_batches(lambda batch: self.decode(batch, language), features, self.budget)
        waves = self.speakers[language].speak([spoken.units for spoken, _ in decoded], voice)
        return [
            Translation(wave, spoken.units, spoken.text, CUT_OFF if cut_off else "")
            for wave, (spoken, cut_off) in zip(waves, decoded, strict=True)
        ]

    def decode(self, features: list[Samples], language: int) -> list[tuple[Spoken, bool]]:
        search = self.search
        frames = (len(clip) * 100 / self.frontend.rate for clip in features)
        limits = [search.max_len_a * n + search.max_len_b for n in frames]
        return decode(self.network, *speech_batch(features, self.device), language, limits, search)
