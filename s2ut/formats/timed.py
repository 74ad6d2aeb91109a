"""NIST's files of times: UEM (what to hear), STM (what was said) and CTM (what was heard)."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from s2ut.errors import refuse
from s2ut.formats.files import read_lines, write_text

NO_SPEECH = "ignore_time_segment_in_scoring"


@dataclass(frozen=True)
class Span:
    recording: str
    channel: str
    start: float
    end: float
    text: str = ""
    where: str = ""


def content_lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The place and the fields of each line that is neither empty nor a comment."""
    for number, line in enumerate(read_lines(path), 1):
        if (fields := line.split()) and not fields[0].startswith((";;", "#")):
            yield f"{path}:{number}", fields


def _read(path: Path, columns: str, first_time: int, is_duration: bool = False) -> list[Span]:
    spans, problems = [], []
    for where, fields in content_lines(path):
        if is_duration and fields[2:4] == ["*", "*"]:  # a mark between alternatives
            continue
        try:
            start, end = (
                float(text.replace(",", ".")) for text in fields[first_time : first_time + 2]
            )
        except ValueError:
            problems.append(f"{where}: expected {columns}, between spaces")
            continue
        end += start * is_duration
        if not 0 <= start <= end < math.inf:
            problems.append(f"{where}: it runs from {start:g} to {end:g} s")
        spans.append(
            Span(fields[0], fields[1], start, end, " ".join(fields[first_time + 2 :]), where)
        )
    refuse(problems, str(path))
    return spans


def read_uem(path: Path) -> list[Span]:
    spans = _read(path, "a recording, a channel, a start and an end", 2)
    refuse([] if spans else ["it names no segment"], str(path))
    return spans


def read_stm(path: Path) -> list[Span]:
    spans = _read(path, "a recording, a channel, a speaker, a start, an end and the words", 3)
    return [replace(span, text=re.sub(r"^<[^>\s]*>\s*", "", span.text)) for span in spans]


def read_ctm(path: Path) -> list[Span]:
    spans = _read(path, "a recording, a channel, a start, a duration and a word", 2, True)
    refuse([f"{span.where}: it has no word" for span in spans if not span.text], str(path))
    return [replace(span, text=span.text.split()[0]) for span in spans]


def write_ctm(path: Path, words: Iterable[Span]) -> None:
    """In the order that sclite wants."""
    ordered = sorted(words, key=lambda word: (word.recording, word.channel, word.start))
    lines = (
        f"{w.recording} {w.channel} {w.start:.2f} {w.end - w.start:.2f} {w.text}\n" for w in ordered
    )
    write_text(path, "".join(lines))
