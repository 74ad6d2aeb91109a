"""Which hardware to use, and the fastest arithmetic that it has."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

from s2ut.batching import by_length
from s2ut.errors import UserError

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


def half_on_gpu(device: torch.device) -> torch.autocast:
    """Mixed precision for the heavy networks that don't search: fp16 keeps three more bits than
    bfloat16, and without gradients it needs no loss scaling."""
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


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


class PackedLinear(nn.Module):
    """A linear layer for inference on a CPU, still in fp32.

    PyTorch's default (MKL) repacks the weights at every call and leaves AVX-512 unused on AMD's
    processors. oneDNN does neither.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach())

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


def for_inference(network: M, device: torch.device) -> M:
    """Freeze a network and move it to `device`. It can't be trained or moved afterwards."""
    network.eval().requires_grad_(False).to(device)
    if device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        for parent in list(network.modules()):
            for name, child in parent.named_children():
                if type(child) is nn.Linear:
                    setattr(parent, name, PackedLinear(child))
    return network
