"""Augmenting a batch of filterbanks, on its device, from the seed that fairseq sets."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from s2ut.audio.filterbank import SOFT_SCALE
from s2ut.kernels import round_up
from s2ut.models.layers import real_steps, zero_padding
from s2ut.training.config import PerturbConfig, SpecAugmentConfig


def _unmasked(sizes: Tensor, widest: Tensor, count: int, steps: int) -> Tensor:
    """(batch, steps): false inside `count` random spans, each within its row's size."""
    widths = (torch.rand(count, len(sizes), device=sizes.device) * widest).floor()
    starts = (torch.rand_like(widths) * (sizes - widths + 1)).floor()
    offsets = torch.arange(steps, device=sizes.device) - starts[..., None]
    return ~((offsets >= 0) & (offsets < widths[..., None])).any(dim=0)


def specaugment(speech: Tensor, frames: Tensor, config: SpecAugmentConfig) -> Tensor:
    """Masks are zero, which is the mean of normalised filterbanks."""
    _, steps, bins = speech.shape
    widest = (frames * config.time_share).clamp(max=config.time_width)
    times = _unmasked(frames, widest, config.time_masks, steps)
    sizes = torch.full_like(frames, bins)
    bands = _unmasked(sizes, sizes.clamp(max=config.frequency_width), config.frequency_masks, bins)
    return speech * times[..., None] * bands[:, None]


def _curves(speech: Tensor, terms: int) -> Tensor:
    """(batch, 1, bins): a smooth random curve over frequency for each row, of variance 1."""
    rows, _, bins = speech.shape
    places = (torch.arange(bins, device=speech.device) + 0.5) * math.pi / bins
    cosines = (torch.arange(1, terms + 1, device=speech.device)[:, None] * places).cos()
    weights = torch.randn(rows, terms, 1, device=speech.device)
    return (weights * cosines).sum(dim=1, keepdim=True) * (2 / terms) ** 0.5


def _warp(speech: Tensor, shift: float) -> Tensor:
    rows, _, bins = speech.shape
    knots = shift * (
        speech.new_empty(rows, 1, 5).normal_() + speech.new_empty(rows, 1, 1).normal_()
    )
    knots[..., 0] = 0
    shifts = F.interpolate(knots, bins, mode="linear", align_corners=True)
    places = (torch.arange(bins, device=speech.device) + shifts).clamp(0, bins - 1.001)
    below = places.long().expand_as(speech)
    return speech.gather(2, below).lerp(speech.gather(2, below + 1), places.frac())


def _retime(speech: Tensor, frames: Tensor, tempo: float) -> tuple[Tensor, Tensor]:
    # Mostly one factor for the batch, which keeps its rows alike in length and its padding small.
    draws = speech.new_empty(len(speech) + 1).uniform_(-tempo, tempo)
    stretched = (frames * (0.75 * draws[0] + 0.25 * draws[1:]).exp()).ceil().long()
    steps = torch.arange(round_up(int(stretched.max()), 16), device=speech.device)
    origins = (steps * frames[:, None] // stretched[:, None]).clamp(max=speech.shape[1] - 1)
    return speech[torch.arange(len(speech), device=speech.device)[:, None], origins], stretched


def _add_noise(speech: Tensor, frames: Tensor, share: float) -> Tensor:
    rows, steps, bins = speech.shape
    power, draws = speech * SOFT_SCALE, torch.rand(2, rows, 1, 1, device=speech.device)
    level = power.amax(dim=(1, 2), keepdim=True) - 4 - 10 * draws[0]
    noise = level + _curves(speech, 3) + 0.5 * torch.randn_like(speech)
    noisy = zero_padding(torch.logaddexp(power, noise) / SOFT_SCALE, real_steps(frames, steps))
    mean = noisy.sum(dim=(1, 2), keepdim=True) / (frames[:, None, None] * bins)
    return torch.where(draws[1] < share, noisy - mean, speech)


def perturb(speech: Tensor, frames: Tensor, config: PerturbConfig) -> tuple[Tensor, Tensor]:
    """The changed filterbanks, and their new lengths."""
    if config.colour:
        speech = speech + _curves(speech, 7) * config.colour / SOFT_SCALE
    if config.warp:
        speech = _warp(speech, config.warp)
    if config.tempo:
        speech, frames = _retime(speech, frames, config.tempo)
    if config.noise:
        speech = _add_noise(speech, frames, config.noise)
    return speech, frames
