"""What a finished run leaves at the top of its folder, and says: scores and the report."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from s2ut.audio import files as audio
from s2ut.corpora.rows import Layout
from s2ut.formats.arrays import ArrayStore
from s2ut.formats.files import write_json
from s2ut.formats.tables import write_table
from s2ut.inference.card import card, write_card
from s2ut.inference.model_folder import CARD, ModelFolder
from s2ut.recipe.evaluate import Evaluation
from s2ut.recipe.workspace import Workspace
from s2ut.scoring import kept
from s2ut.scoring.charts import Chart, chart
from s2ut.scoring.metrics import METRICS
from s2ut.scoring.page import Line, Section, write_report
from s2ut.scoring.report import HEADINGS, figure, provenance
from s2ut.training.history import read_history

SCORES, SETTINGS, REPORT = kept.SCORES, kept.SETTINGS, "report.html"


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
    """Leave a set's results where `s2ut submit` and `s2ut compare` look for them."""
    folder = root / kept.FOLDER / str(evaluation.pair) / evaluation.split
    folder.mkdir(parents=True, exist_ok=True)
    rows = [
        {
            "id": output["id"],
            "source": Path(row.source.path).name if row.source else "",
            "digest": row.source.digest if row.source else "",
            "audio": os.path.relpath(evaluation.folder / output["audio"], folder),
            "text": evaluation.transcripts[index],
            "reference": evaluation.references[index] if evaluation.references else "",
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


def put_on_card(model: ModelFolder, evaluations: list[Evaluation]) -> None:
    scored = {f"{e.pair} {e.split}": e.scores for e in evaluations if "bleu" in e.scores}
    if scored:
        rows = [[name, *(figure(own, m) for m in HEADINGS)] for name, own in scored.items()]
        about = " ".join(f"{name}: {provenance(own)[0]}." for name, own in scored.items())
        about = f"Of transcripts of its speech, with 95% intervals. {about}"
        write_card(
            model.path / CARD, card(model.manifest, [["", *HEADINGS.values()], *rows], about)
        )


def _unit_counts(evaluation: Evaluation) -> dict[str, Counter[int]]:
    said = (int(unit) for output in evaluation.outputs for unit in output["units"].split())
    counts = {"the output": Counter(said), "the reference": Counter[int]()}
    if evaluation.units:
        store = ArrayStore(evaluation.units)
        for key in filter(None, (row.units_key for row in evaluation.rows)):
            counts["the reference"].update(store[key][:, 0].tolist())
    return {name: own for name, own in counts.items() if own}


def _section(evaluation: Evaluation, root: Path, model: ModelFolder) -> Section:
    def link(path: Path | str) -> str:
        is_playable = Path(path).suffix.lower() in audio.SUFFIXES
        return Path(os.path.relpath(path, root)).as_posix() if is_playable else ""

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
            seconds=row.source.seconds if row.source else 0.0,
        )
        for index, (row, output) in enumerate(zip(evaluation.rows, evaluation.outputs, strict=True))
    ]
    units = _unit_counts(evaluation)
    clusters = len(model.codebook(evaluation.pair.target)) if units else 0
    return Section(evaluation.pair, evaluation.split, evaluation.scores, lines, clusters, units)


def _curves(workspace: Workspace) -> Iterator[Chart]:
    for title, folder in reversed(workspace.trainings.items()):
        history = read_history(folder)
        if scores := [(v.updates, v.losses["score"]) for v in history if "score" in v.losses]:
            yield chart(f"Dev score of {title}", "updates", {"dev": scores})
        losses = {
            "dev": [(v.updates, v.losses["loss"]) for v in history],
            "train": [(v.updates, v.train_loss) for v in history if v.train_loss is not None],
        }
        yield chart(f"Loss of {title}", "updates", losses)


def report(
    root: Path, evaluations: list[Evaluation], model: ModelFolder, work: Workspace | None = None
) -> None:
    """`work`: that of the run which trained the model on these sets' corpus."""
    test_first = sorted(evaluations, key=lambda evaluation: evaluation.split != "test")
    sections = [_section(evaluation, root, model) for evaluation in test_first]
    if work is None:
        write_report(root / REPORT, root.name, sections)
    else:
        synthetic, curves = model.manifest["made_from"]["synthetic"], list(_curves(work))
        write_report(root / REPORT, root.name, sections, synthetic, curves, work.seconds())
