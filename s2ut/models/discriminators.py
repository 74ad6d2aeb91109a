"""HiFi-GAN's two discriminators and its mel spectrogram (Kong et al. 2020). Only for training."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm, weight_norm

from s2ut.audio.files import RATE
from s2ut.models.layers import Conv
from s2ut.models.vocoder import SLOPE

PERIODS = (2, 3, 5, 7, 11)
WIDEST = 1024
# Each layer's (channels, kernel, stride, groups), at the published width.
PERIOD_LAYERS = [(32, 5, 3, 1), (128, 5, 3, 1), (512, 5, 3, 1), (1024, 5, 3, 1), (1024, 5, 1, 1)]
SCALE_LAYERS = [
    (128, 15, 1, 1),
    (128, 41, 2, 4),
    (256, 41, 2, 16),
    (512, 41, 4, 16),
    (1024, 41, 4, 16),
    (1024, 41, 1, 16),
    (1024, 5, 1, 1),
]


class Judge(nn.Module):
    def __init__(
        self,
        layers: list[tuple[int, int, int, int]],
        shrink: int,
        norm: Callable[[nn.Module], nn.Module],
    ) -> None:
        super().__init__()
        self.convs, inputs = nn.ModuleList(), 1
        for channels, kernel, stride, groups in layers:
            outputs, groups = channels // shrink, max(groups // shrink, 1)
            self.convs.append(norm(Conv(inputs, outputs, kernel, stride, groups=groups)))
            inputs = outputs
        self.verdict = norm(Conv(inputs, 1, 3))

    def forward(self, signal: Tensor) -> list[Tensor]:
        """Every layer's features for (batch, time), the last being the verdict."""
        features = [signal[..., None]]
        for conv in self.convs:
            features.append(F.leaky_relu(conv(features[-1]), SLOPE))
        return [*features[1:], self.verdict(features[-1])]


class Discriminators(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        shrink = WIDEST // channels
        norms = spectral_norm, weight_norm, weight_norm
        self.periods = nn.ModuleList(Judge(PERIOD_LAYERS, shrink, weight_norm) for _ in PERIODS)
        self.scales = nn.ModuleList(Judge(SCALE_LAYERS, shrink, norm) for norm in norms)

    def forward(self, wave: Tensor) -> list[list[Tensor]]:
        results = []
        for period, judge in zip(PERIODS, self.periods, strict=True):
            padded = F.pad(wave, (0, -wave.shape[1] % period), mode="reflect")
            # Each phase of the period is judged as a signal of its own.
            results.append(judge(padded.unflatten(1, (-1, period)).mT.flatten(0, 1)))
        for judge in self.scales:
            results.append(judge(wave))
            wave = F.avg_pool1d(wave, 4, 2, padding=2)
        return results


class LogMel(nn.Module):
    window: Tensor
    filters: Tensor
    FFT, HOP, BINS = 1024, 256, 80

    def __init__(self) -> None:
        from transformers.audio_utils import mel_filter_bank

        super().__init__()
        bank = mel_filter_bank(self.FFT // 2 + 1, self.BINS, 0, RATE / 2, RATE, "slaney", "slaney")
        self.register_buffer("filters", torch.from_numpy(bank).float(), persistent=False)
        self.register_buffer("window", torch.hann_window(self.FFT), persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        edge = (self.FFT - self.HOP) // 2
        with torch.autocast(wave.device.type, enabled=False):
            frames = F.pad(wave, (edge, edge), mode="reflect").unfold(1, self.FFT, self.HOP)
            real, imaginary = torch.view_as_real(torch.fft.rfft(frames * self.window)).unbind(-1)
            size = (real.square() + imaginary.square() + 1e-9).sqrt()
            return (size @ self.filters).clamp(min=1e-5).log()
