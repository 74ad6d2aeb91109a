"""Faster forms of PyTorch's layers, most of them for inference on a CPU."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.overrides import TorchFunctionMode


def round_up(count: int, multiple: int) -> int:
    """CPU kernels are compiled for each new shape, so training pads to a few lengths."""
    return count + -count % multiple


def padded(rows: Sequence[Any], value: int, multiple: int = 4) -> Tensor:
    """Rows of integers as one tensor."""
    batch = np.full((len(rows), round_up(max(1, *map(len, rows)), multiple)), value, np.int64)
    for index, row in enumerate(rows):
        batch[index, : len(row)] = row
    return torch.from_numpy(batch)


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
    if 1 < groups == x.shape[-1] <= 16 and torch.is_autocast_enabled("cpu"):
        with torch.autocast("cpu", enabled=False):  # oneDNN's kernel for so few may never return
            return convolve(x.float(), weight, bias, stride, padding, dilation, groups)
    image = x.unsqueeze(1).permute(0, 3, 1, 2)
    image = F.conv2d(
        image, weight.unsqueeze(2), bias, (1, stride), (0, padding), (1, dilation), groups
    )
    return image.permute(0, 2, 3, 1).squeeze(1)


class PackedLinear(nn.Module):
    """A linear layer with its weights laid out once for the processor.

    PyTorch's default (MKL) repacks them at every call and leaves AVX-512 unused on AMD's.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
        self._bias = None if bias is None else bias.detach()
        self._kernel = torch.ops.mkldnn._linear_pointwise.default

    @cached_property
    def _packed(self) -> Tensor:
        """On first use, since a network's layers for training alone never need it."""
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().contiguous())

    def forward(self, x: Tensor) -> Tensor:
        packed = self._packed
        x = x if x.dtype is packed.dtype else x.to(packed.dtype)
        return self._kernel(x, packed, self._bias, "none", [], "")


class PackedConv(nn.Module):
    """`convolve`, with its weights laid out once. `phases` spreads the channels out over time."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        spacing: tuple[int, int, int, int],
        phases: int = 1,
    ) -> None:
        super().__init__()
        stride, padding, dilation, groups = spacing
        self._shape, self._channels = (
            ([0, padding], [1, stride], [1, dilation], groups),
            len(weight) // phases,
        )
        image = weight.detach().unsqueeze(2).contiguous(memory_format=torch.channels_last)
        self._bias = None if bias is None else bias.detach()
        usual = [1, weight.shape[1] * groups, 1, 1000]
        self._packed = torch.ops.mkldnn._reorder_convolution_weight(image, *self._shape, usual)
        self._kernel = torch.ops.mkldnn._convolution_pointwise.default

    def forward(self, x: Tensor) -> Tensor:
        image = x.to(self._packed.dtype).contiguous().unsqueeze(1).permute(0, 3, 1, 2)
        image = self._kernel(image, self._packed, self._bias, *self._shape, "none", [], "")
        return image.permute(0, 2, 3, 1).reshape(len(x), -1, self._channels)


class TimeMajorConv(nn.Module):
    """For the hub's (batch, channels, time) convolutions: it keeps channels last in memory."""

    def __init__(self, conv: nn.Conv1d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias
        self.stride, self.padding, self.dilation = conv.stride, conv.padding, conv.dilation
        self.kernel_size, self.groups = conv.kernel_size, conv.groups  # models read these
        spacing = conv.stride[0], int(conv.padding[0]), conv.dilation[0], conv.groups
        self.over_time = PackedConv(conv.weight, conv.bias, spacing)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1] == 1 and self.padding == (0,) and self.dilation == (1,):  # over raw samples
            windows = x[:, 0].unfold(1, self.weight.shape[2], self.stride[0]).contiguous()
            with torch.autocast("cpu", enabled=False):  # bfloat16 would leave them eight bits
                return F.linear(windows, self.weight[:, 0], self.bias).mT
        return self.over_time(x.mT).mT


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

    def forward(self, *inputs: Tensor | None) -> Any:
        with torch.autocast("cpu", torch.bfloat16):
            result = self.stack(*inputs)
        return result.float() if isinstance(result, Tensor) else result


class attention_by_head(TorchFunctionMode):
    """For long, unmasked attention in bfloat16 on a CPU, where PyTorch's fused kernel is no faster
    than in fp32. One head's scores stay in the cache."""

    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = kwargs or {}
        is_plain = function is F.scaled_dot_product_attention and len(args) == 3
        is_plain = is_plain and options.get("attn_mask") is None and not options.get("is_causal")
        if not (is_plain and args[0].is_cpu and args[0].dtype is torch.bfloat16):
            return function(*args, **options)
        scale = options.get("scale") or args[0].shape[-1] ** -0.5
        heads = zip(*(part.flatten(0, 1).contiguous() for part in args), strict=True)
        mixed = [((query * scale) @ key.T).softmax(dim=-1) @ value for query, key, value in heads]
        return torch.stack(mixed).unflatten(0, args[0].shape[:2])


def _faster(layer: Any) -> nn.Module:
    if hasattr(layer, "packed"):
        return layer.packed()
    if type(layer) is nn.Linear:
        return PackedLinear(layer.weight, layer.bias)
    if type(layer).__name__ == "Conv1D":  # GPT-2's name for a linear layer with its axes swapped
        return PackedLinear(layer.weight.T, layer.bias)
    if type(layer).__name__ == "NewGELUActivation":  # the same function, in eight kernels
        return nn.GELU("tanh")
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
            setattr(parent, name, _faster(child))
