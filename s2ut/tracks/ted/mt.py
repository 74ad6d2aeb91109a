"""Translating a set of talks, and laying systems side by side for people to rank."""

import csv
import io
import random
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from s2ut.batching import chunks
from s2ut.errors import UserError, refuse
from s2ut.formats import nist
from s2ut.formats.files import write_text
from s2ut.formats.nist import TextSet
from s2ut.progress import Progress, say
from s2ut.text.languages import NAMES, Pair, base_language, parse_pair
from s2ut.text.loops import loops

if TYPE_CHECKING:
    from s2ut.pretrained.translators import TextTranslator

OPUS = "Helsinki-NLP/opus-mt-"
MODELS = {
    "en-fr": f"{OPUS}en-fr",
    **{
        f"{code}-en": f"{OPUS}{code}-en"
        for code in ("ar", "de", "nl", "pl", "ru", "sk", "tr", "zh")
    },
    # These three have no model of their own, so their language families' serve.
    **{"pt-en": f"{OPUS}ROMANCE-en", "ro-en": f"{OPUS}ROMANCE-en", "sl-en": f"{OPUS}sla-en"},
}
AT_ONCE = 400


def direction(texts: TextSet, source: str | None, target: str) -> Pair:
    """From the option, or else from the language that the set names, in words or as a code."""
    said = source or texts.attributes.get("srclang", "")
    names = {name.lower(): code for code, name in NAMES.items()} | {"slovene": "sl"}
    code = next((code for name, code in names.items() if name in said.lower()), said)
    if not code or len(code.split("-")[0]) > 3:
        raise UserError(
            f"The source's language is unknown (srclang={said!r}). Give it with --from."
        )
    pair = parse_pair(f"{base_language(code)}-{base_language(target)}")
    if pair.source == pair.target:
        raise UserError(f"The source is already in {target}. If it isn't, say so with --from.")
    return pair


def default_model(pair: Pair) -> str:
    if str(pair) not in MODELS:
        raise UserError(f"{pair} is not one of the campaign's pairs. Name a model with --model.")
    return MODELS[str(pair)]


def translate_set(
    source: TextSet, translator: "TextTranslator", pair: Pair, system: str
) -> TextSet:
    texts, done = list(source.texts().values()), dict[str, tuple[str, bool]]()
    distinct = sorted(set(texts), key=lambda text: (-len(text), text))
    with Progress("translating", len(distinct)) as progress:
        for batch in chunks(distinct, AT_ONCE):
            done |= zip(batch, translator.marked(batch), strict=True)
            progress.update(len(done))
    for (talk, id), text in source.texts().items():
        if done[text][1] or loops(done[text][0].split()):
            say(f"Segment {id} of talk {talk} repeats itself, or is cut off at the length limit")
    attributes = {
        "setid": source.attributes.get("setid", "ted"),
        "srclang": source.attributes.get("srclang") or NAMES.get(pair.source, pair.source).lower(),
        "trglang": NAMES.get(pair.target, pair.target).lower(),
        "sysid": system,
    }
    return TextSet(source.with_texts([done[text][0] for text in texts]).talks, attributes)


def _write_csv(path: Path, rows: list[list[str]]) -> None:
    text = io.StringIO()
    # A spreadsheet takes a cell that opens with a sign for a formula, and needs a BOM to see UTF-8.
    csv.writer(text).writerows(
        [[f" {c}" if c.startswith(tuple("=+-@")) else c for c in row] for row in rows]
    )
    write_text(path, "\ufeff" + text.getvalue())


def write_sheet(
    source: Path, systems: Sequence[Path], out: Path, count: int | None, seed: int
) -> Path:
    """Segments in a random order, each with the systems in another. Returns the key's file."""
    key_file = out.with_suffix(".key.csv")
    if len(systems) < 2:
        raise UserError("A ranking needs at least two systems' files")
    if existing := [path for path in (out, key_file) if path.exists()]:
        raise UserError(f"{existing[0]} exists, and may hold rankings. Use another --out.")
    original = nist.read_set(source)
    texts = original.texts()
    outputs = [nist.read_set(path).numbered_like(original).texts() for path in systems]
    for path, own in zip(systems, outputs, strict=True):
        refuse(
            [f"no segment {id} of talk {talk}" for talk, id in texts if (talk, id) not in own],
            str(path),
        )
    rng, places = random.Random(seed), range(1, len(systems) + 1)
    sheet = [
        ["item", "source", *(name for n in places for name in (f"translation {n}", f"rank {n}"))]
    ]
    key = [["item", "talk", "segment", *(f"translation {n}" for n in places)]]
    for item, ids in enumerate(rng.sample(list(texts), min(count or len(texts), len(texts))), 1):
        order = rng.sample(range(len(systems)), len(systems))
        sheet.append(
            [str(item), texts[ids], *(cell for n in order for cell in (outputs[n][ids], ""))]
        )
        key.append([str(item), *ids, *(str(systems[n]) for n in order)])
    _write_csv(key_file, key)
    _write_csv(out, sheet)
    return key_file
