import shutil
from pathlib import Path

import pytest

from helpers import command, copy_corpus, rows_of
from hub_models import _pieces
from s2ut.formats.files import read_json
from s2ut.recipe.testset import evaluate
from s2ut.scoring import blaser


def environment(folder, script, monkeypatch):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/python").write_text(script)
    (folder / "bin/python").chmod(0o755)
    (folder / blaser.READY).touch()
    monkeypatch.setenv("S2UT_BLASER", str(folder))


def test_without_its_environment_the_scores_say_so_and_hold_no_number(finished):
    scores = read_json(finished.folder / "scores.json")["test"]["blaser"]
    assert list(scores) == ["not_computed"] and "s2ut setup-blaser" in scores["not_computed"]
    assert "BLASER was not computed" in (finished.folder / "report.html").read_text("utf-8")


def test_a_failure_in_its_environment_is_reported_and_the_rest_is_scored(
    run_copy, corpus, tmp_path, monkeypatch
):
    environment(tmp_path / "env", "#!/bin/sh\necho 'no network' >&2; exit 1", monkeypatch)
    scores = evaluate(run_copy, corpus / "dev.tsv", [])[0].scores
    assert (
        scores["blaser"] == {"not_computed": "sonar-space failed: no network"} and "bleu" in scores
    )


def test_sonar_s_own_classes_score_each_row_and_the_archive_has_them(
    run_copy, corpus, blaser_home, tmp_path, monkeypatch
):
    python = blaser_home / "bin/python"
    if not (blaser_home / blaser.READY).exists():
        pytest.skip("needs BLASER's environment: run s2ut setup-blaser")
    script = f"#!{python}\n" + Path(__file__).with_name("small_sonar.py").read_text()
    environment(tmp_path / "env", script, monkeypatch)
    _pieces(tmp_path / "env/bin", [])
    written = copy_corpus(corpus, tmp_path / "written", lambda s, i, row: row | {"tgt_audio": ""})
    spoken, text = (evaluate(run_copy, root / "dev.tsv", [])[0] for root in (corpus, written))
    assert len(set(spoken.blaser["qe"])) == len(spoken.blaser["ref"]) == 3
    assert spoken.blaser["qe"] == text.blaser["qe"] and spoken.blaser["ref"] != text.blaser["ref"]
    assert spoken.scores["blaser"]["qe"] == pytest.approx(sum(spoken.blaser["qe"]) / 3)
    done = command("submit", run_copy, "--team=T", "--test=written-dev", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    shutil.unpack_archive(tmp_path / "T_E2E_UnCons_Indic2026.tar.gz", tmp_path / "unpacked")
    lines = (tmp_path / "unpacked/hi-en_E2E_Indic2026.blaser.tsv").read_text().splitlines()
    ids = [row["id"] for row in rows_of(corpus / "dev.tsv")]
    assert lines == [f"{id}\t{score:.4f}" for id, score in zip(ids, text.blaser["qe"], strict=True)]
