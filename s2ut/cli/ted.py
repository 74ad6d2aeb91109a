"""`s2ut ted`: the IWSLT 2012 TED tracks."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from s2ut.cli import ted_training
from s2ut.errors import UserError
from s2ut.progress import say

if TYPE_CHECKING:
    from s2ut.formats.nist import TextSet
    from s2ut.formats.timed import Span
    from s2ut.tracks.ted.asr import Segment

app = typer.Typer(
    help="The IWSLT 2012 TED tracks, in NIST's formats.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

RECOGNISER, RESTORER = "openai/whisper-large-v3-turbo", "distilbert/distilgpt2"
Out = Annotated[Path, typer.Option(help="The file to write.")]
Uem = Annotated[Path | None, typer.Option(help="The segments. Unset: each file whole.")]
To = Annotated[str, typer.Option(help="The target language, such as fr.")]
Model = Annotated[
    str | None, typer.Option(help="A hub name or a folder. Unset: the pair's OPUS-MT.")
]
Beam = Annotated[int, typer.Option(min=1, help="Of the translator's search.")]
Scale = Annotated[float | None, typer.Option(help="For lattices. Unset: as each one says.")]


def _check_out(out: Path, inputs: Sequence[Path | None]) -> None:
    if out.is_dir() or any(path and path.resolve() == out.resolve() for path in inputs):
        raise UserError(f"Can't write {out}: it is a folder, or another of this command's files")
    out.parent.mkdir(parents=True, exist_ok=True)


def _spans(uem: Path | None) -> "list[Span] | None":
    from s2ut.formats.timed import read_uem

    return read_uem(uem) if uem else None


def _recognise(
    files: list[Path], uem: Path | None, model: str, language: str, setting: str
) -> "list[list[Segment]]":
    from s2ut.tracks.ted import asr as track

    spans = _spans(uem)
    plan = track.match_recordings(files, spans)
    if absent := {s.recording for s in spans or []} - {own[0].recording for own in plan.values()}:
        say(f"The UEM names recordings that are not inputs: {', '.join(sorted(absent))}")
    from s2ut.inference.steps import load_recogniser

    return track.recognise(plan, load_recogniser(model, language, setting))


def _write(out: Path, texts: "TextSet") -> None:
    from s2ut.formats.nist import write_set

    write_set(out, texts)
    print(f"Wrote {len(texts.texts())} segments of {len(texts.talks)} talks to {out}")


@app.command()
def asr(
    audio: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.")],
    out: Out,
    uem: Uem = None,
    model: Annotated[str, typer.Option(help="A hub name or a folder.")] = RECOGNISER,
    lang: Annotated[str, typer.Option(help="The talks' language.")] = "en",
) -> None:
    """Recognise talks, and write their words with times as a CTM.

    \b
    Example:
      s2ut ted asr talks/*.sph --uem tst2011.uem --out tst2011.ctm
    """
    from s2ut.formats.timed import write_ctm
    from s2ut.tracks.ted import slt as inputs
    from s2ut.tracks.ted.asr import as_said

    kind, files = inputs.gather(audio)
    if kind != "audio":
        raise UserError(f"{files[0]} is no recording")
    _check_out(out, [*files, uem])
    heard = _recognise(files, uem, model, lang, "--model")
    words = [word for pieces in heard for piece in pieces for word in as_said(piece.words, lang)]
    write_ctm(out, words)
    print(f"Wrote {len(words)} words of {len(files)} recordings to {out}")


@app.command()
def mt(
    source: Annotated[Path, typer.Argument(help="NIST XML.")],
    to: To,
    out: Out,
    language: Annotated[str | None, typer.Option("--from", help="Unset: as the XML says.")] = None,
    model: Model = None,
    beam: Beam = 4,
) -> None:
    """Translate the text of talks, keeping every talk and segment id.

    \b
    Example:
      s2ut ted mt IWSLT12.TED.MT.tst2011.en-fr.en.xml --to fr --out tst2011.fr.xml
    """
    from s2ut.formats.nist import read_set
    from s2ut.tracks.ted import mt as track

    texts = read_set(source)
    pair = track.direction(texts, language, to)
    name = model or track.default_model(pair)
    _check_out(out, [source])
    from s2ut.inference.steps import load_text_translator
    from s2ut.pretrained.hub import public_name

    translator = load_text_translator(name, pair, beam, "--model")
    _write(out, track.translate_set(texts, translator, pair, public_name(name)))


@app.command()
def slt(
    inputs: Annotated[list[Path], typer.Argument(help="Recordings, a transcript, or lattices.")],
    to: To,
    out: Out,
    uem: Uem = None,
    recogniser: Annotated[str, typer.Option("--asr", help="A hub name or a folder.")] = RECOGNISER,
    model: Model = None,
    beam: Beam = 4,
    restorer: Annotated[
        str,
        typer.Option(help="The hub language model that restores case and punctuation, or none."),
    ] = RESTORER,
    acoustic_scale: Scale = None,
    lm_scale: Scale = None,
    word_penalty: Scale = None,
    lm: Annotated[
        str | None, typer.Option(help="A language model to rescore lattices with.")
    ] = None,
    nbest: Annotated[int, typer.Option(min=1, help="How many paths it chooses from.")] = 50,
    lm_weight: Annotated[float, typer.Option(help="Of its log-probability.")] = 1.0,
    transcript: Annotated[
        Path | None, typer.Option(help="Also write the English that was translated here.")
    ] = None,
) -> None:
    """Translate English talks from their speech, a recogniser's transcript or its lattices.

    \b
    Examples:
      s2ut ted slt talks/*.sph --uem tst2011.uem --to fr --out tst2011.fr.xml
      s2ut ted slt lattices/ --lm distilbert/distilgpt2 --to fr --out tst2011.fr.xml
    """
    from s2ut.formats.nist import TextSet, write_set
    from s2ut.formats.slf import Scales
    from s2ut.tracks.ted import mt as text_track
    from s2ut.tracks.ted import slt as track

    (kind, files), scales = track.gather(inputs), Scales(acoustic_scale, lm_scale, word_penalty)
    if kind != "lattices" and (lm or scales != Scales()):
        raise UserError("--lm and the scales are for lattices")
    if uem and kind not in ("audio", "ctm"):
        raise UserError(
            "--uem is for recordings or a CTM. These inputs have their segments already."
        )
    _check_out(out, [*files, uem, transcript])
    if transcript:
        _check_out(transcript, [*files, uem])
    pair = text_track.direction(TextSet({}), "en", to)
    name = model or text_track.default_model(pair)
    if kind == "lattices":
        guesses = track.lattice_guesses(files, scales, nbest if lm else 1)
    elif kind != "audio":
        texts = track.from_transcripts(kind, files, _spans(uem))
    from s2ut.inference import steps
    from s2ut.inference.rescoring import Rescoring, text_log_probs
    from s2ut.pretrained.hub import public_name
    from s2ut.pretrained.restorer import load_restorer

    translator = steps.load_text_translator(name, pair, beam, "--model")
    restore = (
        None
        if restorer == "none" or translator.normalised
        else load_restorer(restorer, "--restorer")
    )
    if kind == "audio":
        texts = track.from_speech(
            _recognise(files, uem, recogniser, "en", "--asr"), uem is not None
        )
    elif kind == "lattices":
        scores = (
            text_log_probs(steps.load_language_model(lm, "en", "--lm"), guesses) if lm else None
        )
        best = [own[Rescoring(lm_weight).best(own, scores) if scores else 0][1] for own in guesses]
        texts = track.from_lattices(files, best)
    if restore and track.needs_restoring(said := list(texts.texts().values())):
        say("Restoring case and punctuation")
        texts = texts.with_texts(restore.restore(said))
    if transcript:
        write_set(
            transcript,
            TextSet(texts.talks, {"setid": "ted", "srclang": "english", **texts.attributes}),
            "srcset",
        )
    _write(out, text_track.translate_set(texts, translator, pair, public_name(name)))


@app.command()
def sheet(
    source: Annotated[Path, typer.Argument(help="The source's XML.")],
    systems: Annotated[list[Path], typer.Argument(help="Each system's XML.")],
    out: Out,
    segments: Annotated[int | None, typer.Option(min=1, help="How many. Unset: all.")] = None,
    seed: Annotated[int, typer.Option(help="Of the shuffling.")] = 1,
) -> None:
    """Write a spreadsheet of systems side by side, in shuffled order, for people to rank.

    \b
    Example:
      s2ut ted sheet tst2011.en.xml first.xml second.xml --out ranking.csv
    """
    from s2ut.tracks.ted.mt import write_sheet

    _check_out(out, [source, *systems])
    print(f"Give {out} to the judges, and keep {write_sheet(source, systems, out, segments, seed)}")


app.command()(ted_training.train_mt)
app.command()(ted_training.train_asr)
