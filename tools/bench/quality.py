"""ASR-BLEU against training time: our two-pass model beside stock fairseq's S2UT.

Both get the demo's corpus and the same features, units, vocoder and recogniser. Stock's weights are
decoded at beam 10 by our search, which the tests hold to the same units as its own.
"""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from torch import Tensor

from s2ut.formats.files import fingerprint
from s2ut.models.weights import save_weights
from s2ut.progress import say
from s2ut.recipe.compose import load_settings
from s2ut.recipe.config import Settings
from s2ut.recipe.run import Run, run
from s2ut.recipe.workspace import WEIGHTS
from s2ut.text.languages import Pair
from tools.bench import stock
from tools.bench.stock import Candidate

COMPARED_AT = 240
SECONDS = {"ours": (60, 120, COMPARED_AT), "stock": (120, COMPARED_AT, 600)}
TUNED = Candidate()
"""The best of these candidates on dev."""
CANDIDATES = [
    TUNED,
    replace(TUNED, lr=1e-3, warmup=200),
    replace(TUNED, warmup=200, dropout=0.1),
    replace(TUNED, warmup=100, max_tokens=8000),
    Candidate(192, 3, 2, lr=1e-3, warmup=200),
    Candidate(128, 3, 2, lr=3e-3, max_tokens=2000),
    Candidate(96, 2, 2, lr=3e-3, warmup=200, max_tokens=2000, dropout=0.1),
]


def switch(current: Run, settings: Settings) -> None:
    """Change the translator's settings, and keep the run's units and vocoder."""
    current.settings = settings
    current.make_plans()


def evaluate(
    current: Run, split: str, ceilings: bool = False, pair: Pair | None = None
) -> dict[str, Any]:
    pair = pair or next(iter(current.corpora))
    corpus, side = current.corpora[pair], current.sides.get("en")
    evaluation = current.evaluator.translate(pair, split, corpus[split])
    current.evaluator.score(
        evaluation, ceilings or split == "test", side.stores[split] if side else None
    )
    say(f"  {split} ASR-BLEU: {evaluation.scores['bleu']:.1f}")
    return evaluation.scores


def evaluate_weights(
    current: Run, weights: Mapping[str, Tensor], folder: Path, split: str
) -> dict[str, Any]:
    """With these as the translator's. `folder` keeps them."""
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(folder / WEIGHTS, weights, [s.target.codebook for s in current.sides.values()])
    current.weights = {"direct": folder}
    current.publish()
    return evaluate(current, split)


def ours_curve(current: Run, base: Settings, seed: int) -> dict[int, dict[str, Any]]:
    curve = {}
    for seconds in SECONDS["ours"]:
        train = replace(base.train, max_updates=10**6, max_minutes=seconds / 60)
        switch(current, replace(base, seed=seed, train=train))
        current.train()
        current.publish()
        curve[seconds] = evaluate(current, "test")
    return curve


def stock_curve(
    current: Run,
    base: Settings,
    candidate: Candidate,
    seed: int,
    times: tuple[int, ...],
    split: str,
) -> dict[int, dict[str, Any]]:
    search = replace(base.translate, beam=10)
    switch(current, replace(base, model=candidate.config(), translate=search))
    [side] = current.sides.values()
    inputs = [candidate, seed, max(times), side.stores["train"].name, base.train.specaugment]
    folder = current.folder / "stock" / fingerprint(inputs)
    say(f"stock: seed {seed}, {max(times)} s, {candidate}")
    stock.train(current, folder, candidate, seed, max(times))
    curve = {}
    for seconds in times:
        weights, updates = stock.weights_at(folder, seconds)
        result = folder / f"{folder.name}-{updates}"
        curve[seconds] = evaluate_weights(current, weights, result, split)
    return curve


def draw(curves: dict[str, dict[int, list[float]]], ceiling: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.axhline(ceiling, color="grey", linestyle=":", label="true units through the vocoder")
    for name, label in (("ours", "s2ut, two-pass"), ("stock", "stock fairseq, S2UT")):
        minutes, scores = [seconds / 60 for seconds in curves[name]], curves[name].values()
        axes.plot(minutes, list(map(fmean, scores)), marker="o", label=label)
        axes.fill_between(minutes, list(map(min, scores)), list(map(max, scores)), alpha=0.2)
    axes.set(xlabel="minutes of training", ylabel="ASR-BLEU (synthetic speech)")
    axes.set(xlim=(0, None), ylim=(0, 100))
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=120)


def measure(
    work: Path, seeds: int, long_seeds: int, search: bool, overrides: list[str]
) -> dict[str, Any]:
    words = ["pair=hi-en", "corpus=demo", "recipe=quick", f"out={work}", "until=vocoder"]
    words += ["vocoder=light_brief", "units.clusters=100"]  # stock was tuned for that many
    base = load_settings([*words, *overrides])
    current, candidate, results = run(base), TUNED, dict[str, Any]()
    if search:
        trials = (stock_curve(current, base, c, 1, (COMPARED_AT,), "dev") for c in CANDIDATES)
        dev = {c: trial[COMPARED_AT]["bleu"] for c, trial in zip(CANDIDATES, trials, strict=True)}
        candidate = max(dev, key=dev.__getitem__)
        results["search"] = [{**asdict(c), "dev_bleu": bleu} for c, bleu in dev.items()]
    curves: dict[str, dict[int, list[float]]] = {n: {s: [] for s in SECONDS[n]} for n in SECONDS}
    for seed in range(1, seeds + 1):
        ours = ours_curve(current, base, seed)
        times = tuple(s for s in SECONDS["stock"] if s <= COMPARED_AT or seed <= long_seeds)
        peer = stock_curve(current, base, candidate, seed, times, "test")
        for name, curve in (("ours", ours), ("stock", peer)):
            for seconds, scores in curve.items():
                curves[name][seconds].append(round(scores["bleu"], 2))
    ceilings = {key: ours[COMPARED_AT][key]["bleu"] for key in ("true_units", "reference_speech")}
    draw(curves, ceilings["true_units"], work / "quality.png")
    return {
        **{name: round(fmean(curve[COMPARED_AT]), 2) for name, curve in curves.items()},
        "seconds": COMPARED_AT,
        "by_seconds_and_seed": curves,
        "ceilings": ceilings,
        "stock_settings": asdict(candidate),
        "plot": str(work / "quality.png"),
        **results,
    }
