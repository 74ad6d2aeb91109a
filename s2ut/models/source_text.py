"""What the two-pass model learns from the source's text: its letters, then its subwords."""

import torch.nn.functional as F
from torch import Tensor, nn

from s2ut.models.layers import embedding
from s2ut.models.losses import Loss, ctc, lengths_of
from s2ut.models.spelling import Spelling
from s2ut.models.transformer import Memory
from s2ut.text.vocabulary import Vocabulary


class SourceText(nn.Module):
    """Letters teach the encoder to hear, and soon. Subwords are what the decoder translates.

    One table both scores subwords and embeds them, so speech and text reach the top layers alike.
    """

    def __init__(self, subwords: Vocabulary, width: int) -> None:
        super().__init__()
        self.spelling = Spelling(subwords)
        self.letters = nn.Linear(width, len(self.spelling.letters))
        self.embed = embedding(len(subwords), width)
        self.scale = width**0.5

    def written(self, subwords: Tensor) -> Tensor:
        return self.embed(subwords) * self.scale

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.embed.weight)

    def guessed(self, logits: Tensor) -> Tensor:
        """Like `written`, for the subwords that CTC may be hearing."""
        return logits.detach().softmax(dim=-1) @ self.embed.weight * self.scale

    def losses(self, taps: list[Memory], subwords: Tensor, weight: float) -> dict[str, Loss]:
        """`taps`: the states to read letters from, and the subwords' logits."""
        if not lengths_of(subwords).any():
            return {}
        (low, heard), (letters, _) = taps, self.spelling(subwords)
        return {
            "source_letters": ctc(self.letters(low.states), low.real.sum(dim=1), letters, weight),
            "source_subwords": ctc(heard.states, heard.real.sum(dim=1), subwords, weight),
        }
