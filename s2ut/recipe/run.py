"""The stages of a run, in order."""

from dataclasses import asdict
from pathlib import Path

from omegaconf import OmegaConf

from s2ut import __version__
from s2ut.corpora.rows import SPLITS
from s2ut.errors import UserError
from s2ut.formats.files import file_digest, fingerprint, write_json, write_text
from s2ut.inference.model_folder import MANIFEST, TRANSLATOR, ModelFolder, publish
from s2ut.pretrained.hub import public_name
from s2ut.recipe import results
from s2ut.recipe.config import STAGES, Settings
from s2ut.recipe.evaluate import Evaluation, Evaluator
from s2ut.recipe.prepare import prepare_corpus
from s2ut.recipe.target import TargetSide
from s2ut.recipe.train import TranslatorPlan
from s2ut.recipe.workspace import WEIGHTS, Workspace, locked


class Run:
    """Has a method for each stage. Each needs those before it to have been called."""

    def __init__(self, settings: Settings) -> None:
        default = Path("exp", "+".join(map(str, settings.directions())))
        self.settings, self.folder = settings, Path(settings.out or default).absolute()
        self.workspace = Workspace(self.folder)
        self.synthetic = bool(settings.corpus.demo or settings.corpus.synthesise)
        self.evaluations: list[Evaluation] = []

    def prepare(self) -> None:
        workspace, settings, model = self.workspace, self.settings, self.folder / "model"
        if model.exists() and not (model / MANIFEST).is_file():
            raise UserError(f"The run would replace {model}, which is no model. Use another out.")
        start = settings.train.init_from
        if start and Path(start).resolve() in (self.folder.resolve(), model.resolve()):
            raise UserError("train.init_from is the model that this run replaces. Use another out.")
        self.corpora = {p: prepare_corpus(workspace, settings, p) for p in settings.directions()}
        self.sides = {
            language: TargetSide(workspace, settings, language, self.corpora)
            for language in settings.languages()
        }
        self.plan = TranslatorPlan(workspace, settings, self.corpora)
        workspace.before_work = self._check_models
        self.plan.extract_features()

    def _check_models(self) -> None:
        self.plan.check()
        for side in self.sides.values():
            side.check()

    def units(self) -> None:
        for side in self.sides.values():
            side.extract_units()

    def vocoder(self) -> None:
        for side in self.sides.values():
            side.train_vocoder()

    def train(self) -> None:
        sides = self.sides.values()
        stores = {split: [side.stores[split] for side in sides] for split in SPLITS}
        self.publish(self.plan.train([side.target for side in sides], stores))

    def publish(self, weights: Path) -> None:
        """Make the run's `model/` from the translator in this folder, and the vocoders."""
        settings, plan, sides = self.settings, self.plan, self.sides.values()
        files = {TRANSLATOR: weights / WEIGHTS}
        files |= {path.name: path for path in plan.vocabularies.glob("*.spm")}
        files |= {name: path for side in sides for name, path in side.files().items()}
        engine, colon, voice = (settings.corpus.synthesise or "").partition(":")
        manifest = {
            "id": fingerprint({name: file_digest(path) for name, path in files.items()}),
            "s2ut": __version__,
            "pairs": [str(pair) for pair in self.corpora],
            "network": asdict(plan.blueprint([side.target for side in sides])),
            "search": asdict(settings.translate),
            "longest_seconds": plan.longest_seconds(),
            "made_from": {
                **plan.origins(),
                "synthesiser": engine + colon + (voice and public_name(voice)) or None,
                "units": {side.language: side.units.codebook.origin() for side in sides},
            },
        }
        with locked(self.folder):
            if publish(self.folder / "model", manifest, files) or self._scored_otherwise():
                for stale in (results.SCORES, results.REPORT):
                    (self.folder / stale).unlink(missing_ok=True)
            self.evaluator = Evaluator(self.workspace, settings, ModelFolder.open(self.folder))
            write_text(self.folder / "settings.yaml", settings.as_yaml())
        self.workspace.before_work = None

    def _scored_otherwise(self) -> bool:
        """Whether the last run here had another corpus or recogniser."""
        path = self.folder / "settings.yaml"
        before = OmegaConf.load(path) if path.exists() else OmegaConf.create()
        now = asdict(self.settings)
        return any(OmegaConf.select(before, group) != now[group] for group in ("corpus", "asr"))

    def translate(self) -> None:
        self.evaluations = [
            self.evaluator.translate(pair, split, rows)
            for pair, corpus in self.corpora.items()
            for split, rows in corpus.items()
            if split != "train"
        ]

    def score(self) -> None:
        for evaluation in self.evaluations:
            true_units = self.sides[evaluation.pair.target].stores["test"]
            self.evaluator.score(evaluation, true_units if evaluation.split == "test" else None)
        write_json(
            self.folder / results.SCORES, results.summarise(self.evaluations, self.synthetic)
        )

    def report(self) -> None:
        results.report(self.folder, self.evaluations, self.synthetic)


def run(settings: Settings) -> Run:
    """Do whatever these settings need that their folder doesn't hold yet."""
    current = Run(settings)
    for stage in filter(settings.reaches, STAGES):
        getattr(current, stage)()
    if not (current.folder / "model").exists():  # else it describes that model
        write_text(current.folder / "settings.yaml", settings.as_yaml())
    return current
