"""The source text of speech translation: from recordings, a supplied transcript, or lattices."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from s2ut.audio import files as audio
from s2ut.errors import UserError, refuse
from s2ut.formats import nist, slf, timed
from s2ut.formats.files import read_lines
from s2ut.formats.nist import TextSet
from s2ut.formats.timed import Span
from s2ut.tracks.ted.asr import Segment, talk_id, without_noises

KINDS = {
    **dict.fromkeys(audio.SUFFIXES, "audio"),
    **dict.fromkeys((".slf", ".lat", ".htk"), "lattices"),
    **{".xml": "xml", ".sgm": "xml", ".ctm": "ctm", ".txt": "lines"},
}


def kind_of(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return "lattices" if not suffix and path.suffix.lower() == ".gz" else KINDS.get(suffix)


def _in_number_order(path: Path) -> list[int | str]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def gather(inputs: Sequence[Path]) -> tuple[str, list[Path]]:
    """The one kind of the inputs, and their files. A folder gives recordings or lattices."""
    files = []
    for path in inputs:
        if not path.exists():
            raise UserError(f"{path}: no such file")
        found = (
            p for p in path.rglob("[!.]*") if p.is_file() and kind_of(p) in ("audio", "lattices")
        )
        files += (list(found) or [path]) if path.is_dir() else [path]
    kinds = {kind_of(path): path for path in files}
    if None in kinds:
        raise UserError(
            f"{kinds[None]}: expected recordings, lattices (.slf, .lat), or .xml, .ctm or .txt"
        )
    if len(kinds) > 1:
        raise UserError(
            f"The inputs are of different kinds: {' and '.join(map(str, kinds.values()))}"
        )
    return str(*kinds), sorted(set(files), key=_in_number_order)


def _named(segments: Sequence[tuple[str, str]]) -> TextSet:
    """Texts by their recording's name, as talks whose segments count from 1."""
    talks: dict[str, dict[str, str]] = defaultdict(dict)
    for name, text in segments:
        own = talks[talk_id(name) or name]
        own[str(len(own) + 1)] = text
    return TextSet(dict(talks))


def _named_by_file(names: Sequence[str], texts: Sequence[str]) -> TextSet:
    """For a file to a segment. A name such as `talk.12` gives both ids."""
    parts = [re.fullmatch(r"(.+?)[._-]+(?:seg(?:id)?[_-]?)?0*(\d+)", name) for name in names]
    ids = [(talk_id(part[1]) or part[1], part[2]) for part in parts if part]
    with_talk = all(
        part and talk_id(part[1]) == talk_id(part[0]) and not re.search(r"\d[._-]\d+$", part[1])
        for part in parts
    )
    if not with_talk or len(set(ids)) < len(names):
        return _named(list(zip(names, texts, strict=True)))
    talks: dict[str, dict[str, str]] = defaultdict(dict)
    for (talk, id), text in zip(ids, texts, strict=True):
        talks[talk][id] = text
    return TextSet(dict(talks))


def _text(words: list[Span]) -> str:
    return " ".join(word.text for word in without_noises(words))


def from_speech(heard: list[list[Segment]], has_uem: bool) -> TextSet:
    """A segment for each line of the UEM, or each short file. A whole talk is cut at its pauses."""
    names = [pieces[0].span.recording for pieces in heard]
    texts = [_text([word for piece in pieces for word in piece.words]) for pieces in heard]
    if has_uem:
        return _named(list(zip(names, texts, strict=True)))
    if all(pieces[-1].span.end <= 90 for pieces in heard):
        return _named_by_file(names, texts)
    return _named(
        [(piece.span.recording, _text(piece.words)) for pieces in heard for piece in pieces]
    )


def _from_ctm(paths: Sequence[Path], spans: list[Span] | None) -> TextSet:
    """Each word goes to the nearest segment of its talk."""
    if spans is None:
        raise UserError("A CTM has no segments. Give them with --uem.")
    talks: dict[str, list[Span]] = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start):
        talks[talk_id(span.recording) or span.recording].append(span)
    words: dict[Span, list[Span]] = {span: [] for own in talks.values() for span in own}
    for word in sorted((w for path in paths for w in timed.read_ctm(path)), key=lambda w: w.start):
        if not (own := talks.get(talk_id(word.recording) or word.recording)):
            raise UserError(f"{word.where}: the UEM has no recording {word.recording}")
        middle = (word.start + word.end) / 2
        after = bisect_right(own, middle, key=lambda span: span.start)
        near = own[max(after - 1, 0) : after + 1]
        words[min(near, key=lambda s: max(s.start - middle, middle - s.end))].append(word)
    return _named([(span.recording, _text(own)) for span, own in words.items()])


def from_transcripts(kind: str, paths: Sequence[Path], spans: list[Span] | None) -> TextSet:
    if kind == "ctm":
        return _from_ctm(paths, spans)
    if kind == "lines":
        return _named([(path.stem, line.strip()) for path in paths for line in read_lines(path)])
    sets = list(map(nist.read_set, paths))
    talks = {talk: segments for one in sets for talk, segments in one.talks.items()}
    if len(talks) < sum(len(one.talks) for one in sets):
        raise UserError("A talk is in more than one of the transcripts")
    return TextSet(talks, sets[0].attributes)


def lattice_guesses(
    paths: Sequence[Path], scales: slf.Scales, most: int
) -> list[list[tuple[float, str]]]:
    guesses, problems = [], []
    for path in paths:
        try:
            guesses.append(slf.best_paths(slf.read_lattice(path), scales, most))
        except UserError as error:
            problems.append(str(error))
    refuse(problems, "The input")
    return [
        [(score, text.lower() if text.isupper() else text) for score, text in own]
        for own in guesses
    ]


def from_lattices(paths: Sequence[Path], texts: Sequence[str]) -> TextSet:
    names = [Path(re.sub(r"(?i)\.gz$", "", path.name)).stem for path in paths]
    spoken = [_text([Span("", "", 0, 0, word) for word in text.split()]) for text in texts]
    return _named_by_file(names, spoken)


def needs_restoring(texts: Sequence[str]) -> bool:
    """Whether these lack case, or nearly all lack an ending."""
    whole, spoken = " ".join(texts), [text for text in texts if text]
    ended = sum(bool(re.search(r"[.?!]", text)) for text in spoken)
    return whole.islower() or whole.isupper() or 4 * ended < len(spoken)
