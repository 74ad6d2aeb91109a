"""The command line of tools/bench.sh."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from s2ut.cli.main import run_app

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Work = Annotated[Path, typer.Option(help="Where to work. Finished steps there are kept.")]
Json = Annotated[Path | None, typer.Option("--json", help="Also write the results here.")]
Speech = Annotated[Path | None, typer.Option(help="A folder of recordings to cut clips from.")]
Data = Annotated[Path | None, typer.Option(envvar="S2UT_TEST_DATA", help="Or the test data's.")]
Tatoeba = Annotated[Path, typer.Option(envvar="S2UT_TEST_DATA", help="Holds tatoeba/en-mr.tsv.")]
Overrides = Annotated[list[str] | None, typer.Argument(help="Settings, as for s2ut run.")]


def _show(results: dict[str, Any], path: Path | None) -> None:
    text = json.dumps(results, indent=1)
    print(text)
    if path:
        path.write_text(text + "\n")


def _speech(data: Path | None, speech: Path | None) -> Path | None:
    return speech or (data / "ljspeech_samples/wavs" if data else None)


@app.command()
def speed(
    row: Annotated[list[str] | None, typer.Option(help="Only these rows.")] = None,
    encoder: Annotated[
        str | None, typer.Option(help="For units. Unset: HuBERT base's size, random.")
    ] = None,
    speech: Speech = None,
    data: Data = None,
    work: Work = Path("exp/bench-speed"),
    json_file: Json = None,
) -> None:
    """How many times faster than stock fairseq, at the published sizes. It needs no network."""
    from tools.bench.speed import measure

    _show(measure(work.absolute(), row or [], _speech(data, speech), encoder), json_file)


@app.command()
def scale(
    case: Annotated[list[str] | None, typer.Option(help="Only these cases.")] = None,
    speech: Speech = None,
    data: Data = None,
    work: Work = Path("exp/bench-scale"),
    json_file: Json = None,
) -> None:
    """Time and memory of prepare and units, from 20 minutes of speech to 400 hours' manifest."""
    from tools.bench.scale import measure
    from tools.bench.speed import speech_source

    _show(measure(work.absolute(), speech_source(_speech(data, speech)), case or []), json_file)


@app.command()
def commands(
    data: Annotated[Path, typer.Option(envvar="S2UT_TEST_DATA", help="Holds TED's text.")],
    run: Annotated[Path, typer.Option(help="A finished demo.")] = Path("exp/demo"),
    case: Annotated[list[str] | None, typer.Option(help="Only these cases.")] = None,
    json_file: Json = None,
) -> None:
    """The time of each command and Python call, on a small and a large input."""
    from tools.bench.commands import measure

    _show(measure(run.absolute(), data.absolute(), case or []), json_file)


@app.command()
def quality(
    overrides: Overrides = None,
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    long_seeds: Annotated[int, typer.Option(min=1, help="Seeds that train stock for 600 s.")] = 3,
    search: Annotated[bool, typer.Option(help="Tune stock's settings again first.")] = False,
    work: Work = Path("exp/bench-quality"),
    json_file: Json = None,
) -> None:
    """ASR-BLEU against training time on the demo's corpus, beside stock fairseq's S2UT."""
    from tools.bench.quality import measure

    _show(measure(work.absolute(), seeds, long_seeds, search, overrides or []), json_file)


@app.command("open")
def open_vocabulary(
    data: Tatoeba,
    overrides: Overrides = None,
    minutes: Annotated[float, typer.Option(min=0.01, help="Of training, for each side.")] = 30,
    split: Annotated[Literal["dev", "test"], typer.Option(help="Choose settings on dev.")] = "test",
    stock: Annotated[bool, typer.Option(help="Train stock fairseq too.")] = True,
    work: Work = Path("exp/bench-open"),
    json_file: Json = None,
) -> None:
    """ASR-BLEU on an open vocabulary beside stock fairseq's S2UT, and what each stage loses."""
    from tools.bench.open_vocabulary import measure

    table = data / "tatoeba/en-mr.tsv"
    _show(measure(table, work.absolute(), minutes, split, stock, overrides or []), json_file)


@app.command()
def digits(
    data: Annotated[
        Path, typer.Option(envvar="S2UT_TEST_DATA", help="Holds fsdd_en and gcompris_voices.")
    ],
    overrides: Overrides = None,
    case: Annotated[list[str] | None, typer.Option(help="Only these cases.")] = None,
    work: Work = Path("exp/bench-digits"),
    json_file: Json = None,
) -> None:
    """How often recipe=quick says the right digit, on real speech."""
    from tools.bench.digits import measure

    _show(measure(data, work.absolute(), case or [], overrides or []), json_file)


@app.command()
def options(
    data: Tatoeba,
    overrides: Overrides = None,
    minutes: Annotated[float, typer.Option(min=0.01, help="Of training, for each case.")] = 8,
    case: Annotated[list[str] | None, typer.Option(help="Only these cases.")] = None,
    work: Work = Path("exp/bench-open"),
    json_file: Json = None,
) -> None:
    """ASR-BLEU on an open vocabulary after a short training, with each option in turn."""
    from tools.bench.options import measure

    results = measure(data / "tatoeba", work.absolute(), minutes, case or [], overrides or [])
    _show(results, json_file)


@app.command()
def recognisers(
    data: Annotated[Path, typer.Option(envvar="S2UT_TEST_DATA", help="Holds common_voice.")],
    model: Annotated[list[str], typer.Option(help="A hub name or a folder; once for each.")],
    language: Annotated[list[str] | None, typer.Option(help="en, hi or pa. Unset: all.")] = None,
    clips: Annotated[int, typer.Option(min=1, help="The first so many of each language.")] = 100,
    json_file: Json = None,
) -> None:
    """Word and character error rates on Common Voice's clips."""
    from tools.bench.recognisers import measure

    _show(measure(data, model, language or [], clips), json_file)


@app.command()
def ted(
    data: Annotated[
        Path, typer.Option(envvar="S2UT_TEST_DATA", help="Holds the campaign's files.")
    ],
    case: Annotated[list[str] | None, typer.Option(help="Only these cases.")] = None,
    beam: Annotated[int, typer.Option(min=1)] = 4,
    work: Work = Path("exp/bench-ted"),
    json_file: Json = None,
) -> None:
    """Scores and times of the TED commands, beside plain batched transformers."""
    from tools.bench.ted import measure

    _show(measure(data, work.absolute(), case or [], beam), json_file)


if __name__ == "__main__":
    run_app(app, "tools/bench.sh")
