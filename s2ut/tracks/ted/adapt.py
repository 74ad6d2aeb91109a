"""Adapting to talks: train on the outside text that resembles them, then on the talks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from s2ut import team
from s2ut.corpora.rows import Corpus, Utterance
from s2ut.errors import UserError
from s2ut.formats.files import write_text
from s2ut.inference.card import licences
from s2ut.inference.publishing import Files, publish
from s2ut.pretrained.hub import public_name
from s2ut.progress import say
from s2ut.recipe.condition import corpus_identity
from s2ut.recipe.selection import step_config
from s2ut.recipe.train import Plan
from s2ut.recipe.workspace import Workspace, locked
from s2ut.text.languages import Pair
from s2ut.tracks.ted.config import TedSettings


def resemblance(talks: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """For each other text, how much likelier its words and word pairs are in the talks.

    This is the cross-entropy difference of Moore and Lewis (2010), over counts of n-grams.
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    counter = HashingVectorizer(
        ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", norm=None, alternate_sign=False
    )
    counts = counter.transform(others)
    inside, outside = (
        np.asarray(c.sum(axis=0)).ravel() for c in (counter.transform(talks), counts)
    )
    inside, outside = inside / max(inside.sum(), 1), outside / max(outside.sum(), 1)
    gain = np.log(0.9 * inside + 0.1 * outside + 1e-12) - np.log(outside + 1e-12)
    # A few neutral n-grams more keep a very short text from winning on one common word.
    lengths, typical = np.asarray(counts.sum(axis=1)).ravel(), float(outside @ gain)
    return (counts @ gain + 10 * typical) / (lengths + 10)


def select_like(talks: list[Utterance], others: list[Utterance], share: float) -> list[Utterance]:
    scores = resemblance(
        *([f"{u.src_text} {u.tgt_text}" for u in rows] for rows in (talks, others))
    )
    best = np.argsort(-scores, kind="stable")[: max(round(share * len(others)), 1)]
    return [others[index] for index in sorted(best)]


def files_under(name: str | None, setting: str) -> list[Path]:
    if not name:
        return []
    if not (path := Path(name)).exists():
        raise UserError(f"{setting}={name}: no such file or folder")
    return sorted(p for p in path.rglob("[!.]*") if p.is_file()) if path.is_dir() else [path]


def used(paths: list[Path], usable: list[Path], setting: str) -> list[Path]:
    if paths and not usable:
        raise UserError(f"{setting} has no file named for its language, such as x.en")
    if len(usable) < len(paths):
        say(f"  Of {setting}'s {len(paths)} files, reading {', '.join(p.name for p in usable)}")
    return usable


def origins(settings: TedSettings, pair: Pair, corpus: Corpus) -> dict[str, Any]:
    outside = {"ted.other": settings.ted.other, "ted.text": settings.ted.text}
    return {
        "corpora": {str(pair): corpus_identity(corpus)},
        "public_corpora": [],
        "licences": licences(
            public_name(name) for name in (settings.corpus.root, *outside.values()) if name
        ),
        "outside": [f"{setting}={public_name(name)}" for setting, name in outside.items() if name],
    }


def put_model(workspace: Workspace, name: str, files: Files) -> Path:
    folder = workspace.root / name
    with locked(workspace.root):
        team.alone(lambda: publish(folder, files))
    return folder


def train_adapted(
    workspace: Workspace,
    settings: TedSettings,
    kind: str,
    pair: Pair,
    talks: Corpus,
    others: list[Utterance],
    normalised: tuple[str, ...],
) -> Files:
    """A network for text. The one before its tuning is left in `general`."""
    config, training, ted = step_config(settings.model, kind), settings.train, settings.ted
    made_from, vocabularies = origins(settings, pair, talks), None
    if others:
        chosen = select_like(talks["train"], others, ted.keep)
        say(f"  Of {len(others)} other sentences, the {len(chosen)} most like the talks are kept")
        write_text(
            workspace.note(f"selected-for-{kind}.txt"), "".join(f"{u.where}\n" for u in chosen)
        )
        both, alone = (
            {pair: talks | {"train": rows}} for rows in (chosen + talks["train"], chosen)
        )
        before = partial(Plan, workspace, config, training, normalised=normalised, label="general-")
        vocabularies = before(both).vocabularies
        plan = before(alone, vocabularies=vocabularies)
        plan.extract_features()
        general = put_model(
            workspace, "general", plan.package(plan.train(settings.seed, {}), {}, made_from)
        )
        training = replace(
            training,
            init_from=str(general),
            init_parts=[],
            max_updates=ted.tune_updates,
            lr=ted.tune_lr,
            warmup_updates=ted.tune_updates // 10,
            validate_every=max(ted.tune_updates // 10, 1),
            average_of="best",
        )
    plan = Plan(workspace, config, training, {pair: talks}, normalised, vocabularies)
    plan.extract_features()
    return plan.package(plan.train(settings.seed, {}), {}, made_from)
