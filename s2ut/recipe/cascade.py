"""A cascade's steps: which of them are trained here, and the model folder that holds them all."""

from pathlib import Path
from typing import Any

from s2ut.corpora.rows import Corpus
from s2ut.inference import steps as loaders
from s2ut.inference.model_folder import MANIFEST, ModelFolder
from s2ut.inference.publishing import Files, package
from s2ut.recipe.config import OWN, Settings
from s2ut.recipe.selection import step_config, transcribed, with_unit_stage
from s2ut.recipe.train import Plan
from s2ut.recipe.workspace import Workspace
from s2ut.text.languages import Pair

HUB_SECONDS = 20.0  # longer inputs are split at pauses, as a hub recogniser would split them


def plan_steps(
    workspace: Workspace, settings: Settings, corpora: dict[Pair, Corpus]
) -> dict[str, Plan]:
    """One network for each step that is trained here. It serves every direction."""
    return {
        step: Plan(
            workspace,
            with_unit_stage(step_config(settings.model, step), corpora),
            settings.train,
            transcribed(corpora, "source") if step == "recogniser" else corpora,
        )
        for step, name in settings.steps(settings.directions()[0]).items()
        if name == OWN
    }


def check_steps(settings: Settings) -> None:
    """Load each of the other steps, to meet any error now."""
    for pair in settings.directions():
        names = settings.steps(pair)
        if (name := names["recogniser"]) != OWN:
            loaders.load_recogniser(name, pair.source, "cascade.recogniser")
        if (name := names["text_translator"]) != OWN:
            loaders.load_text_translator(name, pair, 1, "cascade.text_translator")
        if (name := names["synthesiser"]) != OWN:
            loaders.load_synthesiser(name, pair.target, "cascade.synthesiser")


def _taken_in(step: str, name: str) -> tuple[str, Files]:
    """What the model folder calls a step, and its files, unless it is on the hub."""
    engine, _, voice = name.partition(":")
    if engine == "piper" and Path(voice).is_file():
        files: Files = {f"voice.onnx{end}": Path(voice + end) for end in ("", ".json")}
        return f"piper:./{step}/voice.onnx", files
    folder = Path(name)
    if not folder.is_dir():
        return name, {}
    if ModelFolder.lies_at(folder):
        folder = ModelFolder.open(folder).part(step).path
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    return f"./{step}", {n: p for n, p in found.items() if p.is_file() and not n.startswith(".")}


def package_cascade(settings: Settings, trained: dict[str, Files], **manifest: Any) -> Files:
    """`trained`: the model folders of the steps that were trained here."""
    files: Files = {}
    names: dict[str, dict[str, str]] = {}
    for pair in settings.directions():
        for step, name in settings.steps(pair).items():
            called, own = (f"./{step}", trained[step]) if name == OWN else _taken_in(step, name)
            names.setdefault(str(pair), {})[step] = called
            files |= {f"{step}/{file}": source for file, source in own.items()}
    heard = trained.get("recogniser", {}).get(MANIFEST)
    longest = heard["longest_seconds"] if isinstance(heard, dict) else HUB_SECONDS
    about = {"kind": "cascade", "pairs": list(names), "steps": names, "longest_seconds": longest}
    return package(about | manifest, files)
