"""Short trainings on the open-vocabulary corpus, each with one option changed.

All get the same time, units and vocoder, and are scored on dev.
"""

import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from s2ut.corpora.rows import COLUMNS, Corpus, Utterance
from s2ut.corpora.synthetic import VOICES, read_aloud
from s2ut.formats.tables import write_table
from s2ut.progress import say
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import run
from s2ut.text.normalise import normalise
from tools.bench.open_vocabulary import ENDLESS, figure, prepared
from tools.bench.quality import evaluate
from tools.synthesise import split_pairs

HINDI_DEV = 300
HUB_ENCODER = ["model.pretrained.name=openai/whisper-tiny", "model.encoder.layers=3"]


def _cells(u: Utterance, spoken: bool = True) -> list[str]:
    clips = (clip.path if clip and spoken else "" for clip in (u.source, u.target))
    return [u.id, *clips, u.src_text, u.tgt_text]


def _write(root: Path, **splits: Iterable[list[str]]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    for split, rows in splits.items():
        write_table(root / f"{split}.tsv", COLUMNS[:5], list(rows))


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
    _write(root, **rows)


def _cases(corpus: Corpus, hindi: Path, root: Path, minutes: float) -> dict[str, list[str]]:
    train, dev = list(enumerate(corpus["train"])), list(map(_cells, corpus["dev"]))
    _write(root / "fifth", train=(_cells(u) for n, u in train if n % 5 == 0), dev=dev)
    _write(root / "fifth-and-text", train=(_cells(u, n % 5 == 0) for n, u in train), dev=dev)
    _write(root / "mr-en", **{split: map(_cells, rows) for split, rows in corpus.items()})
    _hindi(hindi, corpus, root / "hi-en")
    return {
        "quick": [],
        "no_text_passes": ["model.text_passes=0"],
        "ctc": ["model.unit_stage=ctc"],
        "speed_perturbation": ["train.speeds=[0.9,1.0,1.1]"],
        "frozen_pretrained_encoder": [*HUB_ENCODER, "model.pretrained.freeze_updates=1000000"],
        "cascade": ["system=cascade", f"train.max_minutes={minutes / 3}"],
        "a_fifth": [f"corpus.root={root / 'fifth'}"],
        "a_fifth_and_text": [f"corpus.root={root / 'fifth-and-text'}"],
        "hindi": ["pair=hi-en", f"corpus.root={root}"],
        "hindi_and_marathi": ["pair=null", "pairs=[hi-en,mr-en]", f"corpus.root={root}"],
    }


def measure(
    tables: Path, work: Path, minutes: float, only: list[str], overrides: list[str]
) -> dict[str, Any]:
    """`tables`: the folder of Tatoeba's `en-mr.tsv` and `en-hi.tsv`."""
    first, words = prepared(tables / "en-mr.tsv", work, overrides)
    [corpus], results = first.corpora.values(), {}
    # Any trained model will do, to lend its vocoder and codebook.
    lender = run(load_settings([*words, "until=train", "train.max_updates=1", f"out={work}/voice"]))
    words += ["until=train", ENDLESS, f"train.max_minutes={minutes}"]
    words += [f"vocoder.model={lender.folder}", "train.average_of=last"]  # Hindi has no dev score
    for name, changes in _cases(corpus, tables / "en-hi.tsv", work / "corpora", minutes).items():
        if name in only or not only:
            current = run(load_settings([*words, f"out={work / 'options' / name}", *changes]))
            scores = {str(pair): evaluate(current, "dev", pair=pair) for pair in current.corpora}
            results[name] = {
                pair: {"speech": figure(own), "text": figure(own["text"])}
                for pair, own in scores.items()
            }
            say(f"{name}: {results[name]}")
    return results
