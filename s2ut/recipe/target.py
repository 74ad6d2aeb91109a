"""The work on one target language, across the stages."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from s2ut.corpora.rows import SPLITS, Corpus
from s2ut.errors import UserError
from s2ut.inference.model_folder import HUBERT, VOCODER, VOCODER_SETTINGS
from s2ut.inference.publishing import Files
from s2ut.models.symbols import Target
from s2ut.pretrained.hub import identity, public_name
from s2ut.recipe.clustering import Clustering, given_runs
from s2ut.recipe.config import OWN, Settings
from s2ut.recipe.prepare import distinct
from s2ut.recipe.units import UnitSource, load_extractor
from s2ut.recipe.vocoder import Speech, separate_corpus, vocoder_stage
from s2ut.recipe.workspace import WEIGHTS, Workspace
from s2ut.text.languages import Pair
from s2ut.units.codebook import FILE, Codebook


class TargetSide:
    """A language's recordings, then their units, then its vocoder."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        language: str,
        corpora: dict[Pair, Corpus],
        source: UnitSource,
    ) -> None:
        self.workspace, self.settings, self.language = workspace, settings, language
        own = [corpus for pair, corpus in corpora.items() if pair.target == language]
        self.rows = {split: [u for c in own for u in c.get(split, [])] for split in SPLITS}
        self.clips = {split: distinct(u.target for u in rows) for split, rows in self.rows.items()}
        self.vocoder_rows = separate_corpus(workspace, settings, language)
        self.source = source
        self._check_units()

    def _check_units(self) -> None:
        given = {split for split, rows in self.rows.items() if any(u.units for u in rows)}
        if mixed := sorted(split for split in given if self.clips[split]):
            raise UserError(f"Of the {mixed[0]} rows, some have units and some target recordings")
        has_voice = self.settings.vocoder.model or self.vocoder_rows or "train" not in given
        if given and not (self.source.codebook and has_voice):
            raise UserError(
                "These are fairseq's manifests, with units in place of target speech. Import the "
                "vocoder for those units with s2ut import-fairseq, and name it in vocoder.model."
            )
        if not self.source.can_hear and (self.vocoder_rows or any(self.clips.values())):
            raise UserError(
                "The given vocoder was imported without --hubert and --kmeans, so it can't turn "
                "recordings into its units. Import it again with them."
            )

    def extract_units(self, pretrain: Callable[[], str]) -> None:
        config, language, layer = self.settings.units, self.language, self.source.layer
        name = self.encoder = pretrain() if self.source.encoder == OWN else self.source.encoder
        units = Clustering(
            self.workspace,
            [identity(name), layer],
            partial(load_extractor, name, identity(name), layer),
        )
        codebook = self.codebook = self.source.codebook or Codebook(
            units.learn(f"the {language} speech", self.clips["train"], config.clusters, config),
            public_name(name),
            identity(name),
            layer,
        )
        title, inputs = f"the {language} codebook", [codebook.fingerprint, codebook.origin()]
        self.codebook_file = (
            self.workspace.stage("units", title, inputs, lambda f: codebook.save(f / FILE)) / FILE
        )
        self.target = Target(language, codebook.fingerprint, len(codebook))
        self.stores = {
            split: units.runs(f"{language} units of {split}", clips, codebook.centroids)
            if clips
            else given_runs(
                self.workspace, f"given units of {split}", self.rows[split], len(codebook)
            )
            for split, clips in self.clips.items()
        }
        self.speech = {s: Speech(self.rows[s], self.stores[s]) for s in ("train", "dev")}
        for split, rows in (self.vocoder_rows or {}).items():
            title, clips = (
                f"{language} units of the vocoder's {split}",
                distinct(u.target for u in rows),
            )
            self.speech[split] = Speech(rows, units.runs(title, clips, codebook.centroids))

    def train_vocoder(self) -> None:
        self.vocoder = vocoder_stage(self.workspace, self.settings, self.target, self.speech)

    def files(self) -> Files:
        """Its share of the model folder. An encoder made or imported here is not on the hub."""
        own = Path(self.encoder).iterdir() if Path(self.encoder).name == HUBERT else []
        return {
            f"{self.language}/{FILE}": self.codebook_file,
            f"{self.language}/{VOCODER}": self.vocoder / WEIGHTS,
            f"{self.language}/{VOCODER_SETTINGS}": self.vocoder / VOCODER_SETTINGS,
            **{f"{HUBERT}/{path.name}": path for path in own},
        }
