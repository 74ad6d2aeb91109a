"""Which frames of the target speech belong to which letter, learnt from the pairs alone."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.audio.alignment import best_durations
from s2ut.models.layers import Conv, embedding, zero_padding
from s2ut.text.vocabulary import PAD

NEVER = -1e4


class Aligner(nn.Module):
    """A left-to-right hidden Markov model in which each letter emits units.

    It sees only a letter and its neighbours. With more context it could explain any alignment,
    and would settle on one that has nothing to do with the sounds.
    """

    def __init__(self, letters: int, units: int, width: int) -> None:
        super().__init__()
        self.embed = embedding(letters, width)
        self.context = Conv(width, width, 3)
        self.emit = nn.Linear(width, units)

    def forward(self, letters: Tensor, units: Tensor) -> tuple[Tensor, Tensor]:
        """The negative log-likelihood over all paths, and the best path's durations."""
        real, heard = letters != PAD, units != PAD
        counts, frames = real.sum(dim=1), heard.sum(dim=1)
        x = zero_padding(self.embed(letters) * self.embed.embedding_dim**0.5, real)
        emissions = self.emit(x + F.relu(self.context(x))).float().log_softmax(dim=-1)
        scores = emissions.mT.gather(1, units[..., None].expand(-1, -1, letters.shape[1]))
        scores = scores.masked_fill(~real[:, None], NEVER)

        # CTC over the labels 1, 2, 3... with an impossible blank sums over exactly these paths.
        # It wants each frame normalised, so the normaliser is taken out and added back.
        normaliser = scores.logsumexp(dim=-1, keepdim=True)
        log_probs = F.pad(scores - normaliser, (1, 0), value=NEVER).transpose(0, 1)
        labels = torch.arange(1, letters.shape[1] + 1, device=letters.device).expand_as(letters)
        paths = F.ctc_loss(log_probs, labels, frames, counts, reduction="sum", zero_infinity=True)
        loss = paths - (normaliser.squeeze(-1) * heard).sum()

        arrays = (tensor.detach().cpu().numpy() for tensor in (scores, frames, counts))
        return loss, torch.from_numpy(best_durations(*arrays)).to(letters.device)
