import random
import shutil

import pytest
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest

from helpers import command, rows_of
from s2ut.errors import UserError
from s2ut.formats.files import read_json, write_json
from s2ut.formats.tables import write_table
from s2ut.scoring.compare import compare
from s2ut.scoring.metrics import score

KEPT = "evaluations/hi-en/test"
REFERENCES = [" ".join(random.Random(n).choices("bcdefghijk", k=9)) for n in range(40)]


def saying(run, texts, ears="1"):
    """Make the run's results those of a system that said these, in a random order."""
    rows = [(str(n), text, REFERENCES[n], "") for n, text in enumerate(texts)]
    random.Random(run.name).shuffle(rows) if run.name != "run" else None
    write_table(run / KEPT / "results.tsv", ("id", "text", "reference", "digest"), rows)
    scores = score(texts, REFERENCES, "en", intervals=True)
    scores |= {"recogniser": "ears", "recogniser_identity": ears}
    write_json(run / KEPT / "scores.json", {"test": scores})


@pytest.fixture
def other(run_copy):
    other = shutil.copytree(run_copy, run_copy.with_name("lr_1&2|x"))
    settings = other / "settings.yaml"
    settings.write_text(settings.read_text().replace("beam: 2", "beam: 7"))
    return other


def test_the_table_has_what_differs_and_sacrebleu_s_p_value(run_copy, other):
    texts = [[r[2:] if n % step else r for n, r in enumerate(REFERENCES)] for step in (4, 3)]
    for run, own in zip((run_copy, other), texts, strict=True):
        saying(run, own)
    systems, metrics = list(zip("ab", texts, strict=True)), {"BLEU": BLEU(references=[REFERENCES])}
    wanted = PairedTest(systems, metrics, None, "bs", 1000)()[1]["BLEU"][1]
    settings, scores, _ = command("compare", run_copy, other).stdout.split("\n\n")
    assert settings.split()[3:] == ["translate.beam", "2", "7"]
    cells = scores.split("\n")[2].split()
    assert cells[1:5] == [f"{wanted.score:.2f}", "±", f"{wanted.ci:.2f}", f"{wanted.p_value:.3f}"]


def test_two_recognisers_of_one_name_are_told_apart(run_copy, other):
    saying(run_copy, REFERENCES)
    saying(other, REFERENCES, ears="2")
    assert "Not tested" in compare([run_copy, other], "test", "plain")


def test_equal_systems_don_t_differ_and_names_stay_text(run_copy, other):
    markdown, latex = (compare([run_copy, other], "test", style) for style in ("markdown", "latex"))
    assert r"| lr\_1\&2\|x |" in markdown and markdown.count("| 1.000 ") == 3
    assert r"lr\_1\&2$|$x & " in latex and r"$\pm$" in latex and r"95\%" in latex


def test_other_rows_are_not_tested_and_stale_results_are_refused(run_copy, other):
    rows = rows_of(other / KEPT / "results.tsv")[1:]
    write_table(other / KEPT / "results.tsv", list(rows[0]), [list(row.values()) for row in rows])
    assert "Not tested" in compare([run_copy, other], "test", "plain")
    assert "Not tested" not in (on_dev := compare([run_copy, other], "dev", "plain"))
    assert "hi-en dev" in on_dev and "3 rows" in on_dev
    with pytest.raises(UserError, match="It has dev, test: name one with --test"):
        compare([run_copy, other], "fleurs", "plain")
    write_json(
        other / KEPT / "about.json", read_json(other / KEPT / "about.json") | {"model_id": "0"}
    )
    with pytest.raises(UserError, match="earlier model"):
        compare([run_copy, other], "test", "plain")
