"""The IWSLT 2026 Indic track's archive, and the text of its covering email. Nothing is sent."""

import io
import itertools
import re
import tarfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from s2ut.errors import UserError, refuse
from s2ut.formats.files import replacing, write_text
from s2ut.inference.outputs import file_names
from s2ut.tracks.entries import Entry, read_entries

YEAR = "Indic2026"
BLANK = "[fill in]"


@dataclass(frozen=True)
class Team:
    id: str
    institute: str | None = None
    contact: str | None = None
    members: list[str] = field(default_factory=list)
    abstract: str | None = None
    free: bool | None = None
    """Whether the entry is free for research."""


@dataclass(frozen=True)
class Choices:
    test: Sequence[str] = ()
    """The test sets' names."""
    label: str | None = None
    """`E2E` or `Casc`, for an archive that mixes them."""
    condition: str | None = None
    """What the user says it is: `Cons` or `UnCons`."""
    blaser: bool = True
    prefix: bool = False
    """Start the files' names with the team's id, as the organisers' example does."""


@dataclass(frozen=True)
class Submission:
    archive: Path
    email: Path
    entries: list[Entry]


def _faults(entries: Sequence[Entry], choices: Choices) -> Iterator[str]:
    labels = {entry.label for entry in entries}
    if choices.label is None and len(labels) > 1:
        yield "it mixes direct and cascaded systems. Say which names it: --label E2E or Casc"
    elif choices.label and choices.label not in labels:
        yield f"--label {choices.label}, but every system in it is {labels.pop()}"
    for (pair, label), count in Counter((entry.pair, entry.label) for entry in entries).items():
        if count > 1:
            yield f"{count} {label} systems for {pair} would have one name. Submit them apart"
    if not choices.test and len({entry.has_references for entry in entries}) > 1:
        for entry in (entry for entry in entries if entry.has_references):
            yield (
                f"{entry.folder} is not an official test set, as the others are: it has "
                "references. Evaluate the official one, or name the sets with --test"
            )
    for entry in entries:
        if choices.condition == "Cons" and entry.outside:
            yield f"{entry.pair} is not constrained: it was made with {'; '.join(entry.outside)}"
        if choices.blaser and not entry.has_blaser:
            reason = entry.scores["blaser"].get("not_computed")
            yield (
                f"{entry.pair} has no BLASER scores, which the track asks for ({reason}). "
                "Evaluate it again once they can be computed, or waive them with --no-blaser"
            )


def _files(entry: Entry, prefix: str) -> Iterator[tuple[str, bytes]]:
    def lines(texts: Iterable[str]) -> bytes:
        return "".join(" ".join(text.splitlines()) + "\n" for text in texts).encode()

    stem, rows = f"{prefix}{entry.pair}_{entry.label}_{YEAR}", entry.rows
    yield f"{stem}.{entry.pair.target}", lines(row["text"] for row in rows)
    yield f"{stem}.recogniser.txt", lines([entry.recogniser])
    if entry.has_blaser:
        yield f"{stem}.blaser.tsv", lines(f"{row['id']}\t{row['blaser_qe']}" for row in rows)
    for name, row in zip(file_names(Path(row["source"]).stem for row in rows), rows, strict=True):
        yield f"{stem}.audio/{name}", (entry.folder / row["audio"]).read_bytes()


def _email(team: Team, archive: str, entries: Sequence[Entry]) -> str:
    lines = [
        f"Subject: IWSLT 2026 Indic S2S submission: {team.id}",
        f"Attachment: {archive}",
        "",
        f"Team: {team.id}",
        f"Institute: {team.institute or BLANK}",
        f"Contact: {team.contact or BLANK}",
        f"Members: {', '.join(team.members) or BLANK}",
        f"Abstract: {team.abstract or BLANK}",
    ]
    for entry in entries:
        scores = [float(row["blaser_qe"]) for row in entry.rows if entry.has_blaser]
        lines += [
            "",
            f"{entry.pair} ({len(entry.rows)} utterances)",
            f"  Data condition: {'constrained' if entry.condition == 'Cons' else 'unconstrained'}",
            f"  System: {'cascaded' if entry.label == 'Casc' else 'direct (end-to-end)'}",
            f"  Multilingual: {'yes' if len(entry.model.pairs) > 1 else 'no'}",
            f"  Free for research: { {None: BLANK, True: 'yes', False: 'no'}[team.free] }",
            f"  Recogniser of the transcripts: {entry.recogniser}",
            f"  Reference-free BLASER 2.0: {f'{fmean(scores):.3f}' if scores else 'not computed'}",
        ]
    return "\n".join(lines) + "\n"


def submit(runs: Sequence[Path], team: Team, out: Path, choices: Choices) -> Submission:
    if not re.fullmatch(r"[^\W_](?:[^\W_]|-)*", team.id):
        raise UserError(
            f"--team {team.id}: it goes into file names, so use letters, digits and hyphens"
        )
    problems: list[str] = []
    entries = [entry for run in runs for entry in read_entries(run, choices.test, problems)]
    refuse([*problems, *_faults(entries, choices)], "The submission")
    entries = [replace(e, said_unconstrained=choices.condition == "UnCons") for e in entries]
    condition = "Cons" if all(entry.condition == "Cons" for entry in entries) else "UnCons"
    name = f"{team.id}_{choices.label or entries[0].label}_{condition}_{YEAR}"
    archive, email = out / f"{name}.tar.gz", out / f"{name}.email.txt"
    out.mkdir(parents=True, exist_ok=True)
    # Speech hardly compresses, so the lowest level is as good and much quicker.
    with replacing(archive) as temporary, tarfile.open(temporary, "w:gz", compresslevel=1) as tar:
        for entry in entries:
            for member, data in _files(entry, f"{team.id}_" if choices.prefix else ""):
                info = tarfile.TarInfo(member)
                info.size, info.mtime = len(data), int(time.time())
                tar.addfile(info, io.BytesIO(data))
    text = _email(team, archive.name, entries)
    if email.exists() and email.read_bytes() != text.encode():  # the user may have filled it in
        email.replace(
            next(
                p for n in itertools.count(1) if not (p := email.with_suffix(f".{n}.txt")).exists()
            )
        )
    write_text(email, text)
    return Submission(archive, email, entries)
