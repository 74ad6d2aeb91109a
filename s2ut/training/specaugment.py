"""SpecAugment for a whole batch, on its device and from the seed that fairseq sets per update."""

import torch
from torch import Tensor

from s2ut.training.config import SpecAugmentConfig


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
