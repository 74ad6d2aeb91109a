"""The stages of a run, in order."""

from dataclasses import asdict, dataclass
from pathlib import Path

from s2ut import __version__
from s2ut.corpora.rows import SPLITS, Corpus
from s2ut.errors import UserError
from s2ut.formats.files import fingerprint, write_json, write_text
from s2ut.inference import model_folder
from s2ut.inference.model_folder import ModelFolder
from s2ut.models.symbols import Target
from s2ut.pretrained.hub import public_name
from s2ut.pretrained.recognisers import load_recogniser
from s2ut.recipe import results
from s2ut.recipe.config import Settings
from s2ut.recipe.evaluate import Evaluation, Evaluator, can_be_scored
from s2ut.recipe.prepare import distinct, prepare_corpus
from s2ut.recipe.train import TranslatorPlan
from s2ut.recipe.units import Units
from s2ut.recipe.vocoder import separate_corpus, vocoder_stage
from s2ut.recipe.workspace import WEIGHTS, Workspace, locked
from s2ut.text.languages import Pair
from s2ut.units import codebook


@dataclass(frozen=True)
class Outcome:
    folder: Path
    evaluations: list[Evaluation]
    synthetic: bool
    """Whether the run made some of its corpus's speech by synthesis."""


class TargetSide:
    """The work on one target language: its recordings, their units, and its vocoder."""

    def __init__(
        self, workspace: Workspace, settings: Settings, language: str, corpora: dict[Pair, Corpus]
    ) -> None:
        self.workspace, self.settings, self.language = workspace, settings, language
        own = [corpus for pair, corpus in corpora.items() if pair.target == language]
        self.clips = {s: distinct(u.target for c in own for u in c.get(s, [])) for s in SPLITS}
        self.is_scored = any(can_be_scored(c[s]) for c in own for s in c if s != "train")
        self.vocoder_clips = separate_corpus(workspace, settings, language)
        self.units = Units(workspace, settings, language, self.clips["train"])

    def check(self) -> None:
        """Load each outside model that this language will need, to meet any error now."""
        settings = self.settings
        if settings.vocoder.model:
            ModelFolder.open(Path(settings.vocoder.model)).vocoder(self.language)
        if settings.reaches("units"):
            self.units.extractor  # noqa: B018
        if settings.reaches("score") and self.is_scored:
            load_recogniser(settings.asr.name(self.language), self.language)

    def extract_units(self) -> None:
        self.stores = {split: self.units.store(split, clips) for split, clips in self.clips.items()}
        self.vocoder_stores = self.stores
        if self.vocoder_clips:
            self.vocoder_stores = {
                split: self.units.store(f"the vocoder's {split}", clips)
                for split, clips in self.vocoder_clips.items()
            }
        self.units.release()
        self.target = Target(
            self.language, self.units.codebook.fingerprint, len(self.units.codebook)
        )

    def train_vocoder(self) -> None:
        clips = self.vocoder_clips or self.clips
        self.vocoder = vocoder_stage(
            self.workspace, self.settings, self.units, clips, self.vocoder_stores
        )


def _open_folder(settings: Settings) -> Workspace:
    default = Path("exp", "+".join(map(str, settings.directions())))
    root = Path(settings.out or default).expanduser().absolute()
    model = root / "model"
    if model.exists() and not (model / model_folder.MANIFEST).is_file():
        raise UserError(
            f"{model} is not an s2ut model, and the run would replace it. Use another out."
        )
    (root / "prepare").mkdir(parents=True, exist_ok=True)
    write_text(root / "settings.yaml", settings.as_yaml())
    return Workspace(root)


def _publish(plan: TranslatorPlan, weights: Path, sides: list[TargetSide]) -> ModelFolder:
    settings, root = plan.settings, plan.workspace.root
    files = {model_folder.TRANSLATOR: weights / WEIGHTS}
    files |= {path.name: path for path in plan.vocabularies.glob("*.spm")}
    for side in sides:
        files |= {
            f"{side.language}/{codebook.FILE}": side.units.codebook_file,
            f"{side.language}/{model_folder.VOCODER}": side.vocoder / WEIGHTS,
            f"{side.language}/{model_folder.VOCODER_SETTINGS}": side.vocoder
            / model_folder.VOCODER_SETTINGS,
        }
    engine, colon, voice = (settings.corpus.synthesise or "").partition(":")
    manifest = {
        "id": fingerprint([weights.name, *(side.vocoder.name for side in sides)]),
        "s2ut": __version__,
        "pairs": [str(pair) for pair in settings.directions()],
        "network": asdict(plan.blueprint([side.target for side in sides])),
        "search": asdict(settings.translate),
        "longest_seconds": plan.longest_seconds(),
        "made_from": {
            **plan.origins(),
            "synthesiser": engine + colon + (voice and public_name(voice)) or None,
            "units": {
                s.language: {"encoder": s.units.codebook.encoder, "layer": s.units.codebook.layer}
                for s in sides
            },
        },
    }
    with locked(root):
        if model_folder.publish(root / "model", manifest, files):
            for stale in (results.SCORES, results.REPORT):
                (root / stale).unlink(missing_ok=True)
        return ModelFolder.open(root / "model")


def run(settings: Settings) -> Outcome:
    """Do whatever these settings need that their folder doesn't hold yet."""
    workspace = _open_folder(settings)
    synthetic = bool(settings.corpus.demo or settings.corpus.synthesise)
    outcome = Outcome(workspace.root, [], synthetic)

    corpora = {pair: prepare_corpus(workspace, settings, pair) for pair in settings.directions()}
    sides = {lang: TargetSide(workspace, settings, lang, corpora) for lang in settings.languages()}
    plan = TranslatorPlan(workspace, settings, corpora)

    def check_models() -> None:
        for part in (plan, *sides.values()):
            part.check()

    workspace.before_work = check_models
    plan.features  # noqa: B018
    if not settings.reaches("units"):
        return outcome
    for side in sides.values():
        side.extract_units()
    if not settings.reaches("vocoder"):
        return outcome
    for side in sides.values():
        side.train_vocoder()
    if not settings.reaches("train"):
        return outcome
    stores = {split: [side.stores[split] for side in sides.values()] for split in SPLITS}
    weights = plan.train([side.target for side in sides.values()], stores)
    model = _publish(plan, weights, list(sides.values()))
    if not settings.reaches("translate"):
        return outcome

    workspace.before_work = None
    evaluator = Evaluator(workspace, settings, model)
    outcome.evaluations.extend(
        evaluator.translate(pair, split, rows)
        for pair, corpus in corpora.items()
        for split, rows in corpus.items()
        if split != "train"
    )
    if not settings.reaches("score"):
        return outcome
    for evaluation in outcome.evaluations:
        is_test = evaluation.split == "test"
        evaluator.score(
            evaluation, sides[evaluation.pair.target].stores["test"] if is_test else None
        )
    write_json(workspace.root / results.SCORES, results.summarise(outcome.evaluations, synthetic))
    if settings.reaches("report"):
        results.report(workspace.root, outcome.evaluations, synthetic)
    return outcome
