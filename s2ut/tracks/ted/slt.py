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
from s2ut.progress import say
from s2ut.tracks.ted.asr import Segment, talk_id, without_noises

KINDS = {
    **dict.fromkeys(audio.SUFFIXES | audio.UNREADABLE, "audio"),
    **dict.fromkeys((".slf", ".lat", ".htk"), "lattices"),
    **{".xml": "xml", ".ctm": "ctm", ".txt": "lines"},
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
        found = path.is_dir() and audio.find(path, lambda p: kind_of(p) in ("audio", "lattices"))
        files += found or [path]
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
    """For a file to a segment. A name such as `talkid7.12` gives both ids."""
    parts = [
        re.search(r"talkid[_-]?(\d+)[._/-]+(?:seg(?:id)?[_-]?)?0*(\d+)$", n, re.I) for n in names
    ]
    if not any(parts):
        return _named(list(zip(names, texts, strict=True)))
    talks: dict[str, dict[str, str]] = defaultdict(dict)
    for name, part, text in zip(names, parts, texts, strict=True):
        if not part or part[2] in talks[part[1]]:
            raise UserError(
                f"{name}: the others' names give a talk and a segment, but this gives no new one"
            )
        talks[part[1]][part[2]] = text
    return TextSet(dict(talks))


def _cleaned(text: str) -> str:
    return _text([Span("", "", 0, 0, word) for word in text.split()])


def _text(words: list[Span]) -> str:
    return " ".join(word.text for word in without_noises(words, "en"))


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
    if any(len({span.channel for span in own}) > 1 for own in talks.values()):
        raise UserError("The UEM has several channels of one talk. Translate each on its own.")
    heard = sorted((w for path in paths for w in timed.read_ctm(path)), key=lambda w: w.start)
    if absent := set(talks) - {talk_id(word.recording) or word.recording for word in heard}:
        say(f"The CTM has no word of these talks, which stay empty: {', '.join(sorted(absent))}")
    words: dict[Span, list[Span]] = {span: [] for own in talks.values() for span in own}
    outside = 0
    for word in heard:
        if not (own := talks.get(talk_id(word.recording) or word.recording)):
            raise UserError(f"{word.where}: the UEM has no recording {word.recording}")
        middle = (word.start + word.end) / 2
        after = bisect_right(own, middle, key=lambda span: span.start)
        near = own[max(after - 1, 0) : after + 1]
        nearest = min(near, key=lambda s: max(s.start - middle, middle - s.end))
        if nearest.start - 1 <= middle <= nearest.end + 1:
            words[nearest].append(word)
        else:
            outside += 1
    if outside:
        say(f"{outside} words lie over a second outside the UEM's segments, and are left out")
    return _named([(span.recording, _text(own)) for span, own in words.items()])


def from_transcripts(kind: str, paths: Sequence[Path], spans: list[Span] | None) -> TextSet:
    if kind == "ctm":
        return _from_ctm(paths, spans)
    if kind == "lines":
        return _named([(path.stem, _cleaned(line)) for path in paths for line in read_lines(path)])
    sets = list(map(nist.read_set, paths))
    talks = {talk: segments for one in sets for talk, segments in one.talks.items()}
    if len(talks) < sum(len(one.talks) for one in sets):
        raise UserError("A talk is in more than one of the transcripts")
    whole = TextSet(talks, sets[0].attributes)
    return whole.with_texts(list(map(_cleaned, whole.texts().values())))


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


def _lattice_name(path: Path) -> str:
    """With its folder's talk id if it has none. With neither, `x-12` is part of the talk `x`."""
    stem, folder = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem, path.absolute().parent.name
    if talk_id(stem):
        return stem
    return f"{folder}/{stem}" if talk_id(folder) else re.sub(r"[._-]*\d+$", "", stem) or folder


def from_lattices(paths: Sequence[Path], texts: Sequence[str]) -> TextSet:
    names = list(map(_lattice_name, paths))
    return _named_by_file(names, list(map(_cleaned, texts)))


def needs_restoring(texts: Sequence[str]) -> bool:
    """Whether these lack case, or most lack an ending."""
    whole, spoken = " ".join(texts), [text for text in texts if text]
    ended = sum(bool(re.search(r"[.?!]", text)) for text in spoken)
    return whole.islower() or whole.isupper() or 2 * ended < len(spoken)
