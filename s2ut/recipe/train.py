"""The train stage, with the parts of prepare that depend on the model."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from s2ut.corpora.rows import Corpus
from s2ut.errors import UserError
from s2ut.formats.files import copy_file, file_digest, fingerprint, write_json
from s2ut.formats.tables import write_table
from s2ut.inference.model_folder import TRANSLATOR, ModelFolder
from s2ut.models.registry import Blueprint, copy_parts
from s2ut.models.symbols import Target
from s2ut.pretrained.hub import identity, public_name
from s2ut.pretrained.speech_encoders import describe_encoder, load_encoder
from s2ut.progress import say
from s2ut.recipe.config import Settings
from s2ut.recipe.prepare import distinct, features
from s2ut.recipe.selection import choose_model, select
from s2ut.recipe.workspace import Workspace
from s2ut.text.languages import Pair
from s2ut.text.vocabulary import Vocabulary
from s2ut.training.examples import BLUEPRINT, Example, TranslatorData

PRETRAINED = "model.pretrained.name"
SPLITS = ("train", "dev")


class TranslatorPlan:
    """The model and rows that a run will train. Making one is quick, and finds most faults."""

    def __init__(
        self, workspace: Workspace, settings: Settings, corpora: dict[Pair, Corpus]
    ) -> None:
        self.workspace, self.settings, self.corpora = workspace, settings, corpora
        self.config = choose_model(settings.model, corpora)
        hub, start = self.config.pretrained, settings.train.init_from
        self.spec = describe_encoder(hub.name, hub.layers, PRETRAINED) if hub.name else None
        self.donor = ModelFolder.open(Path(start), "train.init_from") if start else None
        self.examples = {split: self._select(split) for split in SPLITS}
        self.clips = {
            split: distinct(u.source for corpus in corpora.values() for u in corpus[split])
            for split in SPLITS
        }
        self.vocabularies = self._learn_vocabularies()

    def _select(self, split: str) -> list[Example]:
        examples, skipped = select(
            self.corpora, split, self.config, self.settings.train.max_seconds
        )
        table = self.workspace.root / "prepare" / f"skipped-{split}.tsv"
        write_table(table, ("where", "id", "reason"), skipped)
        for reason, count in Counter(reason for _, _, reason in skipped).items():
            say(f"  Training skips {count} {split} rows, named in {table}: {reason}")
        two_pass = self.config.kind == "two_pass"
        for pair in map(str, self.corpora):
            rows = [e for e in examples if e.pair == pair]
            speaks = split == "dev" or any(e.units and (e.target or not two_pass) for e in rows)
            if not any(e.speech for e in rows) or not speaks:
                raise UserError(
                    f"The {split} split of {pair} has no rows left that this model can use"
                )
        if partial := sum(not (e.speech and e.units) for e in examples):
            say(f"  {partial} {split} rows lack a recording, and train what they can")
        return examples

    def _learn_vocabularies(self) -> Path:
        sizes = self.config.vocabulary_sizes()
        texts = {
            "source": sorted({e.source for e in self.examples["train"]} - {""}),
            "target": sorted({e.target for e in self.examples["train"]} - {""}),
        }
        for side, column in (("source", "src_text"), ("target", "tgt_text")):
            if not texts[side]:
                say(f"  There is no {column}, so the auxiliary tasks on it are switched off")

        def make(folder: Path) -> None:
            for side in filter(texts.__getitem__, texts):
                (folder / f"{side}.spm").write_bytes(
                    Vocabulary.learn(texts[side], sizes[side]).model
                )

        return self.workspace.stage("prepare", "vocabularies", [texts, sizes], make)

    def blueprint(self, targets: list[Target]) -> Blueprint:
        hub = self.config.pretrained
        shareable = replace(hub, name=hub.name and public_name(hub.name))
        return Blueprint(replace(self.config, pretrained=shareable), targets, self.spec)

    def check(self) -> None:
        """Build the network and give it its starting weights, to meet any error now."""
        targets = [Target(language, "", 1) for language in self.settings.languages()]
        network = self.blueprint(targets).build(self.vocabularies)
        if self.spec and self.config.pretrained.name:
            load_encoder(self.config.pretrained.name, self.spec, PRETRAINED)
        if self.donor:
            copy_parts(self.donor.network(), network, self.settings.train.init_parts)

    def extract_features(self) -> None:
        speeds = {"train": sorted(set(self.settings.train.speeds)), "dev": [1.0]}
        blueprint = self.blueprint([])
        self.features = {
            split: [features(self.workspace, split, clips, blueprint, s) for s in speeds[split]]
            for split, clips in self.clips.items()
        }

    def longest_seconds(self) -> float:
        return max(
            self.clips["train"][e.speech].seconds for e in self.examples["train"] if e.speech
        )

    def origins(self) -> dict[str, Any]:
        """The data and weights that the translator is made from."""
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

    def train(self, targets: list[Target], units: dict[str, list[Path]]) -> Path:
        """The folder with the final weights. `units`: by split, a store for each language."""
        settings, blueprint, hub = self.settings, self.blueprint(targets), self.config.pretrained

        def train(folder: Path) -> None:
            from s2ut.training.translator import train_translator

            write_json(folder / BLUEPRINT, blueprint)
            for path in self.vocabularies.glob("*.spm"):
                copy_file(path, folder / path.name)
            for split, examples in self.examples.items():
                stores = (list(map(str, paths[split])) for paths in (self.features, units))
                write_json(folder / f"{split}.json", TranslatorData(examples, *stores))
            train_translator(folder, settings.train, settings.seed, hub.name, hub.lr_scale)

        inputs = {
            "network": blueprint,
            "seed": settings.seed,
            "examples": fingerprint(self.examples),
            "stores": [
                p.name for paths in (self.features, units) for s in SPLITS for p in paths[s]
            ],
            "pretrained": hub.name and identity(hub.name),
            "init_from": self.donor and file_digest(self.donor.path / TRANSLATOR),
        }
        # Its contents count, by the line above, and not where it lies.
        config = replace(settings.train, init_from=None)
        codebooks = [target.codebook for target in targets]
        return self.workspace.training("train", "the translator", inputs, config, train, codebooks)
