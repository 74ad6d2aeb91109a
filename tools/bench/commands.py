"""How long a user waits for each command and Python call, on a small input and a large one."""

import random
import shutil
import sys
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import s2ut
from s2ut.audio import files as audio
from s2ut.errors import UserError
from s2ut.formats import nist
from s2ut.formats.files import read_yaml
from s2ut.formats.tables import read_table, write_table
from s2ut.progress import say
from s2ut.training.process import import_fairseq
from tools.bench import random_models
from tools.bench.cases import chosen
from tools.bench.speed import machine, run_measured

CASES = ("start", "translate", "python", "evaluate", "score", "sheet", "fairseq")
CLIPS, MINUTES = 1000, 30
ROWS = {"small": 10, "large": 300}
"""To evaluate."""
LINES = {"small": 10, "large": 10_000}
"""To score."""
Figures = dict[str, Any]


def _command(*words: Any, module: str = "s2ut") -> Figures:
    seconds, peak = run_measured([sys.executable, "-m", module, *words])
    return {"seconds": round(seconds, 2), "peak_megabytes": peak}


def _call(function: Callable[[], Any]) -> float:
    started = time.perf_counter()
    function()
    return round(time.perf_counter() - started, 3)


def _garbled(text: str, rng: random.Random) -> str:
    """Like a fair translation of what `text` translates: some words are other, and some moved."""
    words = [word if rng.random() < 0.7 else word[::-1] for word in text.split()]
    order = sorted(range(len(words)), key=lambda place: place + 2 * rng.random())
    return " ".join(words[place] for place in order)


class Benchmark:
    """Has a method for each case."""

    def __init__(self, run: Path, data: Path, work: Path) -> None:
        self.run, self.data, self.work = run, data, work
        if not (tables := sorted(run.glob("corpus/*/train.tsv"))):
            raise UserError(f"{run} is no demo. Make one with egs/demo/run.sh")
        self.corpus = tables[0].parent
        self.rows = [r.cells for r in read_table(tables[0], ("id", "src_audio")).records]
        self.clips = [self.corpus / row["src_audio"] for row in islice(cycle(self.rows), CLIPS)]

    def start(self) -> Figures:
        show = _command("run", "pair=hi-en", "corpus=demo", "--show")
        return {"--help": _command("--help"), "run --show": show}

    def translate(self) -> Figures:
        many, long = self.work / "clips.txt", self.work / "long.wav"
        many.write_text("".join(f"{clip}\n" for clip in self.clips), "utf-8")
        speech = np.concatenate(list(map(audio.read, self.clips)))
        audio.write(long, np.resize(speech, MINUTES * 60 * audio.RATE))
        inputs = {"a clip": self.clips[0], f"{CLIPS} clips": many, f"{MINUTES} minutes": long}
        return {
            name: _command("translate", self.run, path, "--out", self.work / name)
            for name, path in inputs.items()
        } | {"clips' minutes": round(len(speech) / audio.RATE / 60)}

    def python(self) -> Figures:
        """Seconds, once torch is imported."""
        translator, samples = s2ut.Translator.load(self.run), audio.read(self.clips[1])
        result = translator.translate(self.clips[0])
        return {
            "load": _call(lambda: s2ut.Translator.load(self.run)),
            "translate a clip": _call(lambda: translator.translate(samples, audio.RATE)),
            f"translate {CLIPS} clips": _call(lambda: translator.translate(self.clips)),
            "save": _call(lambda: result.save(self.work / "saved.wav")),
        }

    def evaluate(self) -> Figures:
        """Then `compare` and `submit`, which read what it leaves."""
        run, twin, figures = self.work / "run", self.work / "twin", Figures()
        shutil.copytree(self.run / "model", run / "model")
        asr = read_yaml(self.run / "settings.yaml")["asr"]
        for size, count in ROWS.items():
            (folder := self.work / size).mkdir()
            rows = [(r["id"], str(self.corpus / r["src_audio"]), r["tgt_text"]) for r in self.rows]
            write_table(folder / "test.tsv", ("id", "src_audio", "tgt_text"), rows[::-3][:count])
            name = asr["model"] or asr["by_language"]["en"]
            figures[f"evaluate {count}"] = _command(
                "evaluate", run, folder, f"out={run}", f"asr.model={name}"
            )
        shutil.copytree(run, twin)
        for size, count in ROWS.items():
            figures[f"compare {count}"] = _command("compare", run, twin, "--test", size)
            options = "--team=A", "--no-blaser", "--test", size, "--out", self.work / "entry"
            figures[f"submit {count}"] = _command("submit", run, *options)
        return figures

    def _talks(self) -> list[Path]:
        return sorted((self.data / "iwslt2016_ted_fr_en").glob("*.xml"))

    def score(self) -> Figures:
        """The peer is sacreBLEU's own command, which gives no WER."""
        texts = [text for path in self._talks() for text in nist.read_set(path).texts().values()]
        said, wanted, figures = self.work / "said.txt", self.work / "wanted.txt", Figures()
        rng = random.Random(0)
        for count in LINES.values():
            lines = list(islice(cycle(texts), count))
            wanted.write_text("".join(f"{line}\n" for line in lines), "utf-8")
            said.write_text("".join(f"{_garbled(line, rng)}\n" for line in lines), "utf-8")
            metrics = "-m", "bleu", "ter", "chrf"
            figures[f"{count} lines"] = {
                "ours": _command("score", "--hyp", said, "--ref", wanted, "--lang=en", "--raw"),
                "peer": _command(wanted, "-i", said, *metrics, module="sacrebleu"),
            }
        return figures

    def sheet(self) -> Figures:
        talks = [self._talks()[2]] * 4
        return _command("ted", "sheet", *talks, "--out", self.work / "sheet.csv")

    def fairseq(self) -> Figures:
        """At the published sizes, with no corpus."""
        import_fairseq()
        random_models.write_published(self.work)
        stock, model = self.work / "stock", self.work / "imported"
        files = {"checkpoint": "checkpoint.pt", "config": "config.yaml", "vocoder": "vocoder.pt"}
        files["vocoder-config"] = "vocoder.json"
        options = (f"--{option}={stock / name}" for option, name in files.items())
        return {
            "import": _command("import-fairseq", "--pair=xx-en", *options, "--out", model),
            "export": _command("export-fairseq", model, "--out", self.work / "exported"),
        }


def measure(run: Path, data: Path, cases: list[str]) -> Figures:
    """It works in a temporary folder, since a command never repeats finished work."""
    results = Figures()
    with TemporaryDirectory() as work:
        benchmark = Benchmark(run, data, Path(work))
        for case in chosen(cases, CASES):
            results[case] = getattr(benchmark, case)()
            say(f"{case}: {results[case]}")
    return results | {"machine": machine()}
