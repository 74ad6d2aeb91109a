"""The translate and score stages: speech for dev and test, its transcripts, and their scores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from s2ut import team
from s2ut.audio import files as audio
from s2ut.batching import chunks, map_threads
from s2ut.corpora.rows import Utterance
from s2ut.devices import best_device
from s2ut.errors import UserError, refuse
from s2ut.formats.arrays import ArrayStore
from s2ut.formats.files import file_digest, read_json, write_json
from s2ut.formats.tables import read_table, write_table
from s2ut.inference import outputs
from s2ut.inference.model_folder import VOCODER, ModelFolder
from s2ut.inference.speaker import Speaker
from s2ut.inference.steps import load_recogniser
from s2ut.inference.translator import Translator
from s2ut.pretrained.hub import identity, public_name
from s2ut.pretrained.recognisers import Recogniser
from s2ut.progress import track
from s2ut.recipe.config import OWN, Settings
from s2ut.recipe.workspace import Workspace
from s2ut.scoring import blaser
from s2ut.scoring.metrics import score
from s2ut.scoring.published import baseline
from s2ut.text.languages import Pair
from s2ut.text.normalise import VERSION

AT_ONCE = 32
TRANSCRIPTS = "transcripts.tsv"


@dataclass
class Evaluation:
    """One split of one pair, as it goes through the stages."""

    pair: Pair
    split: str
    rows: list[Utterance]
    folder: Path
    """The system's speech and `translations.tsv`."""
    references: list[str] = field(default_factory=list)
    transcripts: list[str] = field(default_factory=list)
    scores: dict[str, Any] = field(default_factory=dict)
    units: Path | None = None
    """The store of its true units."""
    blaser: dict[str, list[float]] = field(default_factory=dict)
    """For each row, under `qe` (reference-free) and `ref`, where they could be computed."""

    @cached_property
    def outputs(self) -> list[dict[str, str]]:
        """The rows of `translations.tsv`, in the order of `rows`."""
        records = read_table(self.folder / outputs.TABLE, outputs.COLUMNS).records
        by_id = {record.cells["id"]: record.cells for record in records}
        return [by_id[row.id] for row in self.rows]


def can_be_scored(rows: list[Utterance], has_units: bool) -> bool:
    return all(u.tgt_text for u in rows) or all(u.target or (u.units and has_units) for u in rows)


def own_recogniser(run: Path, language: str) -> Path:
    """Where a run keeps the recogniser that it trained to score with."""
    return run / f"recogniser-{language}"


