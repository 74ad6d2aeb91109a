"""The track's data conditions: what a system is made from, besides its own pair's corpus."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from s2ut.corpora.rows import Corpus
from s2ut.errors import refuse
from s2ut.formats.files import fingerprint
from s2ut.inference.card import licences
from s2ut.inference.model_folder import ModelFolder
from s2ut.pretrained.hub import is_hub_name, public_name
from s2ut.recipe.config import OWN, Settings


def corpus_identity(corpus: Corpus) -> str:
    """Of what the training rows hold, whatever their names, order and place."""
    rows = (
        [
            u.source.digest if u.source else "",
            u.units_key,
            u.src_text,
            u.tgt_text,
        ]
        for u in corpus["train"]
    )
    return fingerprint(sorted(rows))


def _named(settings: Settings) -> Iterator[tuple[str, str | None]]:
    """Each setting in use that names weights or data."""
    yield "corpus.synthesise", settings.corpus.synthesise
    yield "train.init_from", settings.train.init_from
    steps = [settings.steps(pair) for pair in settings.directions()]
    if settings.system == "cascade":
        yield from ((f"cascade.{step}", name) for one in steps for step, name in one.items())
    if settings.system == "direct" or steps[0]["recogniser"] == OWN:
        yield "model.pretrained.name", settings.model.pretrained.name
    if settings.has_units():
        yield "vocoder.corpus", settings.vocoder.corpus
        yield "vocoder.model", settings.vocoder.model
        yield "units.codebook", settings.units.codebook
        if not (settings.vocoder.model or settings.units.codebook):  # those bring their encoder
            yield from (("units.encoder", settings.unit_encoder(c)) for c in settings.languages())


def _donor_s_origins(setting: str, name: str) -> dict[str, Any] | None:
    """What it was made from, if the setting names a model of ours."""
    on_hub = setting in ("train.init_from", "vocoder.model") and is_hub_name(Path(name))
    if on_hub or (setting != "vocoder.corpus" and ModelFolder.lies_at(Path(name))):
        return ModelFolder.open(Path(name), setting).manifest["made_from"]
    return None


def source_licences(
    settings: Settings, corpora: dict[str, str], public: list[str]
) -> dict[str, str]:
    """Of its corpora, and of every outside part, through any models that it was made from."""
    stated = settings.corpus.licence or "not stated (corpus.licence)"
    found = licences(public) or {f"the {p} corpus {id[:8]}": stated for p, id in corpora.items()}
    if settings.corpus.demo:
        found |= licences(["espeak", public_name(settings.corpus.demo.voice)])
    for setting, name in _named(settings):
        if name and name != OWN:
            donor = _donor_s_origins(setting, name)
            found = (donor.get("licences", {}) if donor else licences([public_name(name)])) | found
    return found


def outside_sources(settings: Settings, corpora: dict[str, str] | None = None) -> list[str]:
    """What makes the system unconstrained. `corpora`: each pair's identity, once it is known."""
    found = []
    if len(settings.directions()) > 1:
        found.append(
            f"pairs={','.join(map(str, settings.directions()))}: each is outside data to the others"
        )
    for setting, name in _named(settings):
        if not name or name == OWN:
            continue
        shown = f"{setting}={public_name(name)}"
        if not (made_from := _donor_s_origins(setting, name)):
            found.append(shown)
            continue
        found += [f"{shown}, made with {source}" for source in made_from["outside"]]
        if corpora is not None and made_from["corpora"] != corpora:
            found.append(f"{shown}, trained on another corpus")
    return list(dict.fromkeys(found))


def check_condition(settings: Settings, corpora: dict[str, str] | None = None) -> None:
    if settings.constrained:
        sources = outside_sources(settings, corpora)
        refuse([f"it would use {source}" for source in sources], "The constrained system")
