"""Faster forms of PyTorch's layers, most of them for inference on a CPU."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: int,
    padding: int,
    dilation: int = 1,
    groups: int = 1,
) -> Tensor:
    """Over (batch, time, channels), as an image of one row with its channels last."""
    image = x.unsqueeze(1).permute(0, 3, 1, 2)
    image = F.conv2d(
        image, weight.unsqueeze(2), bias, (1, stride), (0, padding), (1, dilation), groups
    )
    return image.permute(0, 2, 3, 1).squeeze(1)


class PackedLinear(nn.Module):
    """A linear layer with its weights laid out once for the processor.

    PyTorch's default (MKL) repacks them at every call and leaves AVX-512 unused on AMD's.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self._bias = None if linear.bias is None else linear.bias.detach()
        self._kernel = torch.ops.mkldnn._linear_pointwise.default

    @cached_property
    def _packed(self) -> Tensor:
        """On first use, since a network's layers for training alone never need it."""
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach())

    def forward(self, x: Tensor) -> Tensor:
        packed = self._packed
        x = x if x.dtype is packed.dtype else x.to(packed.dtype)
        return self._kernel(x, packed, self._bias, "none", [], "")


class TimeMajorConv(nn.Module):
    """For the hub's (batch, channels, time) convolutions: it keeps channels last in memory."""

    def __init__(self, conv: nn.Conv1d) -> None:
        super().__init__()
        self.weight, self.bias, self.groups = conv.weight, conv.bias, conv.groups
        self.stride, self.padding, self.dilation = conv.stride, conv.padding, conv.dilation

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1] == 1 and self.padding == (0,) and self.dilation == (1,):  # over raw samples
            windows = x[:, 0].unfold(1, self.weight.shape[2], self.stride[0]).contiguous()
            with torch.autocast("cpu", enabled=False):  # bfloat16 would leave them eight bits
                return F.linear(windows, self.weight[:, 0], self.bias).mT
        spacing = self.stride[0], int(self.padding[0]), self.dilation[0]
        return convolve(x.mT.contiguous(), self.weight, self.bias, *spacing, self.groups).mT


class TimeNorm(nn.Module):
    """A group norm with a group for each channel, which keeps channels last in memory too."""

    def __init__(self, norm: nn.GroupNorm) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = norm.weight, norm.bias, norm.eps

    def forward(self, x: Tensor) -> Tensor:
        image = x.mT.contiguous().unsqueeze(1).permute(0, 3, 1, 2)
        return F.group_norm(image, len(self.weight), self.weight, self.bias, self.eps).squeeze(2)


class InBfloat16(nn.Module):
    """A stack of layers in mixed precision. Those from or to raw samples stay in fp32."""

    def __init__(self, stack: nn.Module) -> None:
        super().__init__()
        self.stack = stack
        for layer in stack.modules():
            if (
                isinstance(layer, nn.Conv1d | nn.ConvTranspose1d | nn.Linear)
                and 1 not in layer.weight.shape[:2]
            ):
                layer.bfloat16()

    def forward(self, *inputs: Tensor | None) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return self.stack(*inputs).float()


def _faster(layer: nn.Module) -> nn.Module:
    if type(layer) is nn.Linear:
        return PackedLinear(layer)
    if type(layer) is nn.Conv1d and layer.padding_mode == "zeros" and layer.padding != "same":
        return TimeMajorConv(layer)
    if type(layer) is nn.GroupNorm and layer.num_groups == layer.num_channels and layer.affine:
        return TimeNorm(layer)
    return layer


def speed_up(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if parametrize.is_parametrized(child, "weight"):  # else it is worked out at each call
                parametrize.remove_parametrizations(child, "weight")
            if isinstance(child, nn.Conv1d):  # channels last in its weights too
                child.weight.data = child.weight.data.mT.contiguous().mT
            setattr(parent, name, _faster(child))
