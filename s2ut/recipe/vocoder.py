"""The vocoder stage: one for each target language, trained here or taken from another run."""

from collections import Counter
from dataclasses import asdict, replace
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from s2ut import team
from s2ut.corpora.readers import read_speech
from s2ut.corpora.rows import Corpus, Utterance
from s2ut.errors import UserError
from s2ut.formats.files import copy_file, file_digest, fingerprint, write_json
from s2ut.inference.model_folder import VOCODER, VOCODER_SETTINGS, ModelFolder
from s2ut.models.symbols import Target
from s2ut.progress import say
from s2ut.recipe.checking import checked
from s2ut.recipe.config import Settings
from s2ut.recipe.prepare import distinct, waves
from s2ut.recipe.workspace import WEIGHTS, Workspace
from s2ut.training.examples import SpeechData, write_splits

UNNAMED = "unnamed"


class Speech(NamedTuple):
    """One split's rows, and the store of their targets' units."""

    rows: list[Utterance]
    units: Path


def separate_corpus(workspace: Workspace, settings: Settings, language: str) -> Corpus | None:
    """The recordings of `vocoder.corpus`, if it is set."""
    if not settings.vocoder.corpus:
        return None
    root = Path(settings.vocoder.corpus).absolute()
    if len(settings.languages()) > 1:
        root /= language
    if not root.is_dir():
        raise UserError(f"The folder {root} doesn't exist (vocoder.corpus)")
    problems: list[str] = []
    rows = read_speech(root, language, problems)
    if not rows and not problems:
        raise UserError(f"vocoder.corpus: {root} has no recordings, or its train.tsv no tgt_audio")
    corpus = checked(workspace, f"{language} vocoder corpus", {"train": rows}, problems)
    digests = list(distinct(u.target for u in corpus["train"]))
    held = set(digests[: min(len(digests) // 20, 50)])
    return {
        split: [
            u for u in corpus["train"] if u.target and (u.target.digest in held) == (split == "dev")
        ]
        for split in ("train", "dev")
    }


def _voices(rows: list[Utterance]) -> list[str]:
    """The speakers, from the one with the most speech down, if there are several."""
    spoken = Counter[str]()
    clips = {(u.tgt_speaker or UNNAMED, u.target.digest): u.target for u in rows if u.target}
    for (speaker, _), clip in sorted(clips.items(), key=itemgetter(0)):
        spoken[speaker] += round(1000 * clip.seconds)
    return [speaker for speaker, _ in spoken.most_common()] if len(spoken) > 1 else []


def _borrow(workspace: Workspace, name: str, language: str) -> Path:
    source = ModelFolder.open(Path(name), "vocoder.model").voice(language)

    def make(folder: Path) -> None:
        copy_file(source / VOCODER, folder / WEIGHTS)
        copy_file(source / VOCODER_SETTINGS, folder / VOCODER_SETTINGS)

    title = f"the {language} vocoder of another run"
    return workspace.stage("vocoder", title, file_digest(source / VOCODER), make)


def vocoder_stage(
    workspace: Workspace, settings: Settings, target: Target, speech: dict[str, Speech]
) -> Path:
    """The folder with the vocoder's weights and settings."""
    config, language = settings.vocoder, target.language
    if config.model:
        return _borrow(workspace, config.model, language)
    if voices := _voices(speech["train"].rows):
        say(f"  {language} has {len(voices)} voices. The default is {voices[0]}.")
    numbers, data = {voice: number for number, voice in enumerate(voices)}, {}
    for split, (rows, units) in speech.items():
        if clips := distinct(u.target for u in rows):
            sound = waves(workspace, "vocoder", f"{language} audio of {split}", clips)
            speakers = {
                u.target.digest: numbers.get(u.tgt_speaker or UNNAMED, 0) for u in rows if u.target
            }
            data[split] = SpeechData(
                str(sound), str(units), {k: n for k, n in speakers.items() if n}
            )
    data.setdefault("dev", data["train"])  # a tiny corpus can't spare a dev set

    def train(folder: Path) -> None:
        from s2ut.training.vocoder import train_vocoder

        team.alone(lambda: write_splits(folder, data))
        train_vocoder(folder, config, settings.seed, target.clusters, len(voices))

    named = {
        s: [Path(d.waves).name, Path(d.units).name, fingerprint(d.voices)] for s, d in data.items()
    }
    inputs = {"data": named, "voices": voices, "seed": settings.seed}
    title, placeless = f"the {language} vocoder", replace(config, corpus=None)
    result = workspace.training("vocoder", title, inputs, placeless, train, [target.codebook])
    clips = distinct(u.target for u in speech["train"].rows)
    heard = {
        "recordings": len(clips),
        "hours": round(sum(clip.seconds for clip in clips.values()) / 3600, 3),
        "fingerprint": fingerprint(list(clips)),
    }
    write_json(
        result / VOCODER_SETTINGS,
        {"generator": asdict(config.generator), "voices": voices, "data": heard},
    )
    return result
