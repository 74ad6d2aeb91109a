"""`s2ut evaluate`: a trained model on another test set, with or without references."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from omegaconf import OmegaConf

from s2ut import team
from s2ut.corpora import readers
from s2ut.corpora.rows import Layout, Row
from s2ut.errors import UserError
from s2ut.inference.model_folder import ModelFolder
from s2ut.recipe import results
from s2ut.recipe.compose import load_settings
from s2ut.recipe.config import AsrConfig, Settings
from s2ut.recipe.evaluate import Evaluation, Evaluator
from s2ut.recipe.prepare import checked
from s2ut.recipe.workspace import Workspace
from s2ut.text.languages import Pair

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
        return replace(settings, asr=AsrConfig(**OmegaConf.load(saved).asr))
    return settings


def _rows(path: Path, pair: Pair, layout: Layout, problems: list[str]) -> list[Row]:
    if not path.is_dir():
        return readers.read_rows(path, "test", layout, path.parent, problems)
    tables = [table for table in path.iterdir() if table.suffix.lower() == ".tsv"]
    if len(tables) == 1 and not layout.tables and not readers.find_tables(path):
        return _rows(tables[0], pair, layout, problems)
    splits = readers.read_splits(path, pair, layout, problems, ("test",))
    if "test" not in splits:
        raise UserError(f"{path} has no test split. Name a table instead.")
    return splits["test"]


def evaluate(run: Path, test_set: Path, words: Sequence[str]) -> tuple[Evaluation, Path]:
    """The evaluation, and the folder that has its results."""
    model = ModelFolder.open(run)
    settings, problems = _settings(model, words), list[str]()
    [pair], workspace, place = (
        settings.directions(),
        Workspace(settings.folder()),
        test_set.resolve(),
    )
    rows = _rows(test_set, pair, settings.corpus.layout, problems)
    if not rows and not problems:
        raise UserError(f"{test_set} names no recordings")
    utterances = checked(workspace, "test set", {"test": rows}, problems)["test"]
    evaluator = Evaluator(workspace, settings, model)
    workspace.before_work = lambda: evaluator.check(pair.target)
    name = (
        f"{place.parent.name}-{place.stem}"
        if place.is_file() or place.name == "test"
        else place.name
    )
    evaluation = evaluator.translate(pair, name, utterances)
    evaluator.score(evaluation, is_test=True)
    is_list = place.is_file() and settings.corpus.layout == Layout()
    folder = team.alone(
        lambda: results.keep(workspace.root, evaluation, model, place if is_list else None)
    )
    results.report(folder, [evaluation], synthetic=False)
    return evaluation, folder