class Evaluator:
    def __init__(self, workspace: Workspace, settings: Settings, model: ModelFolder) -> None:
        self.workspace, self.settings, self.model = workspace, settings, model
        self._recogniser: Callable[[str, str], Recogniser] = cache(load_recogniser)

    @cached_property
    def _translator(self) -> Translator:
        return Translator.load(self.model.path)

    def recogniser(self, language: str) -> str:
        name = self.settings.asr.name(language)
        return str(own_recogniser(self.model.path.parent, language)) if name == OWN else name

    def check(self, language: str) -> None:
        """Load the recogniser, to meet any error before translating."""
        self._recogniser(self.recogniser(language), language)

    def translate(self, pair: Pair, split: str, rows: list[Utterance]) -> Evaluation:
        sources = [(u.id, u.source) for u in rows if u.source]

        def make(folder: Path) -> None:
            files = [outputs.Source(id, Path(clip.path)) for id, clip in sources]
            choices = {"source": pair.source, "to": pair.target}
            refuse(outputs.translate_files(self._translator, files, folder, **choices), split)

        search = {k: v for k, v in self.model.manifest["search"].items() if k != "batch_seconds"}
        inputs = [self.model.manifest["id"], search, [(id, clip.digest) for id, clip in sources]]
        folder = self.workspace.stage("translate", f"{pair} {split}", inputs, make, shared=True)
        return Evaluation(pair, split, rows, folder)

    def _resynthesise(self, language: str, digests: list[str], units: Path) -> list[Path]:
        """The true units of these recordings, through the model's vocoder."""

        def make(folder: Path) -> None:
            speaker, store = Speaker(self.model.vocoder(language), best_device()), ArrayStore(units)
            for batch in chunks(
                track(sorted(store.entries), "vocoding", len(store.entries)), AT_ONCE
            ):
                waves = speaker.speak([store[digest][:, 0].tolist() for digest in batch])
                for digest, wave in zip(batch, waves, strict=True):
                    audio.write(folder / f"{digest}.wav", wave)

        inputs = [file_digest(self.model.voice(language) / VOCODER), units.name]
        title = f"true {language} units through the vocoder"
        folder = self.workspace.stage("translate", title, inputs, make)
        return [folder / f"{digest}.wav" for digest in digests]

    def transcribe(self, what: str, language: str, ids: list[str], paths: list[Path]) -> list[str]:
        """What the recogniser hears in each file. Files with the same contents are heard once."""
        name, digests = self.recogniser(language), list(map_threads(file_digest, paths))

        def hear(files: Sequence[Path]) -> Iterator[str]:
            recogniser = self._recogniser(name, language)
            clips = track(map_threads(audio.read, files), "transcribing", len(files))
            for batch in chunks(clips, AT_ONCE):
                yield from recogniser.transcribe(batch)

        def make(folder: Path) -> None:
            files = dict(zip(digests, paths, strict=True))
            heard = dict(zip(files, team.spread(hear, list(files.values())), strict=True))
            rows = [(id, heard[digest]) for id, digest in zip(ids, digests, strict=True)]
            team.alone(lambda: write_table(folder / TRANSCRIPTS, ("id", "text"), rows))

        inputs = [identity(name), language, ids, digests]
        folder = self.workspace.stage("score", f"transcripts of {what}", inputs, make, shared=True)
        records = read_table(folder / TRANSCRIPTS, ("id", "text")).records
        by_id = {record.cells["id"]: record.cells["text"] for record in records}
        return [by_id[id] for id in ids]

    def _blaser(self, evaluation: Evaluation, speech: list[Path]) -> dict[str, Any]:
        """The means, or else why there are none."""
        rows = evaluation.rows
        sources, targets = (
            [u.source for u in rows if u.source],
            [u.target for u in rows if u.target],
        )
        references: dict[str, list[str]] = {}
        if len(targets) == len(rows):
            references["reference_speech"] = [clip.path for clip in targets]
        elif all(u.tgt_text for u in rows):
            references["reference_text"] = [u.tgt_text for u in rows]

        def make(folder: Path) -> None:
            recordings = {
                "source": [clip.path for clip in sources],
                "output": list(map(str, speech)),
            }
            write_json(
                folder / "blaser.json", blaser.compute(evaluation.pair, recordings | references)
            )

        inputs = [
            evaluation.folder.name,
            [clip.digest for clip in targets],
            [u.tgt_text for u in rows],
        ]
        title = f"BLASER of {evaluation.pair} {evaluation.split}"
        try:
            evaluation.blaser = read_json(
                self.workspace.stage("score", title, inputs, make) / "blaser.json"
            )
        except UserError as error:
            return {"not_computed": str(error)}
        return {name: fmean(values) for name, values in evaluation.blaser.items()}

    def score(
        self, evaluation: Evaluation, is_test: bool = False, units: Path | None = None
    ) -> None:
        """Fill in its scores. A test set also gets BLASER and ceilings. `units`: its true ones."""
        language, name = evaluation.pair.target, f"{evaluation.pair} {evaluation.split}"
        files = [evaluation.folder / output["audio"] for output in evaluation.outputs]
        evaluation.transcripts = self.transcribe(
            name, language, [u.id for u in evaluation.rows], files
        )
        evaluation.units = units
        if can_be_scored(evaluation.rows, units is not None):
            evaluation.scores = self._against_references(evaluation, is_test)
        else:
            evaluation.scores = {"rows": len(files), "not_scored": "not every row has a reference"}
        recogniser = self.recogniser(language)
        evaluation.scores["recogniser"] = public_name(recogniser)
        evaluation.scores["recogniser_identity"] = identity(recogniser)
        self.workspace.before_work = None  # what is left needs no model of ours
        if is_test:
            evaluation.scores["blaser"] = self._blaser(evaluation, files)
            if figure := baseline(self.settings.corpus.name, evaluation.pair):
                evaluation.scores["published_baseline"] = figure

    def _against_references(self, evaluation: Evaluation, ceilings: bool) -> dict[str, Any]:
        rows, language = evaluation.rows, evaluation.pair.target
        name, ids = f"{evaluation.pair} {evaluation.split}", [u.id for u in rows]
        texts = {"system": evaluation.transcripts}
        if any(output["text"] for output in evaluation.outputs):
            texts["text"] = [output["text"] for output in evaluation.outputs]

        written, targets = all(u.tgt_text for u in rows), [u.target for u in rows if u.target]
        kind, units = "tgt_text" if written else "", evaluation.units
        evaluation.references = [u.tgt_text for u in rows]
        if len(targets) == len(rows) and (ceilings or not kind):
            files = [Path(clip.path) for clip in targets]
            heard = self.transcribe(f"the reference speech of {name}", language, ids, files)
            if kind:
                texts["reference_speech"] = heard
            else:
                kind, evaluation.references = "transcripts of tgt_audio", heard
        if units and all(u.units_key for u in rows) and (ceilings or not kind):
            files = self._resynthesise(language, [u.units_key for u in rows], units)
            heard = self.transcribe(f"the true units of {name}", language, ids, files)
            if kind:
                texts["true_units"] = heard
            else:
                kind, evaluation.references = "transcripts of the true units", heard

        def make(folder: Path) -> None:
            scores = {
                key: score(t, evaluation.references, language, intervals=True)
                for key, t in texts.items()
            }
            write_json(folder / "scores.json", scores)

        inputs = [texts, evaluation.references, language, VERSION]
        scores = read_json(self.workspace.stage("score", name, inputs, make) / "scores.json")
        return {
            **scores.pop("system"),
            "references": kind,
            **scores,
        }
