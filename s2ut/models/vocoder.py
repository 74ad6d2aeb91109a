"""Units to a waveform: a duration predictor and one of two generators."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.devices import half_on_gpu
from s2ut.kernels import PackedConv, convolve
from s2ut.models.config import GeneratorConfig
from s2ut.models.layers import Conv, DurationPredictor, MeanDurationPredictor, stretch, zero_padding
from s2ut.units.runs import HOP

SLOPE = 0.1


class Upsample(nn.ConvTranspose1d):
    """A transposed convolution over (batch, time, channels).

    It is computed as a plain one with a set of channels for each phase, which is much faster.
    """

    def _as_plain(self) -> tuple[Tensor, Tensor | None, tuple[int, int, int, int]]:
        rate, padding = self.stride[0], int(self.padding[0])
        reach = -(-padding // rate)
        taps = F.pad(self.weight, (reach * rate - padding,) * 2).unflatten(2, (-1, rate)).flip(2)
        bias = None if self.bias is None else self.bias.repeat(rate)
        return taps.permute(3, 1, 2, 0).flatten(0, 1).mT, bias, (1, reach, 1, 1)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        weight, bias, spacing = self._as_plain()
        return convolve(x, weight, bias, *spacing).reshape(len(x), -1, self.out_channels)

    def packed(self) -> nn.Module:
        return PackedConv(*self._as_plain(), phases=self.stride[0])


class ResBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, dilations: list[int]) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(Conv(channels, channels, kernel, dilation=d) for d in dilations)
        self.convs2 = nn.ModuleList(Conv(channels, channels, kernel) for _ in dilations)

    def forward(self, x: Tensor, real: Tensor | None) -> Tensor:
        for wide, narrow in zip(self.convs1, self.convs2, strict=True):
            y = wide(zero_padding(F.leaky_relu(x, SLOPE), real))
            x = narrow(zero_padding(F.leaky_relu_(y, SLOPE), real)).add_(x)
        return x


class HiFiGAN(nn.Module):
    """The generator of Kong et al. (2020), as Polyak et al. (2021) feed it units."""

    CPU_BATCH = 1
    """Units to a batch. At the sample rate, one clip already fills a CPU's cache."""

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        channels, self.rates = config.channels, config.upsample_rates
        self.conv_pre = Conv(config.embedding, channels, 7)
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        for rate, kernel in zip(self.rates, config.upsample_kernels, strict=True):
            self.ups.append(Upsample(channels, channels // 2, kernel, rate, (kernel - rate) // 2))
            channels //= 2
            for size in config.resblock_kernels:
                self.resblocks.append(ResBlock(channels, size, config.resblock_dilations))
        self.conv_post = Conv(channels, 1, 7)

    def forward(self, x: Tensor, real: Tensor | None) -> Tensor:
        x = self.conv_pre(zero_padding(x, real))
        count = len(self.resblocks) // len(self.ups)
        for stage, (rate, up) in enumerate(zip(self.rates, self.ups, strict=True)):
            x = up(zero_padding(F.leaky_relu(x, SLOPE), real))
            real = None if real is None else real.repeat_interleave(rate, dim=1)
            first, *others = self.resblocks[stage * count : (stage + 1) * count]
            x = sum((block(x, real) for block in others), first(x, real)) / count
        x = zero_padding(F.leaky_relu(x, 0.01), real)
        # bfloat16's eight bits would be heard as noise in the samples themselves.
        with torch.autocast(x.device.type, enabled=False):
            return self.conv_post(x.float()).squeeze(-1).tanh()


class LightBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = Conv(channels, channels, 7, groups=channels)
        self.norm = nn.LayerNorm(channels)
        self.up = nn.Linear(channels, 3 * channels)
        self.down = nn.Linear(3 * channels, channels)

    def forward(self, x: Tensor, real: Tensor | None) -> Tensor:
        return x + self.down(F.gelu(self.up(self.norm(self.conv(zero_padding(x, real))))))


class Light(nn.Module):
    """ConvNeXt blocks at the units' rate, then an inverse STFT, after Vocos (Siuzdak 2024)."""

    window: Tensor
    CPU_BATCH = 800
    SPECTRA = 2  # for each unit frame
    OVERLAP = 4
    STEP = HOP // SPECTRA
    FFT = OVERLAP * STEP

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.conv_pre = Conv(config.embedding, config.channels, 5)
        self.blocks = nn.ModuleList(LightBlock(config.channels) for _ in range(config.light_layers))
        self.norm = nn.LayerNorm(config.channels)
        self.head = nn.Linear(config.channels, self.SPECTRA * (self.FFT + 2))
        self.register_buffer("window", torch.hann_window(self.FFT), persistent=False)

    def forward(self, x: Tensor, real: Tensor | None) -> Tensor:
        x = self.conv_pre(zero_padding(x, real)).float()
        for block in self.blocks:
            x = block(x, real)
        level, phase = self.head(self.norm(x)).float().unflatten(-1, (2, -1)).unbind(dim=-2)
        size = zero_padding(level.clamp(max=math.log(1000)).exp(), real)
        spectra = torch.complex(size * phase.cos(), size * phase.sin())
        pieces = torch.fft.irfft(spectra.reshape(len(x), -1, self.FFT // 2 + 1)) * self.window
        # Overlap and add. `torch.istft` would divide by an envelope that depends on the padding.
        quarters = pieces.unflatten(-1, (self.OVERLAP, self.STEP)).unbind(dim=2)
        shifted = [F.pad(q, (0, 0, i, self.OVERLAP - 1 - i)) for i, q in enumerate(quarters)]
        edge = (self.FFT - self.STEP) // 2
        return sum(shifted[1:], shifted[0]).flatten(1)[:, edge:-edge]


GENERATORS: dict[str, type[HiFiGAN | Light]] = {"hifigan": HiFiGAN, "light": Light}


class Vocoder(nn.Module):
    def __init__(self, config: GeneratorConfig, clusters: int, voices: int = 1) -> None:
        super().__init__()
        self.embed = nn.Embedding(clusters, config.embedding)
        predictor = DurationPredictor if config.kind == "hifigan" else MeanDurationPredictor
        self.durations = predictor(
            config.embedding, config.duration_channels, config.duration_dropout
        )
        self.voices = nn.Embedding(voices, config.embedding) if voices > 1 else None
        inputs = config.embedding if self.voices is None else 2 * config.embedding
        self.generator = GENERATORS[config.kind](replace(config, embedding=inputs))

    def _generate(self, x: Tensor, real: Tensor | None, voice: Tensor) -> Tensor:
        if self.voices is not None:
            x = torch.cat([x, self.voices(voice)[:, None].expand_as(x)], dim=-1)
        return self.generator(x, real)

    def forward(self, frames: Tensor, voice: Tensor) -> Tensor:
        """(batch, frames) units, one every 20 ms -> (batch, frames * 320) samples."""
        return self._generate(self.embed(frames), None, voice)

    def speak(self, units: Tensor, real: Tensor, voice: int = 0) -> list[Tensor]:
        """The waveform of each padded row of collapsed units, at the predicted durations."""
        x = self.embed(units)
        x, real, _ = stretch(x, self.durations.predict(x, real))
        with half_on_gpu(x.device):
            waves = self._generate(x, None if real.all() else real, units.new_tensor([voice]))
        return [w[: n * HOP] for w, n in zip(waves, real.sum(dim=1).tolist(), strict=True)]
