"""Our two-pass model beside stock's S2UT on Tatoeba's sentences, and what each stage loses."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jiwer

from s2ut.audio import files as audio
from s2ut.audio.pauses import trim
from s2ut.corpora.rows import Utterance
from s2ut.devices import best_device, exact_inference
from s2ut.inference.ctc_search import greedy
from s2ut.inference.direct import Direct, speech_batch
from s2ut.inference.model_folder import ModelFolder
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import Run, run
from s2ut.scoring.analysis import stage_losses
from s2ut.scoring.metrics import score
from s2ut.text.normalise import normalise
from tools import synthesise
from tools.bench.quality import TUNED, evaluate, stock_curve, switch

ENDLESS = "train.max_updates=1000000"
LINES = ("text", "true_units", "reference_speech")


def figure(scores: dict[str, Any]) -> dict[str, float]:
    bleu, interval, chrf = scores["bleu"], scores["intervals"]["bleu"], scores["chrf"]
    return {"bleu": round(bleu, 2), "interval": round(interval, 2), "chrf": round(chrf, 2)}


@exact_inference()
def _each_pass(
    model: ModelFolder, rows: list[Utterance], folder: Path
) -> Iterator[tuple[str, Path]]:
    """For each row: what the subwords' CTC hears, and the true text through the second pass."""
    system = Direct(model, model.search(), best_device())
    network: Any = system.network
    for number, row in enumerate(rows):
        assert row.source
        features = system.frontend(trim(audio.read(Path(row.source.path))))
        memory, (_, heard) = network.encode(*speech_batch([features], system.device))
        [spoken] = network.finish(
            memory, [network.subwords.encode(normalise(row.tgt_text, "en"))], 0
        )
        audio.write(path := folder / f"{number}.wav", *system.speakers[0].speak([spoken.units]))
        yield network.symbols.texts["source"].decode(greedy(heard.states[0].cpu().numpy())), path


def stages(current: Run, split: str, scores: dict[str, Any]) -> dict[str, Any]:
    [(pair, corpus)], evaluator = current.corpora.items(), current.evaluator
    rows, folder = corpus[split], current.folder / "true-text"
    folder.mkdir(exist_ok=True)
    heard, files = map(list, zip(*_each_pass(evaluator.model, rows, folder), strict=True))
    said = [normalise(row.src_text, pair.source) for row in rows]
    spoken = evaluator.transcribe("the true text", pair.target, [row.id for row in rows], files)
    references = [row.tgt_text for row in rows]
    return {
        "source_cer": round(100 * jiwer.cer(said, heard), 1),
        "source_wer": round(100 * jiwer.wer(said, heard), 1),
        "true_text_spoken": figure(score(spoken, references, pair.target, intervals=True)),
        **{line: figure(scores[line]) for line in LINES},
        "bleu_lost": {name: round(lost, 1) for name, lost in stage_losses(scores).items()},
    }


def prepared(table: Path, work: Path, overrides: list[str]) -> tuple[Run, list[str]]:
    """A run as far as its vocoder, and its settings."""
    words = ["pair=mr-en", "recipe=quick", f"corpus.root={work / 'corpus'}", f"out={work}"]
    words += [f"work={work}", *overrides]
    base = load_settings([*words, "until=vocoder"])
    if base.corpus.root and not Path(base.corpus.root, "test.tsv").exists():
        synthesise.build(table, Path(base.corpus.root))
    return run(base), words


def measure(
    table: Path, work: Path, minutes: float, split: str, with_stock: bool, overrides: list[str]
) -> dict[str, Any]:
    current, words = prepared(table, work, overrides)
    base = current.settings
    switch(current, load_settings([*words, "until=train", ENDLESS, f"train.max_minutes={minutes}"]))
    current.train()
    current.publish()
    ours = evaluate(current, split, ceilings=True)
    results = {"ours": figure(ours)["bleu"], "minutes": minutes, "split": split}
    details = {"ours": figure(ours), "stages": stages(current, split, ours)}
    if with_stock:
        [peer] = stock_curve(
            current, base, TUNED, base.seed, (round(60 * minutes),), split
        ).values()
        results["stock"] = figure(peer)["bleu"]
        details |= {"stock": figure(peer), "stock_settings": asdict(TUNED)}
    return results | {"details": details}
