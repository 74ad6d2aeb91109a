"""Building a network from its description, and starting one from another's weights."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from omegaconf import OmegaConf

from s2ut.errors import UserError, suggest
from s2ut.models import parts
from s2ut.models.config import TRANSLATORS, TranslatorConfig, TwoPassConfig
from s2ut.models.network import Trainable
from s2ut.models.s2ut import S2UT
from s2ut.models.symbols import Symbols, Target
from s2ut.models.two_pass import TwoPass
from s2ut.pretrained.frontend import Frontend
from s2ut.pretrained.speech_encoders import EncoderSpec, build_encoder

C = TypeVar("C")
NETWORKS: dict[str, Callable[..., Trainable]] = {
    "s2ut": S2UT,
    "two_pass": TwoPass,
    "recogniser": parts.RecogniserNetwork,
    "text_translator": parts.TextTranslatorNetwork,
    "synthesiser": parts.SynthesiserNetwork,
    "language_model": parts.LanguageModelNetwork,
}


def from_fields(config_class: type[C], fields: dict[str, Any]) -> C:
    """A config dataclass, with its nested ones, from what `asdict` or JSON made of it."""
    config = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(config_class), fields))
    assert isinstance(config, config_class)
    return config


@dataclass(frozen=True)
class Blueprint:
    """With the vocabularies, all that it takes to build a network again, with no download."""

    config: TranslatorConfig
    targets: list[Target]
    pretrained: EncoderSpec | None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        config = from_fields(
            TRANSLATORS.get(fields["config"]["kind"], TwoPassConfig), fields["config"]
        )
        targets = [Target(**target) for target in fields["targets"]]
        return cls(config, targets, fields["pretrained"] and EncoderSpec(**fields["pretrained"]))

    def codebooks(self) -> list[str]:
        return [target.codebook for target in self.targets if target.codebook]

    def frontend(self) -> Frontend:
        return Frontend(self.pretrained, self.config.normalisation, self.config.statistics)

    def build(self, vocabularies: Path) -> Trainable:
        """With random weights."""
        symbols = Symbols.load(self.targets, vocabularies)
        pretrained = build_encoder(self.pretrained) if self.pretrained else None
        return NETWORKS[self.config.kind](self.config, symbols, pretrained)


def copy_parts(donor: Trainable, network: Trainable, modules: list[str]) -> None:
    """Copy the named modules' weights, or with no names those of every module that both have.

    Rows that stand for symbols are matched by symbol, so the vocabularies, languages and codebooks
    may differ. Rows for new symbols keep their random start.
    """
    given, wanted = donor.state_dict(), network.state_dict()
    given_tables, tables = donor.tables(), network.tables()

    def within(part: str, names: dict[str, Any]) -> list[str]:
        return [name for name in names if name.startswith(f"{part}.")]

    shared = sorted({n.split(".")[0] for n in wanted} & {n.split(".")[0] for n in given})
    if "encoder" in modules:
        modules = [*modules, *(part for part in network.WITHIN_ENCODER if part in shared)]
    for part in modules or shared:
        if not within(part, wanted) or not within(part, given):
            raise UserError(
                f"train.init_parts names {part}, but the parts that both models have are "
                f"{', '.join(shared)}.{suggest(part, shared)}"
            )
        for name in sorted({*within(part, wanted), *within(part, given)}):
            module = name.rpartition(".")[0]
            by_symbol = module in tables
            if name not in wanted or name not in given:
                if by_symbol:  # language tags, which a model for one language lacks
                    continue
                raise UserError(_misfit(part, f"only one of the two models has {name}"))
            source, target = given[name], wanted[name]
            if source.shape[by_symbol:] != target.shape[by_symbol:]:
                shapes = f"{name} is {tuple(source.shape)} there and {tuple(target.shape)} here"
                raise UserError(_misfit(part, shapes))
            if by_symbol:
                rows = {symbol: row for row, symbol in enumerate(given_tables[module])}
                known = [(i, rows[s]) for i, s in enumerate(tables[module]) if s in rows]
                target[[i for i, _ in known]] = source[[row for _, row in known]]
            else:
                target.copy_(source)


def _misfit(part: str, reason: str) -> str:
    return (
        f"The {part} of train.init_from doesn't fit this model: {reason}. "
        "Give both the same sizes, or name other parts in train.init_parts."
    )
