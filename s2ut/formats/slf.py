"""HTK's standard lattice format, and the best paths through a lattice."""

import heapq
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import count
from pathlib import Path

from s2ut.errors import UserError
from s2ut.formats.files import read_lines

LARGEST = 64 << 20
FIELD = re.compile(r"""(?<!\S)(\w+)=("(?:[^"\\]|\\.)*"(?!\S)|\S*)""")
SHORT = {
    "NODES": "N",
    "LINKS": "L",
    "NODE": "I",
    "LINK": "J",
    "START": "S",
    "END": "E",
    "WORD": "W",
}
SHORT |= {"acoustic": "a", "language": "l", "posterior": "p", "SUBLAT": "sublattice"}
NOT_A_WORD = re.compile(r"!.+|<.*>|\[.*\]|\+\+.*|sil|sp|")
UNLIKELY = 1e-30


@dataclass(frozen=True)
class Link:
    end: int
    word: str
    """Empty for silence, noise and the marks of a sentence's ends."""
    acoustic: float
    language: float | None
    """Both are natural logarithms."""
    posterior: float | None


@dataclass(frozen=True)
class Scales:
    """A path scores `acoustic * a + language * l + word * words`. Unset: as the lattice says."""

    acoustic: float | None = None
    language: float | None = None
    word: float | None = None


@dataclass(frozen=True)
class Lattice:
    links: dict[int, list[Link]]
    """By the node that they leave. A node comes after every node that it leads to."""
    start: int
    end: int
    first_word: str
    scales: tuple[float, float, float]


def _word(text: str) -> str:
    text = text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text
    # HTK writes each byte beyond ASCII as a backslash and three octal digits.
    escape = re.compile(rb"\\([0-3][0-7]{2})|\\(.)")
    data = escape.sub(lambda m: m[2] or bytes([int(m[1], 8)]), text.encode())
    text = re.sub(r"\(\d+\)$", "", data.decode(errors="replace"))  # the pronunciation's number
    return "" if NOT_A_WORD.fullmatch(text) else text


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is no score")
    return number


def _natural(text: str, base: float) -> float:
    return _number(text) * math.log(base) if base else math.log(max(_number(text), UNLIKELY))


def read_lattice(path: Path) -> Lattice:
    header, words, links = dict[str, str](), dict[int, str](), defaultdict[int, list[Link]](list)
    pending, number = [], 0
    try:
        for number, line in enumerate(read_lines(path, LARGEST), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            fields = {SHORT.get(name, name): value for name, value in FIELD.findall(line)}
            if not fields or "sublattice" in fields:
                raise ValueError("sub-lattices aren't read" if fields else "expected name=value")
            if "J" in fields:
                pending.append((number, fields))
            elif "I" in fields:
                words[int(fields["I"])] = _word(fields.get("W", ""))
            else:
                header |= fields
        number, base = 1, _number(header.get("base", str(math.e)))
        for name, found in (("N", words), ("L", pending)):
            if int(header[name]) != len(found):
                raise ValueError(
                    f"it says {name}={header[name]}, but has {len(found)}. Is it cut off?"
                )
        ends = [int(header[name]) if name in header else None for name in ("start", "end")]
        scales = (
            _number(header.get("acscale", "1")),
            _number(header.get("lmscale", "1")),
            _natural(header["wdpenalty"], base) if "wdpenalty" in header else 0.0,
        )
        for number, fields in pending:  # noqa: B007 (a message needs the number)
            start, end = int(fields["S"]), int(fields["E"])
            if start not in words or end not in words:
                raise ValueError("the link names a node that the lattice lacks")
            acoustic, language = (_natural(fields[n], base) if n in fields else None for n in "al")
            posterior = _number(fields["p"]) if "p" in fields else None
            word = _word(fields["W"]) if "W" in fields else words[end]
            links[start].append(Link(end, word, acoustic or 0.0, language, posterior))
    except (KeyError, ValueError) as error:
        reason = f"it lacks the field {error.args[0]}=" if isinstance(error, KeyError) else error
        raise UserError(f"{path}:{number}: not a lattice that can be read: {reason}") from error
    try:
        graph = {node: [link.end for link in links[node]] for node in words}
        ordered = {node: links[node] for node in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        raise UserError(
            f"{path}: the lattice has a loop, through node {error.args[1][0]}"
        ) from error
    entered = {end for targets in graph.values() for end in targets}
    first = [node for node in words if node not in entered] if ends[0] is None else [ends[0]]
    last = [node for node in words if not graph[node]] if ends[1] is None else [ends[1]]
    if len(first) != 1 or len(last) != 1 or not {*first, *last} <= set(words):
        raise UserError(f"{path}: the lattice needs one first node and one last (start= and end=)")
    lattice = Lattice(ordered, first[0], last[0], words[first[0]], scales)
    if not best_paths(lattice, Scales(), 1):
        raise UserError(f"{path}: no path leads from the lattice's first node to its last")
    return lattice


def _weights(lattice: Lattice, given: Scales) -> dict[int, list[float]]:
    links = [link for own in lattice.links.values() for link in own]
    if given.acoustic is None and all(
        k.language is None and k.posterior is not None for k in links
    ):
        # With no language scores, only the posteriors know what the recogniser's grammar knew.
        shares = {
            n: [max(k.posterior or 0, UNLIKELY) for k in own] for n, own in lattice.links.items()
        }
        totals = {node: sum(own) for node, own in shares.items()}
        return {
            node: [
                math.log(p) - math.log(totals[node]) + (given.word or 0) * bool(link.word)
                for p, link in zip(own, lattice.links[node], strict=True)
            ]
            for node, own in shares.items()
        }
    acoustic, language, word = (
        usual if chosen is None else chosen
        for chosen, usual in zip(vars(given).values(), lattice.scales, strict=True)
    )
    return {
        node: [
            acoustic * k.acoustic + language * (k.language or 0) + word * bool(k.word) for k in own
        ]
        for node, own in lattice.links.items()
    }


def best_paths(lattice: Lattice, scales: Scales, most: int) -> list[tuple[float, str]]:
    """The best different sentences with their scores, from the best down."""
    weights, rest = _weights(lattice, scales), dict[int, float]()
    for node, links in lattice.links.items():
        onward = (
            weight + rest[link.end] for link, weight in zip(links, weights[node], strict=True)
        )
        rest[node] = 0.0 if node == lattice.end else max(onward, default=-math.inf)
    # A* with the exact cost of the rest. Words so far are a number in a tree of prefixes, and among
    # equals the newest goes first, so that ties don't widen the search.
    prefixes, parents, order = dict[tuple[int, str], int](), [(0, lattice.first_word)], count(0, -1)
    queue, seen, found = [(0.0, 0, lattice.start, 0)], set(), list[tuple[float, str]]()
    while queue and len(found) < most and math.isfinite(rest[lattice.start]):
        lost, _, node, prefix = heapq.heappop(queue)
        if (node, prefix) in seen:
            continue
        seen.add((node, prefix))
        if node == lattice.end:
            said = []
            while prefix:
                prefix, word = parents[prefix]
                said.append(word)
            found.append(
                (rest[lattice.start] - lost, " ".join([lattice.first_word, *said[::-1]]).strip())
            )
            continue
        for link, weight in zip(lattice.links[node], weights[node], strict=True):
            if math.isfinite(detour := rest[node] - (weight + rest[link.end])):
                longer = (
                    prefixes.setdefault((prefix, link.word), len(parents)) if link.word else prefix
                )
                if longer == len(parents):
                    parents.append((prefix, link.word))
                heapq.heappush(queue, (lost + detour, next(order), link.end, longer))
    return found
