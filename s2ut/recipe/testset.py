"""`s2ut evaluate`: a trained model on another test set, with or without references."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from s2ut import team
from s2ut.corpora import readers
from s2ut.errors import UserError
from s2ut.formats.files import read_json, read_yaml
from s2ut.inference.model_folder import ModelFolder
from s2ut.recipe import results
from s2ut.recipe.checking import checked
from s2ut.recipe.compose import load_settings
from s2ut.recipe.config import AsrConfig, Settings
from s2ut.recipe.evaluate import Evaluation, Evaluator
from s2ut.recipe.workspace import Workspace
from s2ut.scoring import kept

SETTINGS = ("pair=", "out=", "asr=", "asr.", "corpus.name=", "corpus.layout.")


def _settings(model: ModelFolder, words: Sequence[str]) -> Settings:
    """The words, over the recogniser of the run that holds the model."""
    if stray := [word for word in words if not word.startswith(SETTINGS)]:
        raise UserError(
            f"{stray[0]}: evaluate takes only pair, out, asr, corpus.name and corpus.layout"
        )
    pairs = ", ".join(map(str, model.pairs))
    if len(model.pairs) > 1 and not any(word.startswith("pair=") for word in words):
        raise UserError(f"This model translates {pairs}. Say which, like pair={model.pairs[0]}")
    run, saved = model.path.parent, model.path.parent / results.SETTINGS
    out = run if saved.exists() else Path("exp", model.path.resolve().name)
    settings = load_settings([f"pair={model.pairs[0]}", "corpus.root=.", f"out={out}", *words])
    if settings.directions()[0] not in model.pairs:
        raise UserError(f"This model translates {pairs}, not {settings.pair}")
    if saved.exists() and not any(word.startswith("asr") for word in words):
        return replace(settings, asr=AsrConfig(**read_yaml(saved)["asr"]))
    return settings


def _name(kept_sets: Path, place: Path) -> str:
    """After its place, and unlike the name of a set from anywhere else."""
    is_vague = place.is_file() or place.name in ("dev", "test")
    first = f"{place.parent.name}-{place.stem}" if is_vague else place.name
    name, number = first, 1
    while (about := kept_sets / name / kept.ABOUT).exists() and read_json(about)["source"] != str(
        place
    ):
        number += 1
        name = f"{first}-{number}"
    return name


def evaluate(run: Path, test_set: Path, words: Sequence[str]) -> tuple[Evaluation, Path]:
    """The evaluation, and the folder that has its results."""
    model = ModelFolder.open(run)
    settings, problems = _settings(model, words), list[str]()
    [pair], workspace, place = (
        settings.directions(),
        Workspace(settings.folder()),
        test_set.resolve(),
    )
    rows = readers.read_test_set(test_set, pair, settings.corpus.layout, problems)
    if not rows and not problems:
        raise UserError(f"{test_set} names no recordings")
    utterances = checked(workspace, "test set", {"test": rows}, problems)["test"]
    evaluator = Evaluator(workspace, settings, model)
    workspace.before_work = lambda: evaluator.check(pair.target)
    name = team.alone(lambda: _name(workspace.root / kept.FOLDER / str(pair), place))
    evaluation = evaluator.translate(pair, name, utterances)
    evaluator.score(evaluation, is_test=True)
    source = place, settings.corpus.layout
    folder = team.alone(lambda: results.keep(workspace.root, evaluation, model, source))
    team.alone(lambda: results.report(folder, [evaluation], model))
    return evaluation, folder
