"""Real speech: FSDD's English digits to GCompris's recordings of Indic ones.

No recogniser is trusted with single words, so an output counts as the digit whose recording it is
nearest to, by dynamic time warping of filterbanks.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from s2ut.audio import files as audio
from s2ut.audio.filterbank import log_mel, normalised
from s2ut.audio.pauses import at_least
from s2ut.corpora.rows import write_corpus
from s2ut.recipe.compose import load_settings
from s2ut.recipe.run import run
from tools.bench.cases import chosen

SPEAKERS = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")
WORDS = {
    "en": "zero one two three four five six seven eight nine",
    "hi": "शून्य एक दो तीन चार पाँच छह सात आठ नौ",
    "mr": "शून्य एक दोन तीन चार पाच सहा सात आठ नऊ",
    "pa": "ਸਿਫ਼ਰ ਇੱਕ ਦੋ ਤਿੰਨ ਚਾਰ ਪੰਜ ਛੇ ਸੱਤ ਅੱਠ ਨੌਂ",
}


@dataclass(frozen=True)
class Case:
    languages: tuple[str, ...] = ("hi",)
    text: bool = True
    new_speaker: str | None = None
    """Test on all of this speaker's clips, and train on the other five speakers."""


CASES = {
    "hindi": Case(),
    "no_text": Case(text=False),
    "three_languages": Case(("hi", "mr", "pa")),
    **{f"new_speaker_{name}": Case(new_speaker=name) for name in SPEAKERS},
}


def recordings(data: Path, language: str) -> dict[int, Path]:
    # GCompris's Punjabi three is a copy of its zero.
    digits = (digit for digit in range(10) if (language, digit) != ("pa", 3))
    return {d: data / f"gcompris_voices/{language}/alphabet/U003{d}.ogg" for d in digits}


def write_corpora(data: Path, root: Path, case: Case) -> None:
    for language in case.languages:
        targets = recordings(data, language)
        rows: dict[str, list[list[str]]] = {"train": [], "dev": [], "test": []}
        for path in sorted((data / "fsdd_en/recordings").glob("*.wav")):
            digit, speaker, take = path.stem.split("_")
            is_test = speaker == case.new_speaker if case.new_speaker else int(take) < 5
            split = "test" if is_test else "dev" if int(take) == 5 else "train"
            if int(digit) in targets:
                texts = [WORDS[code].split()[int(digit)] * case.text for code in ("en", language)]
                rows[split].append([path.stem, str(path), str(targets[int(digit)]), *texts])
        write_corpus(root / f"en-{language}", rows)


def _features(path: Path) -> np.ndarray:
    samples = at_least(audio.read(path), audio.RATE // 10)
    # A little noise hides how quiet the pauses are, which says nothing of the word.
    noise = np.random.default_rng(0).standard_normal(len(samples), dtype=np.float32)
    return normalised(log_mel(samples + 0.003 * np.abs(samples).max() * noise), "cmvn")[::2]


def warped_distance(a: np.ndarray, b: np.ndarray) -> float:
    first, *others = cdist(a, b)
    costs = first.cumsum()
    for row in others:
        arriving = row + np.minimum(costs, np.r_[np.inf, costs[:-1]])
        along = row.cumsum()
        costs = along + np.minimum.accumulate(arriving - along)
    return float(costs[-1]) / (len(a) + len(b))


def accuracy(data: Path, work: Path, name: str, overrides: list[str]) -> dict[str, float]:
    """By language, the percentage of test clips that get the right digit in that language."""
    case, root = CASES[name], work / "corpora" / name
    write_corpora(data, root, case)
    pairs = ",".join(f"en-{language}" for language in case.languages)
    words = [f"pairs=[{pairs}]", f"corpus.root={root}", f"out={work}", "recipe=quick"]
    words += ["vocoder=light_brief", "until=translate"]
    words += ["units.clusters=100"]  # ten words have too few frames for more
    outcome = run(load_settings([*words, *overrides]))
    templates = {
        (language, digit): _features(path)
        for language in case.languages
        for digit, path in recordings(data, language).items()
    }
    results = {}
    for evaluation in (e for e in outcome.evaluations if e.split == "test"):
        language, right = evaluation.pair.target, 0
        heard: dict[str, tuple[str, int]] = {}
        for output in evaluation.outputs:
            if output["units"] not in heard:
                said = _features(evaluation.folder / output["audio"])
                distances = {key: warped_distance(said, t) for key, t in templates.items()}
                heard[output["units"]] = min(distances, key=distances.__getitem__)
            right += heard[output["units"]] == (language, int(output["id"][0]))
        results[language] = round(100 * right / len(evaluation.rows), 1)
    return results


def measure(data: Path, work: Path, cases: list[str], overrides: list[str]) -> dict[str, Any]:
    return {name: accuracy(data.absolute(), work, name, overrides) for name in chosen(cases, CASES)}
