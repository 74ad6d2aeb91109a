"""Which model a corpus can train, and what each of its rows can teach that model."""

from collections.abc import Collection
from dataclasses import fields, replace
from functools import cache
from typing import Any

from s2ut.corpora.rows import Corpus, Utterance
from s2ut.models.config import PretrainedConfig, S2UTConfig, TranslatorConfig, TwoPassConfig
from s2ut.progress import say
from s2ut.text.languages import Pair
from s2ut.text.normalise import normalise
from s2ut.training.examples import Example

FRAMES_A_SECOND = 50
SPARE_FRAMES = 4  # for the word boundary and EOS that frame a text, and the encoder's window


NEEDS = {
    "recogniser": ("speech", "target"),
    "text_translator": ("source", "target"),
    "synthesiser": ("target", "units"),
    "language_model": ("target",),
}
"""The fields of an example that each of the networks for one step reads."""


def _shared(config: TranslatorConfig) -> dict[str, Any]:
    return {field.name: getattr(config, field.name) for field in fields(TranslatorConfig)}


def step_config(config: TranslatorConfig, kind: str) -> TwoPassConfig:
    """A network for one step, at the sizes of the run's model."""
    two_pass = config if isinstance(config, TwoPassConfig) else TwoPassConfig(**_shared(config))
    two_pass = replace(two_pass, text_passes=0, unit_share=1.0)  # which mean nothing to a step
    if kind == "recogniser":
        return replace(two_pass, kind=kind, target_subwords=two_pass.recogniser_subwords)
    return replace(two_pass, kind=kind, pretrained=PretrainedConfig())


def transcribed(corpora: dict[Pair, Corpus], side: str) -> dict[Pair, Corpus]:
    """One side's speech and text, as corpora that "translate" each language into its own text."""
    result: dict[Pair, Corpus] = {}
    for pair, corpus in corpora.items():
        language = getattr(pair, side)
        for split, rows in corpus.items():
            result.setdefault(Pair(language, language), {}).setdefault(split, []).extend(
                replace(u, tgt_text=u.src_text) if side == "source" else replace(u, source=u.target)
                for u in rows
            )
    return result


def choose_model(config: TranslatorConfig, corpora: dict[Pair, Corpus]) -> TranslatorConfig:
    """The model asked for, unless it needs target text that most rows lack."""
    if not config.goes_through_text():
        return config
    for pair, corpus in corpora.items():
        for split in ("train", "dev"):
            spoken = [u for u in corpus[split] if u.source]
            written = sum(bool(u.tgt_text) for u in spoken)
            if not written or 2 * written < sum(bool(u.units_key) for u in spoken):
                say(
                    f"The two-pass model needs target text, which {written} of {len(spoken)} "
                    f"{split} rows of {pair} have. Training the S2UT model instead, at these sizes."
                )
                shared = _shared(replace(config, kind="s2ut"))
                return S2UTConfig(**shared, letter_decoder=config.decoder)
    return with_unit_stage(config, corpora) if isinstance(config, TwoPassConfig) else config


def with_unit_stage(config: TwoPassConfig, corpora: dict[Pair, Corpus]) -> TwoPassConfig:
    if config.unit_stage == "ctc" or not any(u.units for c in corpora.values() for u in c["train"]):
        return config
    say("A manifest's units have no durations, so the last stage is model.unit_stage=ctc.")
    return replace(config, unit_stage="ctc")


def _unfit(u: Utterance, example: Example, config: TranslatorConfig, longest: float) -> str:
    """Why a row can't be trained on, or nothing."""
    used = ((example.speech, u.source), (example.units, u.target))
    if any(key and clip and clip.seconds > longest for key, clip in used):
        return f"a recording is longer than train.max_seconds={longest:g}"
    if max(len(example.source), len(example.target)) > longest * FRAMES_A_SECOND:
        return f"a text is too long to be said in train.max_seconds={longest:g}"
    if config.kind in NEEDS:
        if not all(getattr(example, name) for name in NEEDS[config.kind]):
            return f"the {config.kind.replace('_', ' ')} needs its input and its output in one row"
    elif not config.goes_through_text():
        return "" if u.source and u.units_key else f"model={config.kind} needs both recordings"
    elif not example.target and not (example.speech and example.source):
        return f"model={config.kind} needs tgt_text, or src_audio with src_text"
    if (
        example.units
        and u.target
        and len(example.target) + SPARE_FRAMES > u.target.seconds * FRAMES_A_SECOND
    ):
        return "tgt_audio is too short to hold tgt_text"
    return ""


def select(
    corpora: dict[Pair, Corpus],
    split: str,
    config: TranslatorConfig,
    longest: float,
    normalised: Collection[str],
) -> tuple[list[Example], list[tuple[str, str, str]]]:
    """A split's examples, and the place, id and reason of each row that is skipped.

    `normalised`: the sides whose text loses its case and punctuation.
    """
    languages, spoken = sorted({pair.target for pair in corpora}), cache(normalise)
    reads = NEEDS.get(config.kind, ("speech", "units", "source", "target"))

    def text(written: str, side: str, language: str) -> str:
        if side not in reads:
            return ""
        return spoken(written, language) if side in normalised else " ".join(written.split())

    examples, skipped = [], []
    for pair, corpus in corpora.items():
        for u in corpus[split]:
            example = Example(
                str(pair),
                languages.index(pair.target),
                u.source.digest if u.source and "speech" in reads else "",
                u.units_key if "units" in reads else "",
                text(u.src_text, "source", pair.source),
                text(u.tgt_text, "target", pair.target),
            )
            if reason := _unfit(u, example, config, longest):
                skipped.append((u.where, u.id, reason))
            else:
                examples.append(example)
    # Several readings of one sentence are one example to a network that doesn't hear them.
    return (list(dict.fromkeys(examples)) if config.kind in NEEDS else examples), skipped
