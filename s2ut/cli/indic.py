"""The commands for an entry to the IWSLT 2026 Indic track."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from s2ut import team as processes


def evaluate(
    run: Annotated[Path, typer.Argument(help="A run, or a model folder.")],
    table: Annotated[
        Path, typer.Argument(help="A table, a list of names, or a corpus such as FLEURS.")
    ],
    settings: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE")] = None,
) -> None:
    """Translate and transcribe another test set, and score it if it has references.

    It takes the settings pair, out, asr, corpus.name and corpus.layout.

    \b
    Examples:
      s2ut evaluate exp/hi-en official/test.tsv
      s2ut evaluate exp/hi-en fleurs/ corpus.name=fleurs
    """
    from s2ut.recipe import testset
    from s2ut.scoring.report import as_text

    processes.join()
    evaluation, folder = testset.evaluate(run, table, settings or [])
    if processes.leads():
        print("\n" + as_text(f"{evaluation.pair} {evaluation.split}", evaluation.scores))
        print(f"\nSpeech: {evaluation.folder}\nTranscripts, scores and report: {folder}")


def submit(
    runs: Annotated[list[Path], typer.Argument(help="A run for each direction.")],
    team: Annotated[str, typer.Option(help="The team's id.")],
    out: Annotated[Path, typer.Option(help="The folder for the archive and the email.")],
    test: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A test set; once for each.")
    ] = None,
    blaser: Annotated[bool, typer.Option(help="Require BLASER scores.")] = True,
    condition: Annotated[
        Literal["Cons", "UnCons"] | None,
        typer.Option(help="Claim this. Unset: as the models were made."),
    ] = None,
    label: Annotated[
        Literal["E2E", "Casc"] | None, typer.Option(help="For an archive that mixes both.")
    ] = None,
    prefix: Annotated[
        bool, typer.Option("--team-prefix", help="Start the files' names with the team's id.")
    ] = False,
    institute: Annotated[str | None, typer.Option(help="For the email.")] = None,
    contact: Annotated[str | None, typer.Option(help="An address, for the email.")] = None,
    member: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Once for each.")] = None,
    abstract: Annotated[str | None, typer.Option(help="The system in a few sentences.")] = None,
    free: Annotated[
        bool | None,
        typer.Option("--free/--not-free", help="Whether others may use the entry for research."),
    ] = None,
) -> None:
    """Write the Indic track's archive and the text of its email. Nothing is sent.

    \b
    Example:
      s2ut submit exp/hi-en exp/en-hi --team ABC --out submission
    """
    from s2ut.tracks import submission

    made = submission.submit(
        runs,
        submission.Team(team, institute, contact, member or [], abstract, free),
        out,
        submission.Choices(test or [], label, condition, blaser, prefix),
    )
    for entry in made.entries:
        kind = f"{entry.pair} {entry.label} {entry.condition}"
        print(f"{kind}: {len(entry.rows)} utterances of {entry.folder}")
        for remark in entry.remarks():
            print(f"  {remark}")
    print(f"Archive: {made.archive}\nEmail: {made.email}")
    if submission.BLANK in made.email.read_text(encoding="utf-8"):
        print(f"Before you send it, complete each {submission.BLANK} in the email.")


def setup_blaser() -> None:
    """Install BLASER 2.0 in an environment of its own (7 GB). Scoring then uses it.

    It goes in ~/.cache/s2ut/blaser, or in $S2UT_BLASER.

    \b
    Example:
      s2ut setup-blaser
    """
    from s2ut.progress import say
    from s2ut.scoring import blaser

    say(f"Installing sonar-space in {blaser.environment()}. This takes a few minutes.")
    print(f"BLASER is ready in {blaser.set_up()}. Its models download when first used.")
