"""Which model a corpus can train, and what each of its rows can teach that model."""

from dataclasses import fields
from functools import cache

from s2ut.corpora.rows import Corpus, Utterance
from s2ut.models.config import S2UTConfig, TranslatorConfig, TwoPassConfig
from s2ut.progress import say
from s2ut.text.languages import Pair
from s2ut.text.normalise import normalise
from s2ut.training.examples import Example

FRAMES_A_SECOND = 50
SPARE_FRAMES = 4  # for the word boundary and EOS that frame a text, and the encoder's window


def choose_model(config: TranslatorConfig, corpora: dict[Pair, Corpus]) -> TranslatorConfig:
    """The model asked for, unless it needs target text that most rows lack."""
    if not isinstance(config, TwoPassConfig):
        return config
    for pair, corpus in corpora.items():
        for split in ("train", "dev"):
            spoken = [u for u in corpus[split] if u.source]
            written = sum(bool(u.tgt_text) for u in spoken)
            if not written or 2 * written < sum(bool(u.target) for u in spoken):
                say(
                    f"The two-pass model needs target text, which {written} of {len(spoken)} "
                    f"{split} rows of {pair} have. Training the S2UT model instead, at these sizes."
                )
                shared = {f.name: getattr(config, f.name) for f in fields(TranslatorConfig)}
                shared |= {"kind": "s2ut", "letter_decoder": config.decoder}
                return S2UTConfig(**shared)
    return config


def _unfit(u: Utterance, example: Example, config: TranslatorConfig, longest: float) -> str:
    """Why a row can't be trained on, or nothing."""
    if any(clip and clip.seconds > longest for clip in (u.source, u.target)):
        return f"a recording is longer than train.max_seconds={longest:g}"
    if max(len(example.source), len(example.target)) > longest * FRAMES_A_SECOND:
        return f"a text is too long to be said in train.max_seconds={longest:g}"
    if not isinstance(config, TwoPassConfig):
        return "" if u.source and u.target else "the S2UT model needs both recordings"
    if not example.target and not (example.speech and example.source):
        return "the two-pass model needs tgt_text, or src_audio with src_text"
    if u.target and len(example.target) + SPARE_FRAMES > u.target.seconds * FRAMES_A_SECOND:
        return "tgt_audio is too short to hold tgt_text"
    return ""


def select(
    corpora: dict[Pair, Corpus], split: str, config: TranslatorConfig, longest: float
) -> tuple[list[Example], list[tuple[str, str, str]]]:
    """A split's examples, and the place, id and reason of each row that is skipped."""
    languages, spoken = sorted({pair.target for pair in corpora}), cache(normalise)
    examples, skipped = [], []
    for pair, corpus in corpora.items():
        for u in corpus[split]:
            example = Example(
                str(pair),
                languages.index(pair.target),
                u.source.digest if u.source else "",
                u.target.digest if u.target else "",
                spoken(u.src_text, pair.source),
                spoken(u.tgt_text, pair.target),
            )
            if reason := _unfit(u, example, config, longest):
                skipped.append((u.where, u.id, reason))
            else:
                examples.append(example)
    return examples, skipped
