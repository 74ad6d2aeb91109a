"""A text translator from the campaign's own text alone."""

from pathlib import Path
from typing import Any

from s2ut.corpora.parallel import other_side, read_parallel
from s2ut.corpora.rows import Corpus
from s2ut.errors import UserError
from s2ut.formats.files import file_digest, read_json, write_json
from s2ut.inference.model_folder import NETWORK
from s2ut.inference.steps import load_text_translator
from s2ut.progress import say
from s2ut.recipe.workspace import Workspace
from s2ut.scoring.metrics import score
from s2ut.text.languages import Pair, base_language
from s2ut.tracks.ted.adapt import files_under, put_model, train_adapted, used
from s2ut.tracks.ted.config import TedSettings

PATTERNS = {"train": "train.tags.*", "dev": "*dev20*.xml", "test": "*tst20*.xml"}


def read_talks(settings: TedSettings, pair: Pair) -> Corpus:
    """WIT3's folder for one pair. Sets that have no reference are passed over."""
    root, talks = Path(settings.corpus.root or ""), {}
    for split, pattern in PATTERNS.items():
        found = [p for p in sorted(root.glob(pattern)) if (o := other_side(p, pair)) and o.exists()]
        found = found[-1:] if split == "test" else found  # one year's, as scores are published
        named = settings.corpus.layout.tables.get(split)
        if rows := [
            u for path in ([root / named] if named else found) for u in read_parallel(path, pair)
        ]:
            talks[split] = rows
    if "train" not in talks:
        raise UserError(
            f"{root} has no train.tags.{pair}.{pair.source} with its translation beside it. "
            "To train on another file, name its source side in corpus.layout.tables.train."
        )
    if "dev" not in talks:
        held = min(max(len(talks["train"]) // 20, 1), 500)
        say(f"  There is no dev set, so the last {held} training sentences are held out.")
        talks |= {"train": talks["train"][:-held], "dev": talks["train"][-held:]}
    return talks


def _score(
    workspace: Workspace, model: Path, pair: Pair, talks: Corpus, beam: int
) -> dict[str, Any]:
    rows = talks.get("test") or talks["dev"]

    def make(folder: Path) -> None:
        texts = load_text_translator(str(model), pair, beam, "out").translate(
            [u.src_text for u in rows]
        )
        references = [u.tgt_text for u in rows]
        write_json(
            folder / "scores.json", score(texts, references, pair.target, raw=True, cased_ter=True)
        )

    inputs = [file_digest(model / NETWORK), beam, [(u.src_text, u.tgt_text) for u in rows]]
    return read_json(
        workspace.stage("score", f"the translations of {model.name}", inputs, make) / "scores.json"
    )


def train_mt(workspace: Workspace, settings: TedSettings) -> dict[str, dict[str, Any]]:
    """Makes `model`, and returns its scores, with those from before its tuning."""
    [named] = settings.directions()
    talks, paths = read_talks(settings, named), files_under(settings.ted.other, "ted.other")
    usable = [path for path in paths if path.suffix.lower() == ".tsv" or other_side(path, named)]
    others = [u for path in used(paths, usable, "ted.other") for u in read_parallel(path, named)]
    pair, normalised = Pair(*map(base_language, named)), ("source",) * settings.ted.speech_input
    files = train_adapted(workspace, settings, "text_translator", pair, talks, others, normalised)
    split = "test" if "test" in talks else "dev"
    models = {f"{split}_before_tuning": workspace.root / "general"} if others else {}
    models[split] = put_model(workspace, "model", files)
    return {
        name: _score(workspace, m, pair, talks, settings.translate.beam)
        for name, m in models.items()
    }
