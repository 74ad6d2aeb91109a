"""One run, with its outcome printed. Launchers start this in each of their processes."""

from s2ut import team
from s2ut.cli.exits import without_traceback
from s2ut.recipe.config import Settings


@without_traceback()
def run_and_print(settings: Settings) -> None:
    from s2ut.recipe.run import run
    from s2ut.scoring.analysis import verdict
    from s2ut.scoring.report import as_text

    outcome = run(settings)
    if not team.leads():
        return
    for evaluation in outcome.evaluations:
        if evaluation.scores:
            print("\n" + as_text(f"{evaluation.pair} {evaluation.split}", evaluation.scores))
            if sentence := verdict(evaluation.scores):
                print(sentence)
    if outcome.synthetic and settings.reaches("score"):
        print("These scores come from synthetic speech.")
    print()
    for evaluation in outcome.evaluations:
        print(f"Speech for {evaluation.pair} {evaluation.split}: {evaluation.folder}")
    if settings.reaches("train"):
        print(f"Model: {outcome.folder / 'model'}")
    if settings.reaches("report"):
        print(f"To listen, open {outcome.folder / 'report.html'}")
    else:
        print(f"Stopped after {settings.until}, in {outcome.folder}")
