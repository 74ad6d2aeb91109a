"""Which hardware to use, and the fastest arithmetic that it has."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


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
