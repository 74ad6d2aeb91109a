"""The TED commands on the campaign's own text and on a talk made of LJ Speech's samples.

The peer is plain batched `transformers`, with the same model and search.
"""

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from s2ut.audio import files as audio
from s2ut.audio.files import RATE
from s2ut.formats import nist
from s2ut.formats.files import read_json, read_lines
from s2ut.formats.tables import read_table, write_table
from s2ut.pretrained.synthesis import Espeak
from s2ut.progress import say
from s2ut.scoring.texts import score_files
from s2ut.text.normalise import normalise
from tools.bench.cases import chosen
from tools.bench.speed import machine, run_measured

T5 = "google-t5/t5-small"
RECOGNISERS = {"whisper": "openai/whisper-small", "wav2vec2": "facebook/wav2vec2-base-960h"}
CASES = ("wav2vec2", "whisper", "mt", "mt_speed", "slt", "own_mt", "own_asr")


def _seconds(module: str, *words: Any) -> float:
    return round(run_measured([sys.executable, "-m", module, *words])[0], 1)


class Benchmark:
    """Has a method for each case."""

    def __init__(self, data: Path, work: Path, beam: int) -> None:
        self.data, self.work, self.beam = data, work, beam
        self.translate = cache(self._translate)
        work.mkdir(parents=True, exist_ok=True)

    def _write_talk(self) -> None:
        folder, clips, uem, stm = self.data / "ljspeech_samples", [], "", ""
        for record in read_table(folder / "transcripts.tsv", ("id", "text")).records:
            id, text = record.cells.values()
            start = sum(map(len, clips)) / RATE
            clips += [audio.read(folder / f"wavs/{id}.wav"), np.zeros(RATE // 2, np.float32)]
            times = f"{start:.2f} {start + len(clips[-2]) / RATE:.2f}"
            uem, stm = f"{uem}talk 1 {times}\n", f"{stm}talk 1 lj {times} {normalise(text, 'en')}\n"
        soundfile.write(
            self.work / "talk.sph", np.concatenate(clips), RATE, "PCM_16", format="NIST"
        )
        (self.work / "talk.uem").write_text(uem)
        (self.work / "talk.stm").write_text(stm)

    def _recognise(self, model: str) -> dict[str, Any]:
        self._write_talk()
        talk, uem, ctm, stm = (self.work / f"talk.{end}" for end in ("sph", "uem", "ctm", "stm"))
        results: dict[str, Any] = {}
        for name, options in {"whole": [], "segmented": ["--uem", uem]}.items():
            seconds = _seconds("s2ut", "ted", "asr", talk, *options, "--model", model, "--out", ctm)
            results[name] = {
                "wer": round(score_files(ctm, stm, "en", None)["wer"], 2),
                "seconds": seconds,
            }
        results["segmented"]["peer_seconds"] = _seconds(
            "tools.bench.plain", "asr", model, talk, uem
        )
        return results

    def whisper(self) -> dict[str, Any]:
        return self._recognise(RECOGNISERS["whisper"])

    def wav2vec2(self) -> dict[str, Any]:
        return self._recognise(RECOGNISERS["wav2vec2"])

    def _source(self, year: str) -> Path:
        return next((self.data / "iwslt2012_ted").glob(f"*.{year}.en-fr.en.xml"))

    def _translate(self, source: Path, year: str, *words: str) -> dict[str, float]:
        """`words`: the command and its options."""
        out, folder = self.work / "french.xml", self.data / "iwslt2016_ted_fr_en"
        own = self._source(year).with_name(f"IWSLT12.TALK.{year}.en-fr.fr.xml")
        reference = own if own.exists() else folder / f"IWSLT16.TED.{year}.fr-en.fr.xml"
        seconds = _seconds(
            "s2ut",
            "ted",
            *words,
            source,
            "--to=fr",
            "--model",
            T5,
            f"--beam={self.beam}",
            "--out",
            out,
        )
        scores = score_files(out, reference, "fr", None)
        return {
            "bleu": round(scores["bleu"], 2),
            "ter": round(scores["ter"], 2),
            "seconds": seconds,
        }

    def mt(self) -> dict[str, Any]:
        return {
            year: self.translate(self._source(year), year, "mt")
            for year in ("tst2010", "tst2011", "tst2012")
        }

    def mt_speed(self) -> dict[str, Any]:
        source = self._source("tst2011")
        ours = self.translate(source, "tst2011", "mt")["seconds"]
        return {
            "seconds": ours,
            "peer_seconds": _seconds("tools.bench.plain", "mt", T5, source, self.beam),
        }

    def slt(self) -> dict[str, Any]:
        source, stripped = self._source("tst2011"), self.work / "stripped.xml"
        texts = nist.read_set(source)
        bare = (
            re.sub(r"[^\w\s]+(?!\w)|(?<!\w)[^\w\s]+", "", t.lower()) for t in texts.texts().values()
        )
        nist.write_set(stripped, texts.with_texts([" ".join(t.split()) for t in bare]), "srcset")
        heard = next((self.data / "iwslt2012_ted").glob("*SLT.tst2011*"))
        return {
            "reference_text": self.translate(source, "tst2011", "mt"),
            "stripped": self.translate(stripped, "tst2011", "mt"),
            "restored": self.translate(stripped, "tst2011", "slt"),
            "supplied_asr_output": self.translate(heard, "tst2011", "slt"),
        }

    def _train(self, track: str, *words: str) -> dict[str, Any]:
        out = self.work / f"own-{track}"
        seconds = _seconds("s2ut", "ted", f"train-{track}", "recipe=quick", f"out={out}", *words)
        scores = read_json(out / "scores.json").items()
        kept = {name: {m: round(s[m], 2) for m in ("bleu", "chrf", "wer")} for name, s in scores}
        return kept | {"seconds": seconds}

    def own_mt(self) -> dict[str, Any]:
        """Tatoeba is the other text, dev2010 the talks, and tst2010 is held out."""
        return self._train(
            "mt",
            f"corpus.root={self.data / 'iwslt2012_ted'}",
            "corpus.layout.tables.train=IWSLT12.TALK.dev2010.en-fr.en.xml",
            f"corpus.layout.tables.dev={self._talks_for_dev()}",
            f"ted.other={self.data / 'tatoeba/en-fr.tsv'}",
            *("train.max_updates=1200", "train.batch_size=null", "train.max_tokens=12000"),
            *("ted.keep=0.8", "ted.tune_updates=200", "ted.tune_lr=1e-3", "translate.beam=1"),
        )

    def _talks_for_dev(self) -> Path:
        """The first 150 segments of tst2012."""
        files = (
            self.data / f"iwslt2016_ted_fr_en/IWSLT16.TED.tst2012.fr-en.{c}.xml"
            for c in ("en", "fr")
        )
        pairs = list(zip(*(nist.read_set(file).texts().values() for file in files), strict=True))[
            :150
        ]
        (self.work / "dev.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
        return self.work / "dev.tsv"

    def own_asr(self) -> dict[str, Any]:
        """Tatoeba's English in eSpeak's voices. The language model reads no held-out text."""
        root, rng = self.work / "speech", np.random.default_rng(0)
        lines = read_lines(self.data / "tatoeba/en-mr.tsv")
        texts = rng.permutation(
            sorted({normalise(line.split("\t")[0], "en") for line in lines})
        ).tolist()
        splits = {"test": texts[:200], "dev": texts[200:350], "train": texts[350:3350]}
        voices = {
            "test": ["m4", "f3"],
            "dev": ["m5", "f5"],
            "train": ["m1", "m2", "m3", "m6", "f1", "f2", "f4"],
        }
        root.mkdir(exist_ok=True)
        for split, own in splits.items():
            rows = [
                (f"{split}{number}", f"{split}{number}.wav", text)
                for number, text in enumerate(own)
            ]
            for _, name, text in rows:
                audio.write(
                    root / name, Espeak(f"en-us+{rng.choice(voices[split])}", 150).speak(text)
                )
            write_table(root / f"{split}.tsv", ("id", "src_audio", "src_text"), rows)
        (root / "text.en").write_text("\n".join(texts[3350:]), "utf-8")
        return self._train(
            "asr", f"corpus.root={root}", f"ted.text={root / 'text.en'}", "train.max_updates=1000"
        )


def measure(data: Path, work: Path, cases: list[str], beam: int) -> dict[str, Any]:
    benchmark, results = Benchmark(data.absolute(), work, beam), {}
    for case in chosen(cases, CASES):
        method: Callable[[], dict[str, Any]] = getattr(benchmark, case)
        results[case] = method()
        say(f"{case}: {results[case]}")
    return results | {"beam": beam, "machine": machine()}
