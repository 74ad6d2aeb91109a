"""From `name=value` words to checked settings, through Hydra."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from s2ut.corpora.demo import DemoConfig
from s2ut.errors import UserError, suggest
from s2ut.formats.fields import flattened
from s2ut.formats.files import safe_names
from s2ut.inference.model_folder import ModelFolder
from s2ut.models.config import TRANSLATORS
from s2ut.pretrained.hub import identity
from s2ut.recipe.config import Settings
from s2ut.recipe.validate import validate
from s2ut.text.languages import CODE

CONF = "s2ut.conf"
TEXT_SETTINGS = (
    "out",
    "work",
    "ted.other",
    "ted.text",
    "corpus.root",
    "corpus.synthesise",
    "corpus.licence",
    "units.encoder",
    "units.codebook",
    "vocoder.corpus",
    "vocoder.model",
    "model.pretrained.name",
    "train.init_from",
    "asr.model",
    "cascade.recogniser",
    "cascade.text_translator",
    "cascade.synthesiser",
)
"""Paths and names. They are taken as typed, whatever Hydra's grammar would make of them."""
TEXT_MAPS = (
    "corpus.layout.tables.",
    "corpus.layout.columns.",
    "corpus.layout.folders.",
    "asr.by_language.",
    "units.by_language.",
    "launcher.sbatch.",
)
"""Settings that take any key, with a text for each."""


def _groups() -> dict[str, list[str]]:
    return {
        group.name: sorted(option.name.removesuffix(".yaml") for option in group.iterdir())
        for group in files(CONF).iterdir()
        if group.is_dir() and not group.name.startswith("_")
    }


