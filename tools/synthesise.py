"""Make a corpus of synthetic speech from a table of sentence pairs.

    python -m tools.synthesise en-mr.tsv data/mr-en --pair mr-en

The table has two columns and no header: the target's sentence, then the source's, as Tatoeba's
files have them for a pair into English.
"""

import random
from pathlib import Path
from typing import Annotated, Any

import typer

from s2ut.cli.main import run_app
from s2ut.corpora.synthetic import MARK, Sentence, synthesise
from s2ut.errors import UserError
from s2ut.formats.files import fingerprint, read_json, read_lines, write_json
from s2ut.formats.tables import split_at_tabs
from s2ut.pretrained.synthesis import load_voice, voice_identity
from s2ut.progress import say
from s2ut.recipe.config import own_voice
from s2ut.text.languages import foreign_script, parse_pair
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
            if script := foreign_script(cells[0], language):
                raise UserError(
                    f"{table}:{index + 1}: the first column is in {script}, but it must be the "
                    f"target's sentence, in {language}"
                )
            groups.setdefault(normalise(cells[0], language), []).append(cells)
    if len(groups) <= dev + test:
        raise UserError(
            f"{table}: its {len(groups)} sentences leave none to train on, "
            f"after --dev {dev} and --test {test}"
        )
    rng, sentences = random.Random(0), []
    for number, pairs in enumerate(rng.sample(list(groups.values()), len(groups))):
        split = "test" if number < test else "dev" if number < test + dev else "train"
        kept = pairs if split == "train" else [rng.choice(pairs)]
        sentences.append(Sentence(split, kept[0][0], list(dict.fromkeys(p[1] for p in kept))))
    return sentences


def _claim(folder: Path, inputs: Any) -> None:
    """Recordings are named by number, so those of another table or voice must not be kept."""
    mark, wanted = folder / MARK, fingerprint(inputs)
    if any(folder.glob("*")) and not (mark.is_file() and read_json(mark) == wanted):
        raise UserError(f"{folder} holds other files, or another table or voice. Use a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    write_json(mark, wanted)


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
    source, target = languages = parse_pair(pair)
    sentences, voice = split_pairs(table, target, dev, test), own_voice(voice, target)
    load_voice(f"espeak:{source}", "--pair")
    speaker = load_voice(voice, "--voice")
    _claim(folder, [sentences, languages, voice_identity(voice)])
    synthesise(folder, sentences, languages, speaker)
    say(f"Done. To train on it: s2ut run pair={pair} corpus.root={folder} recipe=quick")


if __name__ == "__main__":
    run_app(app, "python -m tools.synthesise")
