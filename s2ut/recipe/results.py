"""What a finished run leaves at the top of its folder, and says: scores and the report."""

import os
from pathlib import Path
from statistics import fmean
from typing import Any

from s2ut.recipe.evaluate import Evaluation
from s2ut.scoring.metrics import METRICS
from s2ut.scoring.report import Line, Section, write_report

SCORES, REPORT = "scores.json", "report.html"


def summarise(evaluations: list[Evaluation], synthetic: bool) -> dict[str, Any]:
    """`scores.json`. With several pairs, each split has their means, and `pairs` the details."""
    pairs: dict[str, dict[str, Any]] = {}
    for evaluation in evaluations:
        pairs.setdefault(str(evaluation.pair), {})[evaluation.split] = evaluation.scores
    if len(pairs) == 1:
        [(pair, splits)] = pairs.items()
        return {"pair": pair, "synthetic_speech": synthetic, **splits}
    means = {
        split: {metric: fmean(p[split][metric] for p in pairs.values()) for metric in METRICS}
        for split in ("dev", "test")
        if all("bleu" in splits.get(split, {}) for splits in pairs.values())
    }
    return {"synthetic_speech": synthetic, **means, "pairs": pairs}


def _section(evaluation: Evaluation, root: Path) -> Section:
    def link(path: Path | str) -> str:
        return Path(os.path.relpath(path, root)).as_posix()

    lines = [
        Line(
            row.id,
            source=link(row.source.path) if row.source else "",
            output=link(evaluation.folder / output["audio"]),
            target=link(row.target.path) if row.target else "",
            source_text=row.src_text,
            heard=evaluation.transcripts[index] if evaluation.transcripts else "",
            reference=evaluation.references[index] if evaluation.references else "",
            note=output["note"],
        )
        for index, (row, output) in enumerate(zip(evaluation.rows, evaluation.outputs, strict=True))
    ]
    return Section(f"{evaluation.pair} {evaluation.split}", evaluation.scores, lines)


def report(root: Path, evaluations: list[Evaluation], synthetic: bool) -> None:
    test_first = sorted(evaluations, key=lambda evaluation: evaluation.split != "test")
    write_report(root / REPORT, root.name, [_section(e, root) for e in test_first], synthetic)
