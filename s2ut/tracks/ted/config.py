"""The settings of `s2ut ted train-mt` and `train-asr`: those of a run, and these."""

from dataclasses import dataclass, field

from s2ut.recipe.config import Settings


@dataclass
class TedConfig:
    other: str | None = None
    """Text from outside the domain: a file, or a folder of them."""
    keep: float = 0.5
    """The share of it to train on: the sentences that most resemble the talks."""
    text: str | None = None
    """The talks' text, for a recogniser's language model, besides its own transcripts."""
    tune_updates: int = 5000
    """After training on the other text, how long to go on with the talks alone."""
    tune_lr: float = 3e-4
    speech_input: bool = False
    """Train the translator on text as a recogniser writes it, so that nothing needs restoring."""


@dataclass
class TedSettings(Settings):
    ted: TedConfig = field(default_factory=TedConfig)
