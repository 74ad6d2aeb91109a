"""AdamW and Muon, as the parts of fairseq's composite optimiser."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import MISSING
from torch import Tensor, nn

from s2ut.devices import autocast

ADAMW, MUON = "s2ut_adamw", "s2ut_muon"
"""The second is also the name of its group of weights."""
MOMENTUM = 0.95
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315


@dataclass
class OptimiserConfig(FairseqDataclass):
    lr: list[float] = MISSING
    betas: list[float] = MISSING
    weight_decay: float = 0.0
    precision: str = "auto"


def assign_optimiser(weights: Iterable[Tensor], group: str) -> None:
    """Name the optimiser that moves these weights."""
    for weight in weights:
        vars(weight)["param_group"] = group


def assign_muon(network: nn.Module, *layers: type[nn.Module]) -> None:
    """To the matrices in such layers. Not to tables, whose rows learn at their own pace."""
    parts = (part for part in network.modules() if isinstance(part, layers))
    assign_optimiser((w for part in parts for w in part.parameters() if w.ndim == 2), MUON)


@register_optimizer(ADAMW, dataclass=OptimiserConfig)
class FusedAdamW(FairseqOptimizer):
    """fairseq's own Adam is a Python loop over the weights. PyTorch's is one kernel."""

    def __init__(self, cfg: OptimiserConfig, params: Iterable[nn.Parameter]) -> None:
        super().__init__(cfg)
        betas = cfg.betas[0], cfg.betas[1]
        self._optimizer = torch.optim.AdamW(
            params, cfg.lr[0], betas, weight_decay=cfg.weight_decay, fused=True
        )


def orthogonalised(matrices: Tensor) -> Tensor:
    """(count, rows, columns), each with its singular values brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).contiguous()
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan et al. 2024), in steps of about AdamW's size.

    PyTorch's takes one matrix at a time, and always in bfloat16, which most CPUs only emulate.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        [group], alike = self.param_groups, defaultdict(list)
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            alike[weight.shape].append(weight)
            if not self.state[weight]:
                self.state[weight]["mean"] = torch.zeros_like(weight)
        for shape, weights in alike.items():
            means, gradients = [self.state[w]["mean"] for w in weights], [w.grad for w in weights]
            torch._foreach_lerp_(means, gradients, 1 - MOMENTUM)
            ahead = torch.stack(gradients).lerp_(torch.stack(means), MOMENTUM)
            with autocast(ahead.device, group["precision"]):
                steps = orthogonalised(ahead).unbind()
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(weights, steps, alpha=-group["lr"] * 0.2 * max(shape) ** 0.5)


@register_optimizer(MUON, dataclass=OptimiserConfig)
class FairseqMuon(FairseqOptimizer):
    def __init__(self, cfg: OptimiserConfig, params: Iterable[nn.Parameter]) -> None:
        super().__init__(cfg)
        settings = {"lr": cfg.lr[0], "weight_decay": cfg.weight_decay, "precision": cfg.precision}
        self._optimizer = Muon(params, settings)
