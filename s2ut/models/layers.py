"""Building blocks. Sequences are (batch, time, channels) throughout, padded on the right."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.kernels import PackedConv, convolve, round_up
from s2ut.text.vocabulary import PAD


def real_steps(lengths: Tensor, steps: int) -> Tensor:
    """(batch, steps): true where a step is not padding."""
    return torch.arange(steps, device=lengths.device) < lengths[:, None]


def zero_padding(x: Tensor, real: Tensor | None) -> Tensor:
    """Make the padding look to a convolution like the end of a clip on its own."""
    return x if real is None else x * real[..., None]


def attention_bias(visible: Tensor) -> Tensor:
    return torch.where(visible, 0.0, -math.inf)


def sinusoids(first: int, count: int, width: int, device: torch.device) -> Tensor:
    """(count, width) positions. As in fairseq: sines then cosines, counted from 2."""
    half = width // 2
    rates = torch.exp(torch.arange(half, device=device) * -(math.log(10000) / (half - 1)))
    angles = torch.arange(first + 2, first + 2 + count, device=device)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def embedding(count: int, width: int) -> nn.Embedding:
    table = nn.Embedding(count, width, padding_idx=PAD)
    nn.init.normal_(table.weight, std=width**-0.5)
    nn.init.zeros_(table.weight[PAD])
    return table


class Dropout(nn.Dropout):
    """On a CPU, drawing the mask is most of dropout's cost, so each draw serves four elements."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.p:
            return x
        if x.device.type != "cpu":
            return super().forward(x)
        draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        shorts = draws.view(torch.int16)[: x.numel()].view(x.shape)
        keep = shorts.ge_(round(self.p * 2**16) - 2**15).to(x.dtype)
        return x * keep * (1 / (1 - self.p))


class Conv(nn.Conv1d):
    """A centred convolution over (batch, time, channels), the layout that the hardware prefers."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        padding = dilation * (kernel - 1) // 2
        super().__init__(inputs, outputs, kernel, stride, padding, dilation, groups)
        self.spacing = stride, padding, dilation, groups

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.bias, *self.spacing)

    def packed(self) -> nn.Module:
        return PackedConv(self.weight, self.bias, self.spacing)


class DurationPredictor(nn.Module):
    """How many frames each step lasts (Ren et al. 2021), learnt as log(1 + frames)."""

    def __init__(self, inputs: int, channels: int, dropout: float) -> None:
        super().__init__()
        self.conv1, self.ln1 = Conv(inputs, channels, 3), nn.LayerNorm(channels)
        self.conv2, self.ln2 = Conv(channels, channels, 3), nn.LayerNorm(channels)
        self.dropout = Dropout(dropout)
        self.proj = nn.Linear(channels, 1)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        for conv, norm in ((self.conv1, self.ln1), (self.conv2, self.ln2)):
            x = self.dropout(norm(F.relu(conv(zero_padding(x, real)))))
        return self.proj(x).squeeze(-1).float()

    def loss(self, x: Tensor, real: Tensor, durations: Tensor) -> Tensor:
        """The squared error, summed over the real steps."""
        return ((self(x, real) - durations.log1p()).square() * real).sum()

    def predict(self, x: Tensor, real: Tensor, longest: int = 1000) -> Tensor:
        return self(x, real).expm1().round().clamp(1, longest).long() * real


class MeanDurationPredictor(DurationPredictor):
    """Keeps the speaker's pace. Most units last one frame or two, so rounding each one's typical
    length hurries speech by nearly a tenth. This learns the means, and rounds their running sum."""

    def loss(self, x: Tensor, real: Tensor, durations: Tensor) -> Tensor:
        logs = self(x, real)
        return (
            F.poisson_nll_loss(logs, durations.float(), full=True, reduction="none") * real
        ).sum()

    def predict(self, x: Tensor, real: Tensor, longest: int = 1000) -> Tensor:
        ends = (self(x, real).exp().clamp(1, longest).double().cumsum(dim=1) + 0.5).long()
        return F.pad(ends, (1, 0)).diff().clamp(min=1) * real


def stretch(x: Tensor, durations: Tensor, multiple: int = 1) -> tuple[Tensor, Tensor, Tensor]:
    """Repeat each step for its duration.

    Returns the frames, which of them are real, and the step that each one came from.
    """
    ends = durations.cumsum(dim=1)
    frames = torch.arange(round_up(int(ends.max()), multiple), device=x.device).repeat(len(x), 1)
    steps = torch.searchsorted(ends, frames, right=True).clamp(max=x.shape[1] - 1)
    rows = torch.arange(len(x), device=x.device)[:, None] * x.shape[1]
    stretched = x.flatten(0, 1).index_select(0, (rows + steps).flatten())
    return stretched.unflatten(0, steps.shape), frames < ends[:, -1:], steps


def places(durations: Tensor, steps: Tensor) -> Tensor:
    """After `stretch`: how many frames of the same step come before each frame."""
    starts = (durations.cumsum(dim=1) - durations).gather(1, steps)
    return torch.arange(steps.shape[1], device=steps.device) - starts
