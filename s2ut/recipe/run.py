"""The stages of a run, in order."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from s2ut import team
from s2ut.corpora.readers import public_corpus
from s2ut.corpora.synthetic import MARK
from s2ut.errors import UserError
from s2ut.formats.files import read_yaml, write_json, write_text
from s2ut.inference.model_folder import ModelFolder
from s2ut.inference.publishing import Files, check_replaceable, is_published, publish
from s2ut.inference.steps import load_recogniser
from s2ut.pretrained.hub import identity, public_name
from s2ut.recipe import cascade, results
from s2ut.recipe.condition import check_condition, corpus_identity, outside_sources, source_licences
from s2ut.recipe.config import OWN, STAGES, Settings
from s2ut.recipe.evaluate import Evaluation, Evaluator, own_recogniser
from s2ut.recipe.hubert import pretrain
from s2ut.recipe.prepare import corpus_root, prepare_corpus
from s2ut.recipe.selection import choose_model, step_config, transcribed
from s2ut.recipe.target import TargetSide
from s2ut.recipe.train import Plan
from s2ut.recipe.units import load_extractor, unit_source
from s2ut.recipe.workspace import Workspace, locked


class Run:
    """Has a method for each stage. Each needs those before it to have been called."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.folder = settings, settings.folder()
        self.workspace = Workspace(self.folder, settings.work_folder())
        self.synthetic = bool(settings.corpus.demo or settings.corpus.synthesise)
        self.evaluations: list[Evaluation] = []
        self.has_units = False
        self._unit_source = cache(partial(unit_source, settings))
        self._check_outside_models = cache(self._load_outside_models)

    def prepare(self) -> None:
        workspace, settings, model = self.workspace, self.settings, self.folder / "model"
        check_replaceable(model)
        start = settings.train.init_from
        if start and Path(start).resolve() in (self.folder.resolve(), model.resolve()):
            raise UserError("train.init_from is the model that this run replaces. Use another out.")
        check_condition(settings)
        roots = {pair: corpus_root(workspace, settings, pair) for pair in settings.directions()}
        self.corpora = {
            pair: prepare_corpus(workspace, settings, pair, root, self._check_outside_models)
            for pair, root in roots.items()
        }
        self.synthetic |= any((root / MARK).exists() for root in roots.values())
        identities = {str(pair): corpus_identity(corpus) for pair, corpus in self.corpora.items()}
        check_condition(settings, identities)
        public = sorted({public_corpus(root, pair) or "" for pair, root in roots.items()} - {""})
        self.made_from: dict[str, Any] = {
            "corpora": identities,
            "public_corpora": public,
            "synthesiser": settings.corpus.synthesise and public_name(settings.corpus.synthesise),
            "licences": source_licences(settings, identities, public),
            "synthetic": self.synthetic,
            "outside": outside_sources(settings, identities),
        }
        languages = settings.languages() if settings.has_units() else []
        self.sides = {
            code: TargetSide(workspace, settings, code, self.corpora, self._unit_source(code))
            for code in languages
        }
        self.make_plans()

    def make_plans(self) -> None:
        """Decide which networks to train, and extract what they read."""
        workspace, settings = self.workspace, self.settings
        if settings.system == "cascade":
            self.plans = cascade.plan_steps(workspace, settings, self.corpora)
        else:
            config = choose_model(settings.model, self.corpora)
            self.plans = {"direct": Plan(workspace, config, settings.train, self.corpora)}
        self.judges = {
            language: self._judge(language)
            for language in settings.languages()
            if settings.asr.name(language) == OWN and settings.reaches("score")
        }
        workspace.before_work = self._check_models
        for plan in [*self.plans.values(), *self.judges.values()]:
            plan.extract_features()

    def _judge(self, language: str) -> Plan:
        """A recogniser to score with, trained on the target's speech."""
        corpora = {pair: c for pair, c in self.corpora.items() if pair.target == language}
        config = step_config(self.settings.model, "recogniser")
        training = replace(self.settings.train, init_from=None, init_parts=[])
        return Plan(self.workspace, config, training, transcribed(corpora, "target"))

    def _load_outside_models(self) -> None:
        settings = self.settings
        for language in settings.languages():
            if settings.has_units():
                source = self._unit_source(language)
                if settings.vocoder.model:
                    ModelFolder.open(Path(settings.vocoder.model)).vocoder(language)
                is_due = settings.reaches("units") and not self.has_units
                if is_due and source.encoder != OWN and source.can_hear:
                    load_extractor(source.encoder, identity(source.encoder), source.layer)
            if settings.reaches("score") and settings.asr.name(language) != OWN:
                load_recogniser(settings.asr.name(language), language)
        if settings.system == "cascade" and settings.reaches("train"):
            cascade.check_steps(settings)

    def _check_models(self) -> None:
        """Meet now any error that a model would raise hours from now."""
        for plan in [*self.plans.values(), *self.judges.values()]:
            plan.check()
        self._check_outside_models()

    def units(self) -> None:
        own = cache(lambda: pretrain(self.workspace, self.settings, self.corpora.values()))
        for side in self.sides.values():
            side.extract_units(own)
        self.has_units = True
        load_extractor.cache_clear()

    def vocoder(self) -> None:
        for side in self.sides.values():
            side.train_vocoder()

    def train(self) -> None:
        seed = self.settings.seed
        self.weights = {name: plan.train(seed, self.sides) for name, plan in self.plans.items()}
        """For each plan, the folder of its final weights."""

    def _package(self) -> Files:
        search = asdict(self.settings.translate)
        trained = {
            name: plan.package(self.weights[name], self.sides, self.made_from, search=search)
            for name, plan in self.plans.items()
        }
        return trained.get("direct") or cascade.package_cascade(
            self.settings, trained, search=search, made_from=self.made_from
        )

    def publish(self) -> None:
        """Make the run's `model/`. From here on, the run's folder must be locked."""

        def replace_model() -> None:
            model, files = self.folder / "model", self._package()
            is_new = not is_published(model, files)
            if is_new or self._scored_otherwise():
                for stale in (results.SCORES, results.REPORT):
                    (self.folder / stale).unlink(missing_ok=True)
            if is_new:
                publish(model, files)
            write_text(self.folder / results.SETTINGS, self.settings.as_yaml())

        team.alone(replace_model)
        self.evaluator = Evaluator(self.workspace, self.settings, ModelFolder.open(self.folder))
        self.workspace.before_work = None

    def _scored_otherwise(self) -> bool:
        """Whether the last run here had another corpus or recogniser."""
        path = self.folder / results.SETTINGS
        before, now = read_yaml(path) if path.exists() else {}, asdict(self.settings)
        return any(before.get(group) != now[group] for group in ("corpus", "asr"))

    def translate(self) -> None:
        self.evaluations = [
            self.evaluator.translate(pair, split, rows)
            for pair, corpus in self.corpora.items()
            for split, rows in corpus.items()
            if split != "train"
        ]

    def score(self) -> None:
        for language, plan in self.judges.items():
            files = plan.package(plan.train(self.settings.seed, {}), {}, self.made_from)
            team.alone(partial(publish, own_recogniser(self.folder, language), files))
        for evaluation in self.evaluations:
            side, is_test = self.sides.get(evaluation.pair.target), evaluation.split == "test"
            self.evaluator.score(
                evaluation, is_test, side.stores[evaluation.split] if side else None
            )
            team.alone(partial(results.keep, self.folder, evaluation, self.evaluator.model))
        write_json(
            self.folder / results.SCORES, results.summarise(self.evaluations, self.synthetic)
        )
        team.alone(lambda: results.put_on_card(self.evaluator.model, self.evaluations))

    def report(self) -> None:
        model = self.evaluator.model
        team.alone(lambda: results.report(self.folder, self.evaluations, model, self.workspace))


def run(settings: Settings) -> Run:
    """Do whatever these settings need that their folder doesn't hold yet."""
    current = Run(settings)
    with ExitStack() as held:
        for stage in filter(settings.reaches, STAGES):
            getattr(current, stage)()
            if stage == "train":  # another run here would replace the model while it is scored
                held.enter_context(locked(current.folder))
                current.publish()
    if not (current.folder / "model").exists():  # else it describes that model
        write_text(current.folder / results.SETTINGS, settings.as_yaml())
    return current
