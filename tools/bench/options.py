"""Short trainings on the open-vocabulary corpus, each with one option changed.

All get the same time, units and vocoder, and are scored on dev.
"""

import random
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from s2ut.corpora.rows import Corpus, Utterance, write_corpus
from s2ut.corpora.synthetic import VOICES, read_aloud
from s2ut.progress import say
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import Run, run
from s2ut.text.normalise import normalise
from s2ut.training.history import read_history
from tools.bench.cases import chosen
from tools.bench.open_vocabulary import ENDLESS, figure, prepared
from tools.bench.quality import evaluate, evaluate_weights
from tools.synthesise import split_pairs

HINDI_DEV = 300
POINTS = 5
CASES = {
    "quick": [],
    "no_text_passes": ["model.text_passes=0"],
    "adam": ["train.muon=0"],
    "ctc": ["model.unit_stage=ctc"],
    "speed_perturbation": ["train.speeds=[0.9,1.0,1.1]"],
    "frozen_pretrained_encoder": [
        "model.pretrained.name=openai/whisper-tiny",
        "model.encoder.layers=3",
        "model.pretrained.freeze_updates=1000000",
    ],
    "cascade": ["system=cascade"],
    "a_fifth": [],
    "a_fifth_and_text": [],
    "hindi": ["pair=hi-en"],
    "hindi_and_marathi": ["pair=null", "pairs=[hi-en,mr-en]"],
}


def _cells(u: Utterance, spoken: bool = True) -> list[str]:
    clips = (clip.path if clip and spoken else "" for clip in (u.source, u.target))
    return [u.id, *clips, u.src_text, u.tgt_text]


def _hindi(table: Path, marathi: Corpus, root: Path) -> None:
    """Its targets have speech where the Marathi corpus does. No dev sentence trains either pair."""
    if (root / "dev.tsv").exists():
        return
    known = {
        normalise(u.tgt_text, "en"): (split, u) for split, rows in marathi.items() for u in rows
    }
    rng, rows = random.Random(0), {"train": list[list[str]](), "dev": list[list[str]]()}
    root.mkdir(parents=True, exist_ok=True)
    for number, sentence in enumerate(split_pairs(table, "en", 0, 0)):
        split, twin = known.get(normalise(sentence.target, "en"), ("train", None))
        if split == "train":
            split = "dev" if not twin and len(rows["dev"]) < HINDI_DEV else "train"
            file, text = f"{number}.wav", sentence.sources[0]
            read_aloud(text, f"hi+{rng.choice(VOICES[split])}", rng, root / file)
            spoken = twin.target.path if twin and twin.target else ""
            rows[split].append([str(number), file, spoken, text, sentence.target])
    write_corpus(root, rows)


def _corpus_words(name: str, corpus: Corpus, hindi: Path, root: Path) -> list[str]:
    """Write the corpus that a case needs instead of the usual one."""
    if name.startswith("hindi"):
        write_corpus(root / "mr-en", {split: map(_cells, rows) for split, rows in corpus.items()})
        _hindi(hindi, corpus, root / "hi-en")
        return [f"corpus.root={root}"]
    if name.startswith("a_fifth"):
        rows = ((u, number % 5 == 0) for number, u in enumerate(corpus["train"]))
        train = (_cells(u, spoken) for u, spoken in rows if spoken or name.endswith("text"))
        write_corpus(root / name, {"train": train, "dev": map(_cells, corpus["dev"])})
        return [f"corpus.root={root / name}"]
    return []


def _figures(current: Run) -> dict[str, Any]:
    lasts = [read_history(folder)[-1] for folder in current.workspace.trainings.values()]
    figures = {"updates": sum(v.updates for v in lasts), "dev_score": lasts[-1].losses.get("score")}
    for pair in current.corpora:
        scores = evaluate(current, "dev", pair=pair)
        figures[str(pair)] = {"speech": figure(scores), "text": figure(scores["text"])}
    return figures


def _along_the_way(current: Run) -> dict[int, dict[str, float]]:
    """By update, the dev score that training had, and the ASR-BLEU that it stands in for."""
    [folder], points = current.workspace.trainings.values(), {}
    kept = [v for v in read_history(folder) if v.snapshot(folder).exists()]
    # The first babbles up to the length limit, which takes minutes to transcribe.
    kept = [v for v in kept if v.updates > current.settings.train.validate_every] or kept
    for v in kept[:: -max(len(kept) // POINTS, 1)][::-1]:
        weights, result = load_file(v.snapshot(folder)), current.folder / "weights" / str(v.updates)
        scores = evaluate_weights(current, weights, result, "dev")
        points[v.updates] = {"dev_score": v.losses["score"], **figure(scores)}
    return points


def measure(
    tables: Path, work: Path, minutes: float, only: list[str], overrides: list[str]
) -> dict[str, Any]:
    """`tables`: the folder of Tatoeba's `en-mr.tsv` and `en-hi.tsv`."""
    names = chosen(only, CASES)
    first, words = prepared(tables / "en-mr.tsv", work, overrides)
    [corpus], results = first.corpora.values(), {}
    # Any trained model will do, to lend its vocoder and codebook.
    lender = run(load_settings([*words, "until=train", "train.max_updates=1", f"out={work}/voice"]))
    words += ["until=train", ENDLESS, f"vocoder.model={lender.folder}"]
    words += ["train.average_of=last"]  # Hindi has no dev score
    for name in names:
        networks = 3 if name == "cascade" else 1
        own = [f"train.max_minutes={minutes / networks}", f"out={work / 'options' / name}"]
        own += _corpus_words(name, corpus, tables / "en-hi.tsv", work / "corpora")
        current = run(load_settings([*words, *own, *CASES[name]]))
        results[name] = _figures(current)
        if name == "quick":
            results[name]["along_the_way"] = _along_the_way(current)
        say(f"{name}: {results[name]}")
    return results
