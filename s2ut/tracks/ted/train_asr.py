"""A recogniser and its language model, from the user's own recordings and text alone."""

import re
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import jiwer

from s2ut.audio import files as audio
from s2ut.audio.pauses import trim
from s2ut.corpora.parallel import read_monolingual
from s2ut.corpora.readers import read_corpus
from s2ut.corpora.rows import SPLITS, Corpus, Row, Rows, Utterance
from s2ut.devices import best_device
from s2ut.errors import UserError
from s2ut.formats import timed
from s2ut.formats.files import file_digest, read_json, write_json
from s2ut.inference.model_folder import MANIFEST, ModelFolder
from s2ut.inference.own_steps import OwnLanguageModel, OwnRecogniser
from s2ut.inference.publishing import Files, publish
from s2ut.inference.rescoring import Guesses, Rescoring, text_log_probs
from s2ut.progress import track
from s2ut.recipe.checking import checked
from s2ut.recipe.selection import step_config, transcribed
from s2ut.recipe.train import Plan
from s2ut.recipe.workspace import Workspace
from s2ut.scoring.metrics import score
from s2ut.text.languages import Pair
from s2ut.text.normalise import normalise
from s2ut.tracks.ted.adapt import files_under, origins, put_model, train_adapted, used
from s2ut.tracks.ted.asr import NOT_WORDS, channel_index, match_recordings
from s2ut.tracks.ted.config import TedSettings

WEIGHTS, BONUSES = (0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.5), (0, 1, 2, 3, 4)


def _cut_talks(workspace: Workspace, folder: Path) -> list[Row]:
    """A row for each segment of the STM files below `folder`, as TED-LIUM has them."""
    spans = [span for path in sorted(folder.rglob("*.stm")) for span in timed.read_stm(path)]
    plan = match_recordings(audio.find(folder), spans)
    if lacking := {span.recording for span in spans} - {own[0].recording for own in plan.values()}:
        raise UserError(f"{folder} has no recording of {min(lacking)}, which an STM file names")
    spoken = {
        p: [s for s in own if s.end > s.start and timed.NO_SPEECH not in s.text.lower()]
        for p, own in plan.items()
    }
    numbers = {
        span: number for number, span in enumerate(s for own in spoken.values() for s in own)
    }

    def make(cuts: Path) -> None:
        for path, own in track(spoken.items(), "cutting talks", len(spoken)):
            with audio.opened(path) as file:
                for span in own:
                    samples = audio.read_span(
                        file, span.start, span.end, channel_index(span, file.channels)
                    )
                    audio.write(cuts / f"{numbers[span]}.wav", samples)

    inputs = [
        (file_digest(path), [(s.channel, s.start, s.end) for s in own])
        for path, own in spoken.items()
    ]
    cuts = workspace.stage("corpus", f"the segments of {folder.name}", inputs, make)
    # TED-LIUM marks noises and pronunciations in brackets, and writes "it 's".
    return [
        Row(
            s.where,
            str(n),
            cuts / f"{n}.wav",
            src_text=NOT_WORDS.sub("", s.text).replace(" '", "'"),
        )
        for s, n in numbers.items()
    ]


def read_speech(workspace: Workspace, settings: TedSettings, pair: Pair) -> Corpus:
    root, problems = Path(settings.corpus.root or "").absolute(), list[str]()
    rows: Rows = {
        s: _cut_talks(workspace, root / s) for s in SPLITS if any((root / s).rglob("*.stm"))
    }
    rows = rows or read_corpus(root, pair, problems, settings.corpus.layout)
    if not {"train", "dev"} <= set(rows):
        raise UserError(f"{root} needs both a train and a dev split")
    sources = {
        split: [replace(row, tgt_audio=None, tgt_text="") for row in own]
        for split, own in rows.items()
    }
    [corpus] = transcribed(
        {pair: checked(workspace, "speech corpus", sources, problems)}, "source"
    ).values()
    return corpus


def _texts_under(name: str | None, setting: str, language: str) -> list[Path]:
    """In a folder such as WIT3's, not the other language, nor the sets that are held out."""
    paths = files_under(name, setting)
    if name and Path(name).is_dir():
        wanted = re.compile(rf"\.({language}|txt)(\.gz)?$", re.I)
        paths = used(paths, [path for path in paths if wanted.search(path.name)], setting)
    return paths


def _compare(models: Path, corpus: Corpus, language: str) -> dict[str, Any]:
    """The language model's weight that suits dev, and the scores with and without it."""
    model = ModelFolder.open(models)
    recogniser = OwnRecogniser(model, best_device())
    language_model = OwnLanguageModel(model.part("language_model"), best_device())

    def listen(rows: list[Utterance]) -> tuple[list[Guesses], dict[str, float]]:
        clips = (
            trim(audio.read(Path(u.source.path)))
            for u in track(rows, "recognising", len(rows))
            if u.source
        )
        guesses = [recogniser.guesses(*recogniser.log_probs([clip]))[0] for clip in clips]
        return guesses, text_log_probs(language_model, guesses)

    def texts(split: str, rescoring: Rescoring) -> list[str]:
        guesses, log_probs = heard[split]
        return [own[rescoring.best(own, log_probs)][1] for own in guesses]

    split = "test" if any(u.tgt_text for u in corpus.get("test", [])) else "dev"
    heard = {name: listen(corpus[name]) for name in {"dev", split}}
    wanted = {name: [normalise(u.tgt_text, language) for u in corpus[name]] for name in heard}
    choices = [Rescoring(weight, bonus) for weight, bonus in product(WEIGHTS, BONUSES)]
    best = min(choices, key=lambda choice: jiwer.wer(wanted["dev"], texts("dev", choice)))
    scored = {f"{split}_without_language_model": Rescoring(0, 0), split: best}
    scores = {
        name: score(texts(split, choice), wanted[split], language)
        for name, choice in scored.items()
    }
    return {"rescoring": asdict(best), "scores": scores}


def train_asr(workspace: Workspace, settings: TedSettings) -> dict[str, dict[str, Any]]:
    """Makes `model`, and returns its scores, with those without its language model."""
    [named], ted = settings.directions(), settings.ted
    pair = Pair(named.source, named.source)
    text, others = (
        [u for path in _texts_under(name, setting, named.source) for u in read_monolingual(path)]
        for setting, name in (("ted.text", ted.text), ("ted.other", ted.other))
    )
    corpus = read_speech(workspace, settings, named)
    plan = Plan(
        workspace, step_config(settings.model, "recogniser"), settings.train, {pair: corpus}
    )
    plan.check()
    plan.extract_features()
    weights, made_from = plan.train(settings.seed, {}), origins(settings, pair, corpus)
    talks = {"train": corpus["train"] + text, "dev": corpus["dev"]}
    fresh = replace(settings, train=replace(settings.train, init_from=None, init_parts=[]))
    own = train_adapted(workspace, fresh, "language_model", pair, talks, others, ("target",))
    inside: Files = {f"language_model/{name}": file for name, file in own.items()}
    both = plan.package(weights, {}, made_from, inside)

    def make(folder: Path) -> None:
        publish(folder / "models", both)
        write_json(folder / "result.json", _compare(folder / "models", corpus, pair.source))

    held_out = [*corpus["dev"], *corpus.get("test", [])]
    inputs = [both[MANIFEST], [(u.source and u.source.digest, u.tgt_text) for u in held_out]]
    folder = workspace.stage("score", "the language model's weight", inputs, make)
    result = read_json(folder / "result.json")
    files = plan.package(weights, {}, made_from, inside, rescoring=result["rescoring"])
    put_model(workspace, "model", files)
    return result["scores"]
