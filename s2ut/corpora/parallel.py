"""Text to train on, as the TED campaign supplied it: WIT3's talks, NIST XML, and plain lines."""

import html
import re
from pathlib import Path

from s2ut.corpora.rows import Utterance
from s2ut.errors import UserError, refuse
from s2ut.formats import nist
from s2ut.formats.files import read_lines
from s2ut.formats.tables import split_at_tabs
from s2ut.text.languages import Pair

# What WIT3 says about a talk, each on a line of its own.
ABOUT = re.compile(
    r"\s*</?(url|description|keywords|talkid|title|speaker|translator|reviewer|doc)\b"
)
TRANSCRIPT = re.compile(r"</?transcript>")


def read_texts(path: Path) -> dict[str, str]:
    """One language's sentences, each under what matches it with its translation."""
    if nist.is_xml(path):
        return {
            f"talk {talk}, segment {id}": text
            for (talk, id), text in nist.read_set(path).texts().items()
        }
    lines = enumerate(read_lines(path), 1)
    if not path.name.lower().startswith("train.tags."):
        return {f"line {number}": line.strip() for number, line in lines}
    texts, talk, first = {}, "", 0
    for number, line in lines:
        if match := re.match(r"\s*<talkid>\s*(\w+)", line):
            talk, first = f"talk {match[1]}, ", number
        if ABOUT.match(line):
            first += number > first
        else:
            texts[f"{talk}line {number - first}"] = html.unescape(TRANSCRIPT.sub("", line)).strip()
    return texts


def other_side(path: Path, pair: Pair) -> Path | None:
    """`x.fr.xml` for `x.en.xml`, or nothing if the name doesn't end in the source's code."""
    name, found = re.subn(
        rf"\.{pair.source}((?:\.xml)?(?:\.gz)?)$", rf".{pair.target}\1", path.name, flags=re.I
    )
    return path.with_name(name) if found else None


def _two_columns(path: Path) -> list[tuple[str, str, str]]:
    rows = [(f"line {n + 1}", cells) for n, cells in split_at_tabs(read_lines(path)) if any(cells)]
    wrong = [
        f"{where}: expected a sentence, a tab and its translation"
        for where, cells in rows
        if len(cells) < 2
    ]
    refuse(wrong[:20], str(path))
    return [(where, cells[0].strip(), cells[1].strip()) for where, cells in rows]


def read_parallel(path: Path, pair: Pair) -> list[Utterance]:
    """A `.tsv` of sentence pairs, or the source's file of two, such as `x.en` and `x.fr`."""
    if path.suffix.lower() == ".tsv":
        rows = _two_columns(path)
    elif other := other_side(path, pair):
        sources, targets = read_texts(path), read_texts(other)
        for own, theirs, name in ((sources, targets, other), (targets, sources, path)):
            if lacking := next((key for key in own if own[key] and key not in theirs), None):
                raise UserError(
                    f"{path} and {other} don't line up: {name} has no sentence at {lacking}"
                )
        rows = [(key, text, targets.get(key, "")) for key, text in sources.items()]
    else:
        raise UserError(
            f"{path}: expected a .tsv of sentence pairs, or a file named like x.{pair.source}"
        )
    return [Utterance(f"{path}, {key}", key, None, None, a, b, "") for key, a, b in rows if a or b]


def read_monolingual(path: Path) -> list[Utterance]:
    texts = read_texts(path).items()
    return [
        Utterance(f"{path}, {key}", key, None, None, "", text, "") for key, text in texts if text
    ]
