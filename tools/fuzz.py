"""Feed each of our parsers damaged files. It must read them or refuse them, and do so quickly.

python -m tools.fuzz --minutes 10 [PARSER]...
"""

import argparse
import io
import pickle
import random
import signal
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import joblib
import numpy as np
import torch
import typer

from s2ut.cli.main import run_app
from s2ut.corpora.parallel import read_parallel
from s2ut.corpora.readers import read_rows
from s2ut.corpora.rows import Layout
from s2ut.errors import UserError, refuse
from s2ut.formats import nist, pickles, slf, timed
from s2ut.text.languages import Pair
from s2ut.text.normalise import normalise

HANG_SECONDS = 5
"""And as much again for each 250 kB."""
PIECES = [
    *(bytes([byte]) for byte in b"\t\n\r\0 ,;|\"'\\/<>&=*#.-:%$()[]"),
    *(b"\xef\xbb\xbf", b"\xff", b"nan", b"inf", b"1e999", b"-1", b"0", b"9" * 30, b"C:\\", b"~/"),
    *(
        b"<![CDATA[",
        b"<!--",
        b"&#0;",
        b"&#x110000;",
        b"<seg>",
        b"<doc>",
        b".zip:1:2",
        b"..",
        b".wav",
    ),
    *(text.encode() for text in "²٣५\u2028\x85\u200dİ"),
]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _table(path: Path) -> None:
    problems: list[str] = []
    for split in ("train", "test"):
        read_rows(path, split, Layout(), path.parent, problems)
    refuse(problems, str(path))


def _times(path: Path) -> None:
    for read in (timed.read_uem, timed.read_stm, timed.read_ctm):
        with suppress(UserError):
            read(path)


def _xml(path: Path) -> None:
    texts = nist.read_set(path)
    nist.write_set(path, texts.numbered_like(texts))


def _text(path: Path) -> None:
    path.with_suffix(".fr").write_bytes(path.read_bytes())
    for row in read_parallel(path, Pair("en", "fr"))[:3]:
        for language in ("en", "hi", "pa", "fr"):
            normalise(row.src_text[:10_000], language)


def _pickled(path: Path) -> None:
    with suppress(UserError):
        pickles.read_kmeans(path)
    checkpoint = pickles.read_checkpoint(path)
    with pickles.reading(path, "settings"):
        pickles.plain(checkpoint)


def _pickles() -> Iterator[bytes]:
    kmeans = SimpleNamespace(cluster_centers_=np.eye(2, dtype=np.float32))
    yield pickle.dumps(kmeans, 3)
    joblib.dump(kmeans, file := io.BytesIO())
    yield file.getvalue()
    for zipped in (True, False):
        state = {"args": argparse.Namespace(arch="x"), "model": {"w": torch.ones(2)}}
        torch.save(state, file := io.BytesIO(), _use_new_zipfile_serialization=zipped)
        yield file.getvalue()


def _encoded(*texts: str) -> list[bytes]:
    return [text.encode() for text in texts]


