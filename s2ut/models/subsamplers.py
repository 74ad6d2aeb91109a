"""From input frames to the encoder's 25 a second, and to fewer. None sees a batch's padding."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.audio.sources import BINS
from s2ut.models.layers import Conv, real_steps, zero_padding


class GatedSubsampler(nn.Module):
    """fairseq's: gated convolutions over time, each halving the frame rate."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.convs = nn.ModuleList(Conv(a, 2 * b, kernel=5, stride=2) for a, b in pairwise(widths))

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        for conv in self.convs:
            x = F.glu(conv(zero_padding(x, real_steps(lengths, x.shape[1]))))
            lengths = (lengths + 1) // 2
        return x * x.shape[-1] ** 0.5, real_steps(lengths, x.shape[1])


class Merge(nn.Linear):
    """Halves the frame rate inside an encoder."""

    def __init__(self, width: int) -> None:
        super().__init__(2 * width, width)

    def halved(self, x: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        x = F.pad(zero_padding(x, real), (0, 0, 0, x.shape[1] % 2))
        return self(x.reshape(len(x), -1, self.in_features)), real[:, ::2]


class PlanarSubsampler(nn.Module):
    """Convolutions over time and frequency, which know a sound again in a higher or lower voice."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(c, channels, 3, 2, 1) for c in (1, channels))
        self.out = nn.Linear(channels * BINS // 4, width)

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        x = x[..., None]
        for conv in self.convs:
            x = x * real_steps(lengths, x.shape[1])[..., None, None]
            image = x.permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)
            x = conv(image).relu_().permute(0, 2, 3, 1)
            lengths = (lengths + 1) // 2
        return 2 * self.out(x.flatten(2)), real_steps(lengths, x.shape[1])
