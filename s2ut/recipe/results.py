"""What a finished run leaves at the top of its folder, and says: scores and the report."""

import os
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from s2ut.corpora.rows import Layout
from s2ut.formats.files import write_json
from s2ut.formats.tables import write_table
from s2ut.inference.model_folder import ModelFolder
from s2ut.recipe.evaluate import Evaluation
from s2ut.scoring import kept
from s2ut.scoring.metrics import METRICS
from s2ut.scoring.report import Line, Section, write_report

SCORES, REPORT, SETTINGS = "scores.json", "report.html", "settings.yaml"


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


def keep(
    root: Path,
    evaluation: Evaluation,
    model: ModelFolder,
    source: tuple[Path, Layout] | None = None,
) -> Path:
    """Leave a test set's results where `s2ut submit` looks for them."""
    folder = root / kept.FOLDER / str(evaluation.pair) / evaluation.split
    folder.mkdir(parents=True, exist_ok=True)
    rows = [
        {
            "id": output["id"],
            "source": Path(row.source.path).name if row.source else "",
            "audio": os.path.relpath(evaluation.folder / output["audio"], folder),
            "text": evaluation.transcripts[index],
            "note": output["note"],
            **{f"blaser_{name}": f"{v[index]:.4f}" for name, v in evaluation.blaser.items()},
        }
        for index, (row, output) in enumerate(zip(evaluation.rows, evaluation.outputs, strict=True))
    ]
    (folder / kept.ABOUT).unlink(missing_ok=True)  # it vouches for the table, so it comes last
    write_table(folder / kept.TABLE, list(rows[0]), [list(row.values()) for row in rows])
    write_json(folder / SCORES, {"pair": str(evaluation.pair), "test": evaluation.scores})
    about = kept.About(
        os.path.relpath(model.path, folder),
        model.manifest["id"],
        model.manifest["search"],
        str(source[0]) if source else None,
        asdict(source[1] if source else Layout()),
        [row.id for row in evaluation.rows],
    )
    write_json(folder / kept.ABOUT, about)
    return folder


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
