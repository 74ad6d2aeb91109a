"""How well recognisers hear real speech: Common Voice's English, Hindi and Punjabi."""

import time
from pathlib import Path
from typing import Any

import jiwer

from s2ut.audio import files as audio
from s2ut.formats.tables import read_table
from s2ut.inference.steps import load_recogniser
from s2ut.progress import say
from s2ut.text.normalise import normalise

LOCALES = {"en": "en", "hi": "hi", "pa": "pa-IN"}


def measure(data: Path, models: list[str], languages: list[str], count: int) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for language in languages or LOCALES:
        folder = data / "common_voice/sample_6.1" / LOCALES[language]
        rows = [
            r.cells for r in read_table(folder / "validated.tsv", ("path", "sentence")).records
        ][:count]
        clips = [audio.read(folder / "clips" / row["path"]) for row in rows]
        wanted = [normalise(row["sentence"], language) for row in rows]
        for name in models:
            recogniser, started = load_recogniser(name, language, "--model"), time.perf_counter()
            heard = [normalise(text, language) for text in recogniser.transcribe(clips)]
            results.setdefault(name, {})[language] = figures = {
                "clips": len(clips),
                "wer": round(100 * jiwer.wer(wanted, heard), 1),
                "cer": round(100 * jiwer.cer(wanted, heard), 1),
                "seconds": round(time.perf_counter() - started),
            }
            say(f"{name}, {language}: {figures}")
    return results
