"""The prepare stage: each corpus, checked and with speech, and the source's features."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from s2ut.audio import files as audio
from s2ut.audio import sources
from s2ut.audio.pauses import at_least, is_silent, trim
from s2ut.batching import map_threads
from s2ut.corpora import checks
from s2ut.corpora.demo import build_demo
from s2ut.corpora.readers import read_corpus
from s2ut.corpora.rows import SPLITS, Clip, Corpus
from s2ut.errors import UserError
from s2ut.formats.arrays import fill_store
from s2ut.formats.files import fingerprint, read_json, write_json, write_text
from s2ut.pretrained.frontend import Frontend
from s2ut.pretrained.synthesis import load_voice, record, voice_identity
from s2ut.progress import say, track
from s2ut.recipe.checking import checked
from s2ut.recipe.config import Settings, own_voice
from s2ut.recipe.workspace import Workspace
from s2ut.text.languages import Pair
from s2ut.text.normalise import normalise
from s2ut.units.runs import HOP

MANIFEST = "manifest.json"
PEAK = 0.95


def distinct(clips: Iterable[Clip | None]) -> dict[str, Clip]:
    """By digest, so that a recording used in many rows is worked on once."""
    return {clip.digest: clip for clip in sorted(filter(None, clips), key=lambda c: c.digest)}


def read_clips(clips: dict[str, Clip], digests: Iterable[str]) -> Iterator[audio.Samples]:
    return map_threads(lambda digest: audio.read(Path(clips[digest].path)), digests)


def corpus_root(workspace: Workspace, settings: Settings, pair: Pair) -> Path:
    if (demo := settings.corpus.demo) is not None:
        inputs = [demo, voice_identity(demo.voice)]
        return workspace.stage("corpus", "the demo's corpus", inputs, lambda f: build_demo(f, demo))
    root = Path(settings.corpus.root or "").absolute()
    return (
        root / str(pair) if len(settings.directions()) > 1 or (root / str(pair)).is_dir() else root
    )


def _with_speech(
    workspace: Workspace,
    settings: Settings,
    corpus: Corpus,
    language: str,
    check: Callable[[], None],
) -> Corpus:
    """Give each row that has a translation only in text a synthetic recording of it."""
    voice = own_voice(settings.corpus.synthesise or "", language)
    rows = (u for split in corpus.values() for u in split)
    texts = sorted(
        {u.tgt_text for u in rows if not u.units_key and normalise(u.tgt_text, language)}
    )

    def make(folder: Path) -> None:
        speaker = load_voice(voice, "corpus.synthesise")
        check()  # synthesis may take hours
        paths = [folder / f"{fingerprint(text)}.wav" for text in texts]
        for text, path in track(zip(texts, paths, strict=True), "synthesising", len(texts)):
            record(speaker, text, path)
        write_json(folder / MANIFEST, list(checks.probe(paths).values()))

    title = f"synthetic {language} speech for {len(texts)} sentences"
    folder = workspace.stage("prepare", title, [voice_identity(voice), texts], make)
    clips = {
        text: Clip(**{**clip, "path": str(folder / Path(clip["path"]).name)})
        for text, clip in zip(texts, read_json(folder / MANIFEST), strict=True)
    }
    return {
        split: [u if u.units_key else replace(u, target=clips.get(u.tgt_text)) for u in utterances]
        for split, utterances in corpus.items()
    }


def prepare_corpus(
    workspace: Workspace, settings: Settings, pair: Pair, root: Path, check: Callable[[], None]
) -> Corpus:
    """`check` loads the outside models that the run will need, to meet any error early."""
    problems: list[str] = []
    rows = read_corpus(root, pair, problems, settings.corpus.layout)
    corpus = checked(workspace, f"{pair} corpus", rows, problems)
    if settings.corpus.synthesise:
        corpus = _with_speech(workspace, settings, corpus, pair.target, check)
    if settings.has_units() and not any(u.units_key for u in corpus["train"]):
        raise UserError(
            f"No training row of {pair} has tgt_audio. To make target speech from tgt_text, "
            "name a voice, such as corpus.synthesise=espeak"
        )
    if not any(u.source for u in corpus["train"]):
        raise UserError(f"No training row of {pair} has src_audio")
    if "dev" not in corpus:
        missing = [split for split in SPLITS if split not in corpus]
        say(f"  The corpus has no {' or '.join(missing)} split, so training rows are held out.")
        corpus = checks.hold_out(corpus, missing, pair.target)
    corpus = {split: corpus[split] for split in SPLITS if split in corpus}
    lines = checks.describe(corpus)
    for line in lines:
        say(f"  {line}")
    if "test" in corpus:
        lines += [
            f"{c}: {x}" for c, shared in checks.overlap(corpus, "test").items() for x in shared
        ]
    write_text(workspace.note(f"{pair}.txt"), "\n".join(lines) + "\n")
    return corpus


def features(
    workspace: Workspace, split: str, clips: dict[str, Clip], frontend: Frontend, speed: float
) -> Path:
    """A store of what the encoder reads for each clip, played at `speed`."""

    def make(folder: Path) -> None:

        def compute(digest: str) -> np.ndarray:
            speech = sources.read(Path(clips[digest].path))
            if speech.ndim == 1:
                speech = audio.resample(trim(speech), audio.RATE * speed)
            elif speed != 1:
                speech = speech[np.arange(0, len(speech), speed).astype(int)]
            return frontend(speech).astype(np.float16)

        fill_store(folder, list(clips), lambda keys: map_threads(compute, keys), "features")

    title = f"features of {split}" + (f" at speed {speed}" if speed != 1 else "")
    return workspace.stage("prepare", title, [list(clips), frontend.identity], make, shared=True)


def _levelled(samples: audio.Samples) -> np.ndarray:
    gain = 0.0 if is_silent(samples) else PEAK * 32767 / np.abs(samples).max()
    return (at_least(samples, HOP) * gain).round().astype(np.int16)


def waves(workspace: Workspace, stage: str, title: str, clips: dict[str, Clip]) -> Path:
    """A store of 16-bit samples, all at one peak level: units don't say how loud a clip was."""

    def make(folder: Path) -> None:
        fill_store(folder, list(clips), lambda d: map(_levelled, read_clips(clips, d)), "audio")

    return workspace.stage(stage, title, list(clips), make, shared=True)