def _names(node: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in node.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from _names(value, f"{prefix}{key}.")


def _text(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    return os.path.expanduser(value)  # noqa: PTH111 (the shell doesn't, after a dotted name)


def _override(word: str, groups: dict[str, list[str]]) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if not equals:
        raise UserError(f"{word!r} is not a setting. Write it as name=value, such as pair=hi-en.")
    name = name.lstrip("+")
    if name in groups and value not in groups[name]:
        raise UserError(
            f"There is no {word}. The choices are {', '.join(groups[name])}."
            + suggest(value, groups[name])
        )
    if (name in TEXT_SETTINGS or name.startswith(TEXT_MAPS)) and value != "null":
        if not (value := _text(value)):
            raise UserError(f"{name}= has no value")
        value = QuotedString(value.replace("${", r"\${"), Quote.single).with_quotes()
    return name, f"{name}={value}"


def _refuse_unknown(name: str, known: list[str], kind: str) -> None:
    if name in known or name.startswith(TEXT_MAPS):
        return
    for other, config in TRANSLATORS.items():
        if name in _names(asdict(config()), "model."):
            raise UserError(
                f"{name} is a setting of model={other}, and this run's model is {kind}."
            )
    if name in _names(asdict(DemoConfig()), "corpus.demo."):
        raise UserError(f"{name} needs corpus=demo.")
    same_ending = [k for k in known if k.endswith(f".{name}")]
    hint = f" Did you mean {' or '.join(same_ending)}?" if same_ending else suggest(name, known)
    raise UserError(f"There is no setting {name}.{hint}")


def _if_constrained(then: Any, otherwise: Any, *, _root_: Any) -> Any:
    return then if _root_.condition == "constrained" else otherwise


def _asks_other_units(given: dict[str, str], donor: ModelFolder) -> bool:
    codebook = donor.codebook(donor.languages[0])
    own = {
        "encoder": codebook.identity,
        "layer": str(codebook.layer),
        "clusters": str(len(codebook)),
    }
    return "vocoder.model" in given or any(
        identity(_text(value)) != own.get(name.removeprefix("units."))
        for name, value in given.items()
        if name.split(".")[0] == "units"
    )


def _inherited(words: Sequence[str]) -> list[str]:
    """What a whole `train.init_from` implies: its network's shape, its units and its vocoder."""
    given = {name.lstrip("+"): value for name, _, value in (w.partition("=") for w in words)}
    start = given.get("train.init_from", "null")
    if start == "null" or given.get("train.init_parts", "[]") != "[]":
        return []
    donor = ModelFolder.open(Path(_text(start)), "train.init_from")
    if donor.kind != "direct":
        return []
    fields = flattened(donor.manifest["network"]["config"], "model.")
    implied = [f"model={fields.pop('model.kind')}"]
    if "model" in given:  # whatever the sizes, its weights expect the features that it heard
        fields = {name: fields[name] for name in ("model.normalisation", "model.statistics")}
    implied += [f"{name}={json.dumps(value)}" for name, value in fields.items()]
    wanted = re.findall(rf"{CODE}-({CODE})", given.get("pairs") or given.get("pair", ""))
    if set(wanted) <= set(donor.languages) and not _asks_other_units(given, donor):
        trains_one = any(name.startswith("vocoder") for name in given)
        implied.append(f"{'units.codebook' if trains_one else 'vocoder.model'}={start}")
    return implied


def load_settings(words: Sequence[str], schema: type[Settings] = Settings) -> Settings:
    """Later words win over earlier ones."""
    store, groups = ConfigStore.instance(), _groups()
    OmegaConf.register_new_resolver("if_constrained", _if_constrained, replace=True)
    store.store("s2ut_settings", schema, package="_global_")
    for kind, config in TRANSLATORS.items():
        store.store(f"{kind}_fields", config, group="model")
        if kind not in groups["model"]:  # it has no file, and so its dataclass's defaults
            store.store(kind, config, group="model")
            groups["model"].append(kind)
    overrides = dict(_override(word, groups) for word in [*_inherited(words), *words])
    # The version is global to the process, and fairseq's own use of Hydra fails above 1.1.
    with initialize_config_module(CONF, version_base="1.1"):
        chosen = compose("run", [o for name, o in overrides.items() if name in groups])
        known = [*groups, *_names(OmegaConf.to_container(chosen))]  # type: ignore[arg-type]
        for name in overrides:
            _refuse_unknown(name, known, chosen.model.kind)
        try:
            words = [o if name in groups else f"++{o}" for name, o in overrides.items()]
            settings = OmegaConf.to_object(compose("run", words))
        except (HydraException, OmegaConfBaseException) as error:
            reasons = (str(e).split("\n")[0] for e in (error, error.__cause__) if e)
            culprit = getattr(error, "override", None)
            message = ": ".join([*([f"Can't read {culprit}"] if culprit else []), *reasons])
            raise UserError(message.replace("++", "")) from error
    assert isinstance(settings, Settings)
    if settings.constrained and "units" in overrides:
        raise UserError(
            f"{overrides['units']} is an outside encoder, which condition=constrained forbids."
        )
    if settings.corpus.root:  # so that settings.yaml means the same from any folder
        settings.corpus.root = str(Path(settings.corpus.root).absolute())
    validate(settings)
    return settings


def _choices(word: str) -> list[str]:
    name, _, value = word.partition("=")
    if name in TEXT_SETTINGS or name.startswith(TEXT_MAPS):
        return [f"{name}={choice}" for choice in value.split(",")]
    try:
        override = OverridesParser.create().parse_override(word)
        if override.is_sweep_override():
            return [f"{name}={choice}" for choice in override.sweep_string_iterator()]
    except HydraException:
        pass  # `load_settings` says what is wrong with it
    return [word]


def load_sweep(words: Sequence[str]) -> list[Settings]:
    """A run for each combination of Hydra's sweeps, such as `seed=1,2` or `seed=range(1,4)`.

    Each gets a folder inside `out`, and all work in `out` itself.
    """
    latest = {word.partition("=")[0]: word for word in words}
    choices, runs = list(map(_choices, latest.values())), []
    combinations = list(product(*choices))
    varied = (
        ",".join(w for w, c in zip(one, choices, strict=True) if len(c) > 1) for one in combinations
    )
    first = load_settings(combinations[0])
    root = Path(first.out or "exp/sweep").absolute()
    for combination, name in zip(
        combinations, safe_names(text or "run" for text in varied), strict=True
    ):
        settings = load_settings(combination)
        runs.append(replace(settings, out=str(root / name), work=settings.work or str(root)))
    return runs
