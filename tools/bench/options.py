"""Short trainings on the demo's corpus, each with one option changed. All share one vocoder."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from s2ut import Translator
from s2ut.corpora.rows import COLUMNS, Corpus
from s2ut.formats.tables import write_table
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import Run, run
from tools.bench.quality import evaluate

UPDATES = 600
PARALLEL_SENTENCES = 100
HUB_ENCODER = ["model.pretrained.name=openai/whisper-tiny", "model.encoder.layers=2"]
Cells = dict[str, str]


def _write(corpus: Corpus, root: Path, change: Callable[[str, Cells], list[Cells]]) -> list[str]:
    """Write the corpus with its rows passed through `change`. Returns its settings."""
    root.mkdir(parents=True, exist_ok=True)
    for split, utterances in corpus.items():
        rows = []
        for u in utterances:
            assert u.source and u.target
            cells = u.id, u.source.path, u.target.path, u.src_text, u.tgt_text
            rows += change(split, dict(zip(COLUMNS, cells, strict=False)))
        write_table(root / f"{split}.tsv", COLUMNS, [[r.get(c, "") for c in COLUMNS] for r in rows])
    return ["corpus=folder", f"corpus.root={root}"]


def _variants(corpus: Corpus, work: Path) -> dict[str, list[str]]:
    first_ids = {u.tgt_text: u.id for u in reversed(corpus["train"])}
    parallel = list(dict.fromkeys(u.tgt_text for u in corpus["train"]))[:PARALLEL_SENTENCES]

    def few(split: str, row: Cells) -> list[Cells]:
        return [row] if split != "train" or row["tgt_text"] in parallel else []

    def one_sided(split: str, row: Cells) -> list[Cells]:
        parts = [("src_audio", "src_text"), ("src_text", "tgt_text"), ("tgt_text", "tgt_audio")]
        parts = parts if first_ids.get(row["tgt_text"]) == row["id"] else parts[:1]
        split_up = [{"id": f"{row['id']}-{a}", a: row[a], b: row[b]} for a, b in parts]
        return few(split, row) or split_up

    def unspoken(_: str, row: Cells) -> list[Cells]:
        return [row | {"tgt_audio": ""}]

    few_pairs = _write(corpus, work / "corpora/few", few)
    mixed = _write(corpus, work / "corpora/one-sided", one_sided)
    longer = f"train.max_updates={3 * UPDATES}"
    return {
        "durations": [],
        "ctc": ["model.unit_stage=ctc"],
        "speed_perturbation": ["train.speeds=[0.9,1.0,1.1]"],
        "hub_encoder": [*HUB_ENCODER, f"model.pretrained.freeze_updates={UPDATES * 3 // 4}"],
        "few_pairs": few_pairs,
        "few_pairs_and_one_sided_rows": mixed,
        "few_pairs_longer": [*few_pairs, longer],
        "few_pairs_and_one_sided_rows_longer": [*mixed, longer],
        "few_pairs_from_a_trained_encoder": [
            *few_pairs,
            f"train.init_from={work / 'first'}",
            "train.init_parts=[subsampler,encoder]",
        ],
        "synthesised_targets": [
            *_write(corpus, work / "corpora/unspoken", unspoken),
            "corpus.synthesise=piper:en_US-ljspeech-medium",
        ],
        "cascade": ["system=cascade"],
        "s2ut_on_hub_encoder": ["model=s2ut_small", *HUB_ENCODER],
    }


def _translation_seconds(current: Run) -> float:
    [corpus] = current.corpora.values()
    translator = Translator.load(current.folder)
    clips = [u.source.path for u in corpus["test"] if u.source]
    translator.translate(clips)
    started = time.perf_counter()
    translator.translate(clips)
    return round(time.perf_counter() - started, 2)


def measure(work: Path, only: list[str], overrides: list[str]) -> dict[str, Any]:
    words = ["pair=hi-en", "corpus=demo", "recipe=quick", f"out={work}", "until=train"]
    words += [f"train.max_updates={UPDATES}", *overrides]
    first = run(load_settings(words))
    shutil.copytree(work / "model", work / "first", dirs_exist_ok=True)
    [corpus], results = first.corpora.values(), {}
    for name, changes in _variants(corpus, work).items():
        if name in only or not only:
            current = run(load_settings([*words, f"vocoder.model={work / 'first'}", *changes]))
            results[name] = {
                "bleu": round(evaluate(current, "test")["bleu"], 1),
                "translation_seconds": _translation_seconds(current),
            }
    return results
