"""The YAML file in which stock fairseq says how its features were made."""

from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from s2ut.audio.sources import BINS, FRAMES_A_SECOND
from s2ut.errors import UserError
from s2ut.formats.files import read_yaml
from s2ut.formats.pickles import reading
from s2ut.formats.tables import read_table
from s2ut.stock.settings import require

FIXED = {"use_audio_input": False, "prepend_tgt_lang_tag_as_bos": False, "use_sample_rate": 16000}
KEYS = {"transforms", "feature_transforms", "input_feat_per_channel", "input_channels", "vocoder"}
UNCHANGED = [0.0] * BINS + [1.0] * BINS


class DataConfig:
    def __init__(self, path: Path) -> None:
        self.path, self.fields = path, read_yaml(path)
        if not KEYS & set(self.fields):
            raise UserError(f"{path} is no data config: it has none of {', '.join(sorted(KEYS))}")
        require(str(path), self.fields, FIXED)

    def file(self, group: str, key: str) -> Path | None:
        """One that it names. Published configs keep their authors' paths, so it may lie beside."""
        with reading(self.path, "a data config"):
            if not (name := (self.fields.get(group) or {}).get(key)):
                return None
            places = [self.path.parent / name, self.path.with_name(PureWindowsPath(name).name)]
        return next((place for place in places if place.is_file()), places[0])

    def _transforms(self) -> list[str]:
        """Those for a test set."""
        names: list[str] = []
        for group in (self.fields.get(key) or {} for key in ("transforms", "feature_transforms")):
            names += next((group[s] for s in ("test", "_eval", "*") if s in group), []) or []
        return names

    def normalisation(self) -> dict[str, Any]:
        """As the fields of a `TranslatorConfig`."""
        with reading(self.path, "a data config"):
            names = self._transforms()
            if names == ["utterance_cmvn"]:
                own = self.fields.get("utterance_cmvn") or {}
                require(str(self.path), own, {"norm_means": True, "norm_vars": True})
                return {"normalisation": "cmvn"}
            if names not in ([], ["global_cmvn"]):
                raise UserError(
                    f"{self.path} has the transforms {', '.join(names)} for a test set. s2ut has "
                    "utterance_cmvn, global_cmvn or none."
                )
        if not names:
            return {"normalisation": "global", "statistics": UNCHANGED}
        path = self.file("global_cmvn", "stats_npz_path") or self.path.with_name("gcmvn.npz")
        with reading(path, f"a file of global_cmvn's statistics, beside {self.path.name},"):
            stats = np.load(path, allow_pickle=False)
            statistics = np.stack([stats["mean"], stats["std"]]).reshape(2 * BINS).tolist()
        return {"normalisation": "global", "statistics": statistics}

    def longest_seconds(self) -> float | None:
        """Of the sources in the training manifests beside it."""
        tables = (
            read_table(path, ["src_n_frames"]) for path in self.path.parent.glob("train*.tsv")
        )
        counts = (record.cells["src_n_frames"] for table in tables for record in table.records)
        return max((int(n) / FRAMES_A_SECOND for n in counts if n.isdecimal()), default=None)
