"""Weights on disk, as safetensors: opening them runs no code."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from s2ut.errors import UserError
from s2ut.formats.files import replacing


def save_weights(path: Path, weights: Mapping[str, Tensor], codebooks: Sequence[str] = ()) -> None:
    """`codebooks`: the fingerprints of those whose units these weights were trained on."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(tensors, {"codebooks": " ".join(codebooks)}))


class without_initialising(TorchFunctionMode):
    """Build a network whose weights are about to be loaded, without drawing random ones first."""

    DRAWS = frozenset({"uniform_", "normal_", "kaiming_uniform_"})

    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(function, "__name__", "") in self.DRAWS:
            return args[0] if args else kwargs["tensor"]
        return function(*args, **kwargs)


def load_weights(module: nn.Module, path: Path, codebooks: Sequence[str]) -> None:
    """Refuses weights that were trained on other units: they would speak fluent gibberish."""
    try:
        with safe_open(path, "pt") as file:
            found = (file.metadata() or {}).get("codebooks", "").split()
        if found != list(codebooks):
            raise UserError(
                f"{path} was trained on the codebook {' '.join(found) or '(none)'}, "
                f"but this model's is {' '.join(codebooks)}"
            )
        module.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(f"{path} is missing or damaged: {reason}") from error


def average_weights(paths: Sequence[Path]) -> dict[str, Tensor]:
    mean = load_file(paths[0])
    for count, path in enumerate(paths[1:], 2):
        for name, tensor in load_file(path).items():
            if tensor.is_floating_point():
                mean[name] = mean[name].lerp(tensor, 1 / count)
    return mean
