"""`s2ut`. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import json
import os
from pathlib import Path
from typing import Annotated

import typer

from s2ut import __version__, team
from s2ut.allocator import keep_freed_memory
from s2ut.cli import indic, looking, stock, ted
from s2ut.cli.exits import without_traceback
from s2ut.errors import refuse

app = typer.Typer(
    help="Direct speech-to-speech translation through discrete units.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"s2ut {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print it and stop.")
    ] = False,
) -> None:
    """Those that come before a command."""


@app.command()
def run(
    settings: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=VALUE", help="Any setting; --show lists them."),
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Print every setting and stop.")] = False,
    sweep: Annotated[
        bool, typer.Option("--multirun", "-m", help="A run for each of a,b,c.")
    ] = False,
) -> None:
    """Train a system, translate dev and test, and score them. Finished work is never redone.

    \b
    Examples:
      s2ut run pair=hi-en corpus.root=DIR out=exp/first recipe=quick
      s2ut run 'pairs=[en-hi,en-mr]' corpus.root=DIR train.lr=3e-4 until=train
      s2ut run -m pair=hi-en corpus.root=DIR train.lr=3e-4,1e-3 launcher=slurm
    """
    from s2ut.cli.running import run_and_print
    from s2ut.recipe.compose import load_settings, load_sweep
    from s2ut.recipe.launcher import launch

    runs = load_sweep(settings or []) if sweep else [load_settings(settings or [])]
    if show:
        print("---\n".join(one.as_yaml() for one in runs), end="")
    else:
        launch(run_and_print, runs)


@app.command()
def translate(
    model: Annotated[Path, typer.Argument(help="A model folder, a run, or a hub name.")],
    inputs: Annotated[list[Path], typer.Argument(help="Recordings, folders, or a .tsv of names.")],
    out: Annotated[Path, typer.Option(help="The folder for the speech and translations.tsv.")],
    to: Annotated[str | None, typer.Option(help="The language, if it speaks several.")] = None,
    voice: Annotated[str | None, typer.Option(help="The speaker, if it knows several.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", help="The input's language, if a cascade hears several.")
    ] = None,
    beam: Annotated[int | None, typer.Option(help="Instead of the model's own beam.")] = None,
    as_is: Annotated[
        bool, typer.Option("--as-is", help="Neither trim silence nor split, as in stock fairseq.")
    ] = False,
) -> None:
    """Translate recordings with a trained model.

    \b
    Example:
      s2ut translate exp/hi-en/model question.wav clips/ --out translated
    """
    from s2ut.inference.inputs import gather
    from s2ut.inference.outputs import TABLE, check_outputs, translate_files

    sources = gather(inputs, out)
    check_outputs(sources, out, inputs)
    from s2ut.inference.translator import Translator

    team.join()
    translator = Translator.load(model, beam=beam, as_is=as_is)
    failures = translate_files(translator, sources, out, to=to, voice=voice, source=source)
    if team.leads():
        print(f"Translated {len(sources) - len(failures)} of {len(sources)}. See {out / TABLE}")
        refuse(failures, "The input")


@app.command()
def score(
    hyp: Annotated[Path, typer.Option(help="Lines, a table with id and text, XML or CTM.")],
    ref: Annotated[Path, typer.Option(help="Likewise; an STM for a CTM.")],
    lang: Annotated[str, typer.Option(help="Their language, such as hi.")],
    raw: Annotated[
        bool | None,
        typer.Option(
            "--raw/--normalise", help="Keep case, punctuation and digits. Unset: only in XML."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score text against references: BLEU, TER, chrF and WER.

    \b
    Example:
      s2ut score --hyp heard.txt --ref reference.txt --lang hi
    """
    from s2ut.scoring.report import as_text
    from s2ut.scoring.texts import score_files

    scores = score_files(hyp, ref, lang, raw)
    print(json.dumps(scores, indent=1) if as_json else as_text(hyp.name, scores))


for command in (
    *(indic.evaluate, looking.compare, looking.serve, indic.submit, indic.setup_blaser),
    *(stock.import_fairseq, stock.export_fairseq),
):
    app.command()(command)
app.add_typer(ted.app, name="ted")


def prepare_process() -> None:
    # oneDNN compiles a CPU kernel for each shape, and by default keeps too few for one epoch.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")
    keep_freed_memory()
    # Importing torch makes a million objects that never die. Collecting often, and at exit, only
    # walks through them.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def run_app(commands: typer.Typer, name: str) -> None:
    prepare_process()
    with without_traceback():
        commands(prog_name=name)


def main() -> None:
    run_app(app, "s2ut")
