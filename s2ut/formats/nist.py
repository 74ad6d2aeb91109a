"""NIST's XML for text translation: a set of talks, each a list of numbered segments."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from html.entities import html5
from itertools import pairwise
from pathlib import Path

from lxml import etree

from s2ut.errors import UserError, refuse
from s2ut.formats.files import read_bytes, replacing

LARGEST = 64 << 20
SETS = ("srcset", "refset", "tstset")
# The campaign's own files have a bare `&`, and people type a bare `<` as readily.
STRAY = re.compile(
    rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?:#\d+;|#x[\da-fA-F]+;|(\w+;))?|<(?![A-Za-z/!?])", re.S
)
SEGMENT = re.compile(rb"(<seg\b[^<>]*(?<!/)>)(.*?)(?=</?(?:seg|doc)\b|\Z)", re.S | re.I)
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class TextSet:
    talks: dict[str, dict[str, str]]
    """By the talk's id, then by the segment's."""
    attributes: dict[str, str] = field(default_factory=dict)
    """Such as `setid` and `srclang`."""

    def texts(self) -> dict[tuple[str, str], str]:
        return {(talk, id): text for talk, own in self.talks.items() for id, text in own.items()}

    def numbered_like(self, other: "TextSet") -> "TextSet":
        """With the other's ids, in talks that have as many segments and only start elsewhere.

        The campaign's files count segments through the whole set, or from 1 in each talk.
        """
        talks = dict(self.talks)
        for talk, own in self.talks.items():
            theirs = other.talks.get(talk, {})
            if len(own) == len(theirs) and _counts_up(own) and _counts_up(theirs):
                firsts = [int(next(iter(ids), 1)) for ids in (own, theirs)]
                if 1 in firsts:
                    talks[talk] = dict(zip(theirs, own.values(), strict=True))
        return TextSet(talks, self.attributes)

    def with_texts(self, texts: list[str]) -> "TextSet":
        """The same talks and segments, saying these things in order."""
        given = iter(texts)
        talks = {talk: {id: next(given) for id in own} for talk, own in self.talks.items()}
        return TextSet(talks, self.attributes)


def _counts_up(ids: Collection[str]) -> bool:
    numbers = [int(id) for id in ids if id.isdecimal() and len(id) < 10]
    return len(numbers) == len(ids) and all(b == a + 1 for a, b in pairwise(numbers))


def is_xml(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".xml")


def _escaped(match: re.Match[bytes]) -> bytes:
    if match[0] in (b"&", b"<"):
        return b"&#%d;" % match[0][0]
    if match[1] is None:
        return match[0]
    # HTML's names stand for their letters. Any other entity stays as typed, and is never expanded.
    letters = html5.get(match[1].decode())
    return b"".join(b"&#%d;" % ord(c) for c in letters) if letters else b"&#38;" + match[1]


def _as_text(match: re.Match[bytes]) -> bytes:
    """A segment holds no markup, so a recogniser's `<unk>` is a word like any other."""
    return match[0] if b"<![CDATA[" in match[2] else match[1] + match[2].replace(b"<", b"&#60;")


def _parse(path: Path) -> etree._Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    data = read_bytes(path, LARGEST)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise UserError(f"{path}:1: not UTF-8 text. Save the file as UTF-8.")
    try:
        return etree.fromstring(STRAY.sub(_escaped, SEGMENT.sub(_as_text, data.lstrip())), parser)
    except etree.XMLSyntaxError as error:
        raise UserError(f"{path}:{error.lineno}: not XML that can be read ({error.msg})") from error


def _named(parent: etree._Element, *names: str) -> list[etree._Element]:
    return [element for element in parent.iter(etree.Element) if element.tag.lower() in names]


def _attributes(element: etree._Element) -> dict[str, str]:
    return {name.lower(): value.strip() for name, value in element.attrib.items()}


def read_set(path: Path) -> TextSet:
    """A source, reference or system's set. Which of them it says it is doesn't matter."""
    sets = _named(_parse(path), *SETS)
    if len(sets) != 1:
        raise UserError(f"{path}: expected one srcset, refset or tstset, but found {len(sets)}")
    talks, problems = dict[str, dict[str, str]](), []
    for doc in _named(sets[0], "doc"):
        talk = _attributes(doc).get("docid", "")
        if not talk or talk in talks:
            problems.append(f"{path}:{doc.sourceline}: the docid {talk!r} is empty or used twice")
        segments = talks.setdefault(talk, {})
        for seg in _named(doc, "seg"):
            id = _attributes(seg).get("id", "")
            if not id or id in segments:
                problems.append(
                    f"{path}:{seg.sourceline}: the seg id {id!r} is empty or used twice"
                )
            segments[id] = re.sub(r"[ \t\r\n]+", " ", "".join(seg.itertext())).strip()
    refuse(problems, str(path))
    if (count := sum(map(len, talks.values()))) != len(_named(sets[0], "seg")) or not count:
        raise UserError(f"{path}: it has no segments, or a <seg> outside any <doc>")
    return TextSet(talks, _attributes(sets[0]))


def write_set(path: Path, texts: TextSet, kind: str = "tstset") -> None:
    root = etree.Element("mteval")
    group = etree.SubElement(root, kind, texts.attributes)
    for talk, segments in texts.talks.items():
        doc = etree.SubElement(group, "doc", docid=NOT_XML.sub("", talk), genre="lectures")
        for id, text in segments.items():
            etree.SubElement(doc, "seg", id=id).text = NOT_XML.sub("", text)
    etree.indent(root, "")
    with replacing(path) as temporary:
        temporary.write_bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True) + b"\n")