PARSERS: dict[str, tuple[Callable[[Path], object], str, list[bytes]]] = {
    "tables": (
        _table,
        "train.tsv",
        _encoded(
            "Title\nid\tsrc_audio\ttgt_audio\ttgt_text\n"
            '007\ta.wav\tb\t"Stop," he said\nNA\tc\td\t"a\nb"\n',
            'ID;Src Audio;tgt_text\r\n1;hi\\a.wav;"लड़का; ""a"""\r\n',
            "a.wav\nb c.WAV,text\n",
            "id\tsrc_audio\tsrc_n_frames\ttgt_audio\ttgt_n_frames\n1\tf.zip:35:100\t9\t3 1 2\t3\n",
            "common_voice_1.mp3\tthe text\n",
        ),
    ),
    "times": (
        _times,
        "talk.stm",
        _encoded(
            ";; note\ntalk 1 0.5 2,5\ntalk A 3 4\n",
            "talk 1 speaker 0.5 2.5 <o,f0,male> two words\n",
            "talk 1 * * <ALT_BEGIN>\ntalk 1 0.5 0.2 word 0.9\n",
        ),
    ),
    "xml": (
        _xml,
        "set.xml",
        _encoded(
            '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE mteval [<!ENTITY e "x">]>\n<mteval>'
            '<srcset setid="a"><doc docid="1"><title>T</title><seg id="1">R & D &amp; &e; '
            '<unk></seg>\n<seg id="2"><![CDATA[a<b]]></seg><seg id="3"/></doc></srcset></mteval>'
        ),
    ),
    "lattices": (
        lambda path: slf.best_paths(slf.read_lattice(path), slf.Scales(), 5),
        "one.slf",
        _encoded(
            "VERSION=1.0\nbase=10 lmscale=2 wdpenalty=-1\nN=3 L=3\nI=0\nI=1\nI=2\n"
            'J=0 S=0 E=1 W="a b" a=-1 l=-2\nJ=1 S=1 E=2 W=\\303\\251(2) a=-3 l=-1\n'
            "J=2 S=0 E=2 W=c a=-9\n",
            "start=0\nend=1\nNODES=2 LINKS=1\nI=0 W=!NULL\nI=1 W=a\nJ=0 S=0 E=1 p=0.5\n",
        ),
    ),
    "text": (
        _text,
        "train.tags.en-fr.en",
        _encoded(
            "<url>x</url>\n<talkid>12</talkid>\n<transcript>Dr. Rao's 2nd $1,200.50 &amp; 1990s\n"
            "२,५०,००० लड़के। 007 5%</transcript>\n"
        ),
    ),
    "pickles": (_pickled, "model.pt", list(_pickles())),
}
"""Each one's reader, a name for its file, and sound files to start from."""


def damaged(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice((1, 1, 2, 3, 8))):
        start = rng.randint(0, len(data))
        end, piece = start + rng.choice((0, 1, 1, 2, 5, 30)), rng.choice(PIECES)
        elsewhere = data[rng.randint(0, len(data)) :][: rng.randint(1, 40)]
        new = rng.choice((b"", piece, piece, elsewhere, rng.randbytes(1)))
        if rng.random() < 0.003:  # a long run shows time that grows with the square
            new = rng.choice((new, data[start:end])) * rng.choice((300, 5000, 30_000))
        data = data[:start] + new + data[end:]
    return data


class Hang(BaseException):
    """Not an `Exception`, so that no reader can take it for a fault of the file."""


def _ring(*_: object) -> None:
    raise Hang("it takes too long")


def attempts(name: str, folder: Path, seed: int) -> Iterator[str]:
    """For endless damaged files: `read`, `refused`, or where it is kept and what went wrong."""
    (read, file_name, samples), rng = PARSERS[name], random.Random(seed)
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGPROF, _ring)
    while True:
        data = damaged(rng.choice(samples), rng)
        (folder / file_name).unlink(missing_ok=True)  # else ext4 waits for the disk
        (folder / file_name).write_bytes(data)
        try:
            signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS * (1 + len(data) / 250_000))
            with warnings.catch_warnings(action="ignore"):
                read(folder / file_name)
            outcome = "read"
        except UserError:
            outcome = "refused"
        except (Exception, Hang) as error:
            line = traceback.extract_tb(error.__traceback__)[-1 - isinstance(error, Hang)]
            kept = folder / f"{type(error).__name__}-{line.name}-{line.lineno}"
            kept.write_bytes(data)
            outcome = f"{kept}: {str(error)[:100]}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        yield outcome


@app.command()
def fuzz(
    parsers: Annotated[list[str] | None, typer.Argument(help=", ".join(PARSERS))] = None,
    minutes: Annotated[float, typer.Option(help="Of processor time, for each parser.")] = 10,
    seed: int = 1,
    work: Path = Path("exp/fuzz"),
) -> None:
    """Fuzz the parsers, and keep a file for each fault."""
    faults: dict[str, str] = {}
    for name in parsers or PARSERS:
        end, counts = time.process_time() + 60 * minutes, {"read": 0, "refused": 0}
        for outcome in takewhile(
            lambda _, end=end: time.process_time() < end, attempts(name, work / name, seed)
        ):
            if outcome in counts:
                counts[outcome] += 1
            elif (kept := outcome.split(": ")[0]) not in faults:
                faults[kept] = outcome
                print(outcome, flush=True)
        print(f"{name}: {counts['read']} read, {counts['refused']} refused", flush=True)
    refuse(list(faults.values()), "The fuzzing")


if __name__ == "__main__":
    run_app(app, "python -m tools.fuzz")
