"""What the networks share: the interface to training, the speech encoder, and decoding."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.audio.sources import BINS
from s2ut.errors import UserError
from s2ut.models.config import TranslatorConfig
from s2ut.models.losses import Loss
from s2ut.models.subsamplers import GatedSubsampler, PlanarSubsampler
from s2ut.models.symbols import Symbols
from s2ut.models.transformer import Decoder, Encoder, Memory
from s2ut.pretrained.speech_encoders import HubEncoder


class Batch(TypedDict):
    """Training rows. Token rows are padded with PAD, and are all PAD where a row lacks them."""

    speech: Tensor | None
    """(batch, frames, features). Either every row has source speech, or none has."""
    frames: Tensor | None
    language: Tensor
    """(batch): the index of the target language."""
    source: Tensor
    target: Tensor
    units: Tensor
    """Repeats collapsed, as indices into `Symbols.units`."""
    durations: Tensor


class Spoken(NamedTuple):
    """What a network says for one utterance."""

    units: list[int]
    """The codebook's own numbers, repeats collapsed."""
    text: str = ""


def tap(layer: int | None, share: float, layers: int, setting: str) -> int:
    """The layer that a setting names, or else the one at `share` of the depth."""
    if layer is None:
        return max(round(share * layers), 1)
    if not 1 <= layer <= layers:
        raise UserError(f"model.{setting}={layer}, but the layers are 1 to {layers}")
    return layer


class Trainable(nn.Module, ABC):
    pretrained: HubEncoder | None
    WITHIN_ENCODER: tuple[str, ...] = ()
    """The modules that work between the encoder's layers, and so are copied with it."""

    def __init__(
        self, config: TranslatorConfig, symbols: Symbols, pretrained: HubEncoder | None
    ) -> None:
        super().__init__()
        self.symbols, self.pretrained = symbols, pretrained
        self.width = config.encoder.width

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Loss]:
        """The terms to minimise. The first one's item count normalises their weighted sum."""

    @abstractmethod
    def tables(self) -> dict[str, list[str]]:
        """For each module whose weights have a row per symbol, those symbols."""

    def language_tags(self, language: int, count: int) -> Tensor:
        return torch.full((count,), language, device=next(self.parameters()).device)


class Listener(Trainable):
    """A network that starts from speech."""

    def __init__(
        self, config: TranslatorConfig, symbols: Symbols, pretrained: HubEncoder | None
    ) -> None:
        super().__init__(config, symbols, pretrained)
        # Filterbanks come at 100 frames a second and hub encoders at 50. Both end at 25.
        self.subsampler: nn.Module
        if pretrained:
            self.subsampler = GatedSubsampler([pretrained.width, self.width])
        elif config.subsampler == "planar":
            self.subsampler = PlanarSubsampler(config.subsampler_channels, self.width)
        else:
            self.subsampler = GatedSubsampler([BINS, config.subsampler_channels // 2, self.width])
        self.encoder = Encoder(config.encoder)

    def subsample(self, speech: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """What the encoder reads, and which of its steps are real."""
        if self.pretrained is not None:
            speech, frames = self.pretrained(speech, frames)
            speech = F.layer_norm(speech, speech.shape[-1:])
        return self.subsampler(speech, frames)

    def encode(self, speech: Tensor, frames: Tensor) -> tuple[Memory, list[Any]]:
        """The encoder's output, and what auxiliary tasks read: here, each layer's states."""
        return self.encoder(*self.subsample(speech, frames))


class Network(Listener):
    """A direct translator: `encode`, then a search over `decoder`, then `finish`."""

    decoder: Decoder
    LENGTH_SHARE = 1.0
    """How long its decoder's output may be, beside a sequence of units."""

    @abstractmethod
    def allowed(self, language: int) -> range:
        """The decoder's symbols that a search may choose, besides EOS."""

    @abstractmethod
    def finish(self, memory: Memory, tokens: list[list[int]], language: int) -> list[Spoken]:
        """Turn what the search found into units."""
