"""HuBERT (Hsu et al. 2021), with the head that pretrains it to label masked frames."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.models.losses import Loss
from s2ut.pretrained.hub import transformers
from s2ut.units.runs import HOP, WINDOW


def hubert_model(fields: dict[str, Any]) -> Any:
    """The hub's own class, so that the result opens wherever a HuBERT does."""
    library = transformers()
    return library.HubertModel(library.HubertConfig(**fields))


class MaskedPrediction(nn.Module):
    def __init__(self, hubert: Any, labels: int) -> None:
        super().__init__()
        self.hubert, self.head = hubert, nn.Linear(hubert.config.hidden_size, labels)

    def losses(
        self, wave: Tensor, labels: Tensor, starts: float, span: int, unmasked_weight: float
    ) -> dict[str, Loss]:
        """`wave`: (batch, frames * HOP). `labels`: (batch, frames)."""
        # Dev's masks are the same at each validation, so that its losses compare.
        rng = None if self.training else torch.Generator(wave.device).manual_seed(0)
        begins = torch.rand(labels.shape, generator=rng, device=wave.device) < starts
        masked = F.max_pool1d(F.pad(begins.float(), (span - 1, 0)), span, stride=1) > 0
        states = self.hubert(F.pad(wave, (0, WINDOW - HOP)), mask_time_indices=masked)[0]
        each = F.cross_entropy(self.head(states).float().mT, labels, reduction="none")
        return {
            "masked": Loss((each * masked).sum(), masked.sum()),
            "unmasked": Loss((each * ~masked).sum(), (~masked).sum(), unmasked_weight),
        }
