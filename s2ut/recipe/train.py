"""The train stage, with the parts of prepare that depend on the model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from s2ut import team
from s2ut.corpora.rows import Corpus
from s2ut.errors import UserError
from s2ut.formats.files import copy_file, file_digest, fingerprint, write_json
from s2ut.formats.tables import write_table
from s2ut.inference.model_folder import NETWORK, ModelFolder
from s2ut.inference.publishing import Files, package
from s2ut.models.config import TranslatorConfig
from s2ut.models.registry import Blueprint, copy_parts
from s2ut.models.symbols import Target
from s2ut.pretrained.hub import identity, public_name
from s2ut.pretrained.speech_encoders import EncoderSpec, describe_encoder, load_encoder
from s2ut.progress import say
from s2ut.recipe.prepare import distinct, features
from s2ut.recipe.selection import NEEDS, select
from s2ut.recipe.target import TargetSide
from s2ut.recipe.vocabularies import inherited, vocabulary_stage
from s2ut.recipe.workspace import WEIGHTS, Workspace
from s2ut.text.languages import Pair
from s2ut.training.config import TrainConfig
from s2ut.training.examples import BLUEPRINT, Example, TranslatorData

PRETRAINED = "model.pretrained.name"
SPLITS = ("train", "dev")


class Plan:
    """A network and the rows that it will train on. Making one is quick, and finds most faults."""

    def __init__(
        self,
        workspace: Workspace,
        config: TranslatorConfig,
        training: TrainConfig,
        corpora: dict[Pair, Corpus],
        normalised: tuple[str, ...] = ("source", "target"),
        vocabularies: Path | None = None,
        label: str = "",
    ) -> None:
        """`normalised`: the sides whose text loses its case and punctuation.

        `label` tells its notes from those of another plan for the same kind of network.
        """
        self.workspace, self.config, self.training = workspace, config, training
        self.corpora, self.normalised, self.label = corpora, normalised, label
        self.languages = sorted({pair.target for pair in corpora})
        self.kind = config.kind if config.kind in NEEDS else "direct"
        self.name = config.kind.replace("_", " ") if config.kind in NEEDS else "translator"
        self.speaks = self.kind in ("direct", "synthesiser")
        start = training.init_from
        self.donor = ModelFolder.open(Path(start), "train.init_from") if start else None
        if self.donor and self.donor.kind == "cascade":
            raise UserError(
                f"train.init_from={start} is a cascade. Name a step's folder in {self.donor.path}."
            )
        self.spec, self.encoder = self._pretrained()
        self.examples = {split: self._select(split) for split in SPLITS}
        heard = {split: {e.speech for e in self.examples[split]} for split in SPLITS}
        self.clips = {
            split: distinct(
                u.source
                for corpus in corpora.values()
                for u in corpus[split]
                if u.source and u.source.digest in heard[split]
            )
            for split in SPLITS
        }
        self.vocabularies = vocabularies or self._learn_vocabularies()

    def _pretrained(self) -> tuple[EncoderSpec | None, str | None]:
        """The pretrained encoder, and where its weights are, unless the donor brings them."""
        hub = self.config.pretrained
        if not hub.name:
            return None, None
        if self.donor and not self.training.init_parts:
            theirs = self.donor.blueprint()
            own = theirs.config.pretrained
            if (own.name, own.layers) == (hub.name, hub.layers):
                return theirs.pretrained, None
        return describe_encoder(hub.name, hub.layers, PRETRAINED), hub.name

    def _select(self, split: str) -> list[Example]:
        longest = self.training.max_seconds
        examples, skipped = select(self.corpora, split, self.config, longest, self.normalised)
        step = "" if self.kind == "direct" else f"{self.kind}-{'+'.join(self.languages)}-"
        table = self.workspace.note(f"skipped-{self.label}{step}{split}.tsv")
        write_table(table, ("where", "id", "reason"), skipped)
        for reason, count in Counter(reason for _, _, reason in skipped).items():
            say(f"  Training skips {count} {split} rows, named in {table}: {reason}")
        needs_text = self.config.goes_through_text()
        for pair in map(str, self.corpora):
            rows = [e for e in examples if e.pair == pair]
            speaks = split == "dev" or any(e.units and (e.target or not needs_text) for e in rows)
            if not rows or (self.kind == "direct" and not (speaks and any(e.speech for e in rows))):
                raise UserError(
                    f"The {split} split of {pair} has no rows left that the {self.name} can use"
                )
        if self.kind == "direct" and (partial := sum(not (e.speech and e.units) for e in examples)):
            say(f"  {partial} {split} rows lack a recording, and train what they can")
        return examples

    def _learn_vocabularies(self) -> Path:
        texts = {
            "source": sorted({e.source for e in self.examples["train"]} - {""}),
            "target": sorted({e.target for e in self.examples["train"]} - {""}),
        }
        for side, column in (("source", "src_text"), ("target", "tgt_text")):
            if not texts[side] and self.kind == "direct":
                say(f"  There is no {column}, so the auxiliary tasks on it are switched off")

        config, given = self.config, dict[str, Path]()
        if self.donor:
            given = inherited(self.donor, config, self.corpora, self.training.init_parts)
            if not config.goes_through_text():
                given = {side: path for side, path in given.items() if texts[side]}
            elif not texts["source"] and self.donor.blueprint().config.goes_through_text():
                # The top of its encoder reads the subwords that it guesses, with or without text.
                given |= {path.stem: path for path in self.donor.path.glob("source.spm")}
        title, sizes = f"the {self.name}'s vocabularies", config.vocabulary_sizes()
        return vocabulary_stage(self.workspace, title, texts, sizes, given)

    def blueprint(self, targets: list[Target]) -> Blueprint:
        hub = self.config.pretrained
        shareable = replace(hub, name=hub.name and public_name(hub.name))
        return Blueprint(replace(self.config, pretrained=shareable), targets, self.spec)

    def check(self) -> None:
        """Build the network and give it its starting weights, to meet any error now."""
        targets = [Target(language, "", 1) for language in self.languages]
        network = self.blueprint(targets).build(self.vocabularies)
        if self.spec and self.encoder:
            load_encoder(self.encoder, self.spec, PRETRAINED)
        if self.donor:
            copy_parts(self.donor.network(), network, self.training.init_parts)

    def extract_features(self) -> None:
        speeds = {"train": sorted(set(self.training.speeds)), "dev": [1.0]}
        frontend = self.blueprint([]).frontend()
        self.features = {
            split: [
                features(self.workspace, split, clips, frontend, s) for s in speeds[split] if clips
            ]
            for split, clips in self.clips.items()
        }

    def longest_seconds(self) -> float:
        whole = self.donor if not self.training.init_parts else None
        earlier = whole.manifest["longest_seconds"] if whole else 0.0
        return max([earlier, *(clip.seconds for clip in self.clips["train"].values())])

    def origins(self) -> dict[str, Any]:
        """The data and weights that the network is made from."""
        data = {}
        for pair in map(str, self.corpora):
            rows = [e for e in self.examples["train"] if e.pair == pair]
            seconds = sum(self.clips["train"][e.speech].seconds for e in rows if e.speech)
            data[pair] = {
                "rows": len(rows),
                "source_hours": round(seconds / 3600, 3),
                "fingerprint": fingerprint(rows),
            }
        hub = self.config.pretrained.name
        return {
            "data": data,
            "pretrained": hub and {"name": public_name(hub), "identity": identity(hub)},
            "init_from": self.donor
            and {key: self.donor.manifest.get(key) for key in ("id", "made_from")},
        }

    def _targets(self, sides: Mapping[str, TargetSide]) -> list[Target]:
        return [sides[code].target if self.speaks else Target(code) for code in self.languages]

    def train(self, seed: int, sides: Mapping[str, TargetSide]) -> Path:
        """The folder with the final weights. `sides` serve a network that writes units."""
        blueprint, hub = self.blueprint(self._targets(sides)), self.config.pretrained
        units = {
            s: [sides[code].stores[s] for code in self.languages if self.speaks] for s in SPLITS
        }
        title, is_direct = f"the {self.name}", self.kind == "direct"
        known = self.donor.blueprint().codebooks() if self.donor else []
        if known and not self.training.init_parts and set(blueprint.codebooks()) - set(known):
            say("  train.init_from has another codebook, so the layers for units start afresh")
        vocoders = [str(sides[code].vocoder / WEIGHTS) for code in self.languages if is_direct]
        scored = is_direct and any(e.speech and e.units for e in self.examples["dev"])

        def write_inputs(folder: Path) -> None:
            write_json(folder / BLUEPRINT, blueprint)
            for path in self.vocabularies.glob("*.spm"):
                copy_file(path, folder / path.name)
            for split, examples in self.examples.items():
                features, spoken = (list(map(str, of[split])) for of in (self.features, units))
                data = TranslatorData(examples, features, spoken, vocoders)
                write_json(folder / f"{split}.json", data, indent=None)

        def train(folder: Path) -> None:
            from s2ut.training.translator import train_translator

            team.alone(lambda: write_inputs(folder))
            train_translator(folder, self.training, seed, title, hub, self.encoder, scored)

        inputs = {
            "network": blueprint,
            "seed": seed,
            "vocabularies": self.vocabularies.name,
            "examples": fingerprint(self.examples),
            "stores": [
                p.name for paths in (self.features, units) for s in SPLITS for p in paths[s]
            ],
            "pretrained": hub.name and identity(hub.name),
            "init_from": self.donor and file_digest(self.donor.path / NETWORK),
        }
        # Its contents count, by the line above, and not where it lies.
        config = replace(self.training, init_from=None)
        return self.workspace.training("train", title, inputs, config, train, blueprint.codebooks())

    def package(
        self,
        weights: Path,
        sides: Mapping[str, TargetSide],
        made_from: dict[str, Any],
        inside: Files | None = None,
        **more: Any,
    ) -> Files:
        """The model folder of the network whose final weights are in `weights`.

        `inside`: other models that go with it. `more`: other fields of its manifest.
        """
        speaking = [sides[code] for code in self.languages if self.speaks]
        files: Files = {NETWORK: weights / WEIGHTS, **(inside or {})}
        files |= {path.name: path for path in self.vocabularies.glob("*.spm")}
        files |= {name: path for side in speaking for name, path in side.files().items()}
        units = {side.language: side.codebook.origin() for side in speaking}
        manifest = {
            "kind": self.kind,
            "pairs": [str(pair) for pair in self.corpora],
            "network": asdict(self.blueprint(self._targets(sides))),
            "normalised": list(self.normalised),
            "longest_seconds": self.longest_seconds(),
            "made_from": {**made_from, **self.origins(), "units": units},
        }
        return package(manifest | more, files)
