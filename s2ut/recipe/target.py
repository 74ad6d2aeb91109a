"""The work on one target language, across the stages."""

from pathlib import Path

from s2ut.corpora.rows import SPLITS, Corpus
from s2ut.inference.model_folder import VOCODER, VOCODER_SETTINGS, ModelFolder
from s2ut.models.symbols import Target
from s2ut.pretrained.recognisers import load_recogniser
from s2ut.recipe.config import Settings
from s2ut.recipe.evaluate import can_be_scored
from s2ut.recipe.prepare import distinct
from s2ut.recipe.units import Units
from s2ut.recipe.vocoder import separate_corpus, vocoder_stage
from s2ut.recipe.workspace import WEIGHTS, Workspace
from s2ut.text.languages import Pair
from s2ut.units import codebook


class TargetSide:
    """A language's recordings, then their units, then its vocoder."""

    def __init__(
        self, workspace: Workspace, settings: Settings, language: str, corpora: dict[Pair, Corpus]
    ) -> None:
        self.workspace, self.settings, self.language = workspace, settings, language
        own = [corpus for pair, corpus in corpora.items() if pair.target == language]
        self.clips = {s: distinct(u.target for c in own for u in c.get(s, [])) for s in SPLITS}
        self.is_scored = any(can_be_scored(c[s]) for c in own for s in c if s != "train")
        self.vocoder_clips = separate_corpus(workspace, settings, language)
        self.units = Units(workspace, settings, language, self.clips["train"])

    def check(self) -> None:
        """Load each outside model that this language will need, to meet any error now."""
        settings = self.settings
        if settings.vocoder.model:
            ModelFolder.open(Path(settings.vocoder.model)).vocoder(self.language)
        if settings.reaches("units"):
            self.units.extractor  # noqa: B018
        if settings.reaches("score") and self.is_scored:
            load_recogniser(settings.asr.name(self.language), self.language)

    def extract_units(self) -> None:
        self.stores = {split: self.units.store(split, clips) for split, clips in self.clips.items()}
        self.vocoder_stores = self.stores
        if self.vocoder_clips:
            self.vocoder_stores = {
                split: self.units.store(f"the vocoder's {split}", clips)
                for split, clips in self.vocoder_clips.items()
            }
        self.units.release()
        self.target = Target(
            self.language, self.units.codebook.fingerprint, len(self.units.codebook)
        )

    def train_vocoder(self) -> None:
        clips = self.vocoder_clips or self.clips
        self.vocoder = vocoder_stage(
            self.workspace, self.settings, self.units, clips, self.vocoder_stores
        )

    def files(self) -> dict[str, Path]:
        """Its share of the model folder."""
        return {
            f"{self.language}/{codebook.FILE}": self.units.codebook_file,
            f"{self.language}/{VOCODER}": self.vocoder / WEIGHTS,
            f"{self.language}/{VOCODER_SETTINGS}": self.vocoder / VOCODER_SETTINGS,
        }
