"""The word error rate of a CTM against an STM, by NIST's sclite."""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from s2ut.errors import UserError, refuse
from s2ut.formats import timed
from s2ut.progress import say

COUNTS = ("words", "correct", "substitutions", "deletions", "insertions")
SUM = re.compile(r"\|\s*Sum\s*\|\s*\d+\s+(\d+)\s*\|\s*(\d+)\s+(\d+)\s+(\d+)\s+(\d+)")


def _command() -> list[str]:
    for words in (["sclite"], ["sctk", "sclite"]):
        if shutil.which(words[0]):
            return words
    raise UserError(
        "Scoring a CTM needs NIST's sclite. Install it with `apt install sctk`, or build "
        "https://github.com/usnistgov/SCTK and put its bin folder on PATH."
    )


def _tidy(source: Path, target: Path, first_time: int) -> None:
    """A copy as sclite needs it: sorted, with no BOM or CR. It would misread any other."""
    keyed, start = [], 0.0
    for _, fields in timed.content_lines(source):
        if fields[first_time] != "*":
            fields[first_time : first_time + 2] = [
                t.replace(",", ".") for t in fields[first_time : first_time + 2]
            ]
            start = float(fields[first_time])
        keyed.append((fields[0].lower(), fields[1].lower(), start, " ".join(fields)))
    by_time = not any("<ALT" in line for *_, line in keyed)  # alternatives go back in time
    keyed.sort(key=lambda row: row[: 2 + by_time])
    target.write_text("".join(f"{line}\n" for *_, line in keyed), encoding="utf-8")


def score_ctm(hypothesis: Path, reference: Path) -> dict[str, Any]:
    command, said = _command(), timed.read_stm(reference)
    known = {(span.recording.lower(), span.channel.lower()) for span in said}
    heard = {
        (word.recording.lower(), word.channel.lower()): word
        for word in timed.read_ctm(hypothesis)[::-1]
    }
    names = ", ".join(" ".join(key) for key in sorted(known)[:3]) + "..." * (len(known) > 3)
    if any(re.search(r"\w[,?!]( |$)", span.text) for span in said):
        say(f"{reference} has punctuation, which sclite counts as part of its word.")
    strays = (word for key, word in heard.items() if key not in known)
    refuse(
        [
            f"{w.where}: {reference} has no channel {w.channel} of {w.recording}, only {names}"
            for w in strays
        ],
        str(hypothesis),
    )
    with TemporaryDirectory() as folder:
        _tidy(reference, Path(folder, "ref.stm"), 3)
        _tidy(hypothesis, Path(folder, "hyp.ctm"), 2)
        options = "-r ref.stm stm -h hyp.ctm ctm -e utf-8 -o rsum stdout"
        done = subprocess.run(
            [*command, *options.split()],
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
        )
    if not (match := SUM.search(done.stdout)) or not int(match[1]):
        reason = " ".join(done.stderr.split())[-300:] or "the reference has no words"
        raise UserError(f"sclite can't score {hypothesis} against {reference}: {reason}")
    counts = dict(zip(COUNTS, map(int, match.groups()), strict=True))
    errors = sum(counts[name] for name in COUNTS[2:])
    return {
        "wer": 100 * errors / counts["words"],
        **counts,
        "rows": len(said),
        "normalisation": "none",
        "signatures": {"wer": "sclite, with its default options"},
    }
