"""Recognising talks: whole, or in the segments that a UEM names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import soundfile

from s2ut.audio import files as audio
from s2ut.audio import pauses
from s2ut.audio.files import RATE, Samples
from s2ut.batching import chunks
from s2ut.errors import UserError, refuse
from s2ut.formats.timed import Span
from s2ut.progress import Progress
from s2ut.text.normalise import normalise

if TYPE_CHECKING:
    from s2ut.pretrained.recognisers import Recogniser

BLOCK_SECONDS, AT_ONCE = 300, 64
FILLER = re.compile(r"u+[hm]+|er+m+|er|e+h+|a+h+|h+m+|m+h+m+|mmm+|mm-hmm|uh-huh")
NOISES = r"laugh|applau|clap|music|cough|sigh|cheer|nois|silence|inaudible|breath"
NOT_WORDS = re.compile(
    rf"\[[^\]]*\]|\((?=[^)]*(?i:{NOISES}))[^)]*\)|(?<=\w)\(\d\)|<[^>]*>|\{{[^}}]*\}}"
    r"|(?<!\S)\*[^*]+\*(?![\w*])|\+\+\w+\+\+|%[A-Za-z]+|(?<!\S)(?:!?SIL|@)(?!\S)"
)
SCALES = ("thousand", "million", "billion", "trillion")


@dataclass(frozen=True)
class Segment:
    span: Span
    words: list[Span]
    """As the recogniser wrote them, with times from the talk's start."""


def talk_id(name: str) -> str | None:
    """1169 for `ted.tst2011.en-fr.talkid1169`: the part of a name that all files share."""
    match = re.search(r"talkid[_-]?(\d+)", name, re.I)
    return match and match[1]


def channel_index(span: Span, channels: int) -> int | None:
    """From `1` or `A`, and so on. A file of one channel serves whichever is named."""
    name = span.channel.lower()
    index = int(name) - 1 if name.isdecimal() else ord(name[0]) - ord("a")
    if channels > 1 and not 0 <= index < channels:
        raise UserError(
            f"it has {channels} channels, but {span.where} names channel {span.channel}"
        )
    return index if channels > 1 else None


def match_recordings(paths: Sequence[Path], spans: Sequence[Span] | None) -> dict[Path, list[Span]]:
    """Each recording's segments, checked against its length. With no spans, each is one segment."""
    named, problems, plan = defaultdict[str, list[Span]](list), [], dict[Path, list[Span]]()
    for span in spans or []:
        named[span.recording].append(span)
    taken, by_name, by_talk = dict[str, Path](), defaultdict(list), defaultdict(list)
    for name in named:
        by_name[name.lower()].append(name)
        by_talk[talk_id(name) or ""].append(name)
    for path in dict.fromkeys(paths):
        names = [re.sub(r"\s", "_", path.stem)]
        if spans is not None:
            exact = by_name[path.stem.lower()] + by_name[path.name.lower()]
            names = exact or (by_talk[talk] if (talk := talk_id(path.stem)) else [])
        if len(names) != 1:
            problems.append(
                f"{path}: {len(names) or 'none'} of the segmentation's recordings match its name"
            )
        elif taken.setdefault(names[0], path) != path:
            problems.append(f"{path} and {taken[names[0]]} would both be the recording {names[0]}")
        else:
            try:
                with audio.opened(path) as file:
                    seconds, own = file.frames / file.samplerate, named.get(names[0], [])
                    for span in own:
                        channel_index(span, file.channels)
                        if span.start >= seconds or span.end > seconds + 1:
                            raise UserError(
                                f"it lasts {seconds:.2f} s, but {span.where} runs to {span.end:g}"
                            )
                plan[path] = sorted(own, key=lambda s: s.start) or [Span(names[0], "1", 0, seconds)]
            except UserError as error:
                problems.append(str(error))
    refuse(problems, "The input")
    return plan


def _pieces(
    file: soundfile.SoundFile, span: Span, longest: float
) -> Iterator[tuple[float, Samples]]:
    """A segment in pieces cut at pauses, with their starts. Only minutes of it are read at once."""
    channel, start = channel_index(span, file.channels) if span.where else None, span.start
    while True:
        block_end = start + max(BLOCK_SECONDS, 2 * longest)
        pieces = pauses.split(
            audio.read_span(file, start, min(block_end, span.end), channel), longest
        )
        is_last = block_end >= span.end or len(pieces) == 1
        for piece in pieces if is_last else pieces[:-1]:  # a block's own end is no pause
            yield start, piece
            start += len(piece) / RATE
        if is_last:
            return


def recognise(plan: dict[Path, list[Span]], recogniser: "Recogniser") -> list[list[Segment]]:
    """For each span in turn, its pieces with their words."""
    spans = [span for own in plan.values() for span in own]

    def pieces() -> Iterator[tuple[int, float, Samples]]:
        numbers = iter(range(len(spans)))
        for path, own in plan.items():
            with audio.opened(path) as file:
                for span, number in zip(own, numbers, strict=False):
                    yield from (
                        (number, *piece) for piece in _pieces(file, span, recogniser.longest)
                    )

    results, done = [list[Segment]() for _ in spans], 0.0
    with Progress(
        "recognising, in seconds", round(sum(s.end - s.start for s in spans))
    ) as progress:
        for batch in chunks(pieces(), AT_ONCE):
            heard = recogniser.words([samples for *_, samples in batch])
            for (number, start, samples), words in zip(batch, heard, strict=True):
                piece = replace(spans[number], start=start, end=start + len(samples) / RATE)
                timed = [
                    replace(
                        piece, start=start + w.start, end=min(start + w.end, piece.end), text=w.text
                    )
                    for w in words
                ]
                results[number].append(Segment(piece, timed))
                done += len(samples) / RATE
            progress.update(round(done))
    return results


def without_noises(words: list[Span], language: str) -> list[Span]:
    """Without English's fillers, and what recognisers put in brackets, such as `(laughs)`."""
    joined = "\n".join(word.text for word in words)
    texts = NOT_WORDS.sub(lambda match: "\n" * match[0].count("\n"), joined).split("\n")
    kept = (replace(word, text=text) for word, text in zip(words, texts, strict=False))
    if language != "en":  # "um" and "er" are words of German
        return [word for word in kept if word.text]
    # Among words in lower case, "ER" is a name.
    fold = str.lower if joined.isupper() else lambda text: text[:1].lower() + text[1:]
    return [w for w in kept if w.text and not FILLER.fullmatch(fold(w.text.strip(".,?!-…")))]


def as_said(words: list[Span], language: str) -> list[Span]:
    """With no case or punctuation, and numbers spelt out over the time of their digits."""
    groups: list[Span] = []
    for word in without_noises(words, language):
        if groups and groups[-1].text[0] in "$£€" and word.text.lower().startswith(SCALES):
            groups[-1] = replace(groups[-1], end=word.end, text=f"{groups[-1].text} {word.text}")
        else:
            groups.append(word)
    said = []
    for group in groups:
        signed = re.sub(r"^[-−](?=\d)", "minus ", group.text) if language == "en" else group.text
        texts = normalise(signed, language).split()
        for number, text in enumerate(texts):
            step = (group.end - group.start) / len(texts)
            said.append(
                replace(
                    group,
                    start=group.start + number * step,
                    end=group.start + (number + 1) * step,
                    text=text,
                )
            )
    return said
