"""Make a corpus of synthetic speech from a table of sentence pairs.

    python -m tools.synthesise en-mr.tsv data/mr-en --pair mr-en

The table has two columns and no header: the target's sentence, then the source's, as Tatoeba's
files have them for a pair into English.
"""

import random
from pathlib import Path
from typing import Annotated

import typer

from s2ut.cli.main import run_app
from s2ut.corpora.synthetic import Sentence, synthesise
from s2ut.errors import UserError
from s2ut.formats.files import read_lines
from s2ut.formats.tables import split_at_tabs
from s2ut.pretrained.synthesis import load_voice
from s2ut.text.normalise import normalise

VOICE = "piper:en_US-ljspeech-medium"

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def split_pairs(table: Path, language: str, dev: int, test: int) -> list[Sentence]:
    """All translations of a target sentence go to one split. Dev and test keep one of them."""
    groups: dict[str, list[list[str]]] = {}
    for index, cells in split_at_tabs(read_lines(table)):
        if any(cells):
            if len(cells) != 2 or not all(cells):
                raise UserError(f"{table}:{index + 1}: expected two sentences with a tab between")
            groups.setdefault(normalise(cells[0], language), []).append(cells)
    if len(groups) <= dev + test:
        raise UserError(f"{table}: its {len(groups)} sentences leave none to train on")
    rng, sentences = random.Random(0), []
    for number, pairs in enumerate(rng.sample(list(groups.values()), len(groups))):
        split = "test" if number < test else "dev" if number < test + dev else "train"
        kept = pairs if split == "train" else [rng.choice(pairs)]
        sentences.append(Sentence(split, kept[0][0], list(dict.fromkeys(p[1] for p in kept))))
    return sentences


@app.command()
def build(
    table: Annotated[Path, typer.Argument(help="A line each: the target, a tab, the source.")],
    folder: Annotated[Path, typer.Argument(help="Where the corpus goes.")],
    pair: Annotated[str, typer.Option(help="The source needs a voice in eSpeak NG.")] = "mr-en",
    voice: Annotated[str, typer.Option(help="The target's voice.")] = VOICE,
    dev: Annotated[int, typer.Option(min=1, help="Sentences.")] = 300,
    test: Annotated[int, typer.Option(min=1, help="Sentences.")] = 500,
) -> None:
    """Synthesise a corpus. Run it again to go on after an interruption."""
    languages = pair.split("-")
    sentences = split_pairs(table, languages[-1], dev, test)
    synthesise(folder, sentences, languages, load_voice(voice, "--voice"))


if __name__ == "__main__":
    run_app(app, "python -m tools.synthesise")
