"""Which hardware to use, and the fastest arithmetic that it has."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import nn

from s2ut.batching import by_length
from s2ut.errors import UserError
from s2ut.kernels import InBfloat16, speed_up

M = TypeVar("M", bound=nn.Module)
T = TypeVar("T")
R = TypeVar("R")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware itself multiplies in bfloat16. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Mixed precision for `bf16`, and for `auto` on hardware that has it."""
    enabled = precision == "bf16" or (precision == "auto" and has_bf16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


@contextmanager
def exact_inference() -> Iterator[None]:
    """No gradients, and true fp32: by default, cuDNN's convolutions keep only TF32's ten bits."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def _may_round() -> bool:
    return not os.environ.get("S2UT_FP32")


def bf16_on_cpu(stack: nn.Module, device: torch.device) -> Any:
    """For a stack that sees one clip at a time, so that rounding can't make a batch matter."""
    worthwhile = device.type == "cpu" and has_bf16(device) and _may_round()
    return InBfloat16(stack) if worthwhile else stack


def half_on_gpu(device: torch.device) -> torch.autocast:
    """Mixed precision for the heavy networks that don't search: fp16 keeps three more bits than
    bfloat16, and without gradients it needs no loss scaling."""
    return torch.autocast(
        device.type, torch.float16, enabled=device.type == "cuda" and _may_round()
    )


def batch_budget(device: torch.device, on_cpu: float, a_gigabyte: float) -> int:
    """A batch's size: on a CPU what suits its cache, and on a GPU what suits its memory."""
    if device.type != "cuda":
        return int(on_cpu)
    return int(a_gigabyte * torch.cuda.get_device_properties(device).total_memory / 2**30)


def in_batches(
    function: Callable[[list[T]], Iterable[R]],
    items: Sequence[T],
    budget: int,
    length: Callable[[T], int] = len,  # type: ignore[assignment]
) -> list[R]:
    """Apply `function` to batches of like length, and return its results in the items' order.

    When a batch doesn't fit in memory, it and those after it are made half as large.
    """
    results: dict[int, R] = {}
    while left := [index for index in range(len(items)) if index not in results]:
        lengths = [max(length(items[index]), 1) for index in left]
        for places in by_length(lengths, budget):
            batch = [left[place] for place in places]
            try:
                with exact_inference():
                    results.update(zip(batch, function([items[i] for i in batch]), strict=True))
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise UserError("Even one input doesn't fit in the GPU's memory") from error
                budget = len(batch) * lengths[places[-1]] // 2
                break
    return [results[index] for index in range(len(items))]


def for_inference(network: M, device: torch.device) -> M:
    """Freeze a network and move it to `device`. It can't be trained or moved afterwards."""
    network.eval().requires_grad_(False).to(device)
    if device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        speed_up(network)
    return network
