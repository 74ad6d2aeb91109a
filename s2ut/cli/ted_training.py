"""`s2ut ted train-mt` and `train-asr`: systems within the campaign's rules."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from s2ut import team
from s2ut.cli.exits import without_traceback
from s2ut.errors import UserError

if TYPE_CHECKING:
    from s2ut.recipe.config import Settings

Words = Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE")]
Show = Annotated[bool, typer.Option("--show", help="Print every setting and stop.")]
UNUSED = ("pairs", "until", "system", "units", "hubert", "vocoder", "cascade", "asr")


@without_traceback()
def _train(track: str, settings: "Settings") -> None:
    from s2ut.formats.files import write_json, write_text
    from s2ut.inference.publishing import check_replaceable
    from s2ut.recipe.results import SCORES, SETTINGS
    from s2ut.recipe.workspace import Workspace
    from s2ut.scoring.report import as_text
    from s2ut.tracks.ted import train_asr, train_mt
    from s2ut.tracks.ted.config import TedSettings

    assert isinstance(settings, TedSettings)
    folder = settings.folder()
    check_replaceable(folder / "model")
    workspace = Workspace(folder, settings.work_folder())
    scores = (train_mt.train_mt if track == "mt" else train_asr.train_asr)(workspace, settings)
    if team.leads():
        write_json(folder / SCORES, scores)
        write_text(folder / SETTINGS, settings.as_yaml())
        for name, own in scores.items():
            print("\n" + as_text(name.replace("_", " "), own))
        print(f"\nTo use it: s2ut ted {track} --model {folder / 'model'} ...")


def _launch(track: str, words: list[str], show: bool) -> None:
    from s2ut.recipe.compose import load_settings
    from s2ut.recipe.launcher import launch
    from s2ut.tracks.ted.config import TedSettings

    if stray := [word for word in words if word.split("=")[0].split(".")[0] in UNUSED]:
        raise UserError(f"{stray[0]} is a setting of s2ut run, and does nothing here")
    usual = ["pair=en-fr", "recipe=best", "condition=constrained", f"out=exp/ted-{track}"]
    settings = load_settings([*usual, *words], TedSettings)
    if settings.constrained and settings.model.pretrained.name:
        raise UserError(
            "model.pretrained.name is outside the campaign's rules. "
            "To use it all the same, add condition=unconstrained."
        )
    if show:
        print(settings.as_yaml(), end="")
    else:
        launch(partial(_train, track), [settings])


def train_mt(settings: Words = None, show: Show = False) -> None:
    """Train a text translator on WIT3's talks, after any other text that resembles them.

    \b
    Example:
      s2ut ted train-mt pair=en-fr corpus.root=wit3/en-fr ted.other=europarl/
    """
    _launch("mt", settings or [], show)


def train_asr(settings: Words = None, show: Show = False) -> None:
    """Train a recogniser on transcribed speech, and its language model on text.

    \b
    Example:
      s2ut ted train-asr corpus.root=TEDLIUM ted.text=wit3/en-fr/train.tags.en-fr.en
    """
    _launch("asr", settings or [], show)
