"""A test set's results as a run keeps them, in `evaluations/<pair>/<name>/`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s2ut.inference.model_folder import ModelFolder

FOLDER, TABLE, ABOUT = "evaluations", "results.tsv", "about.json"
SCORES, SETTINGS = "scores.json", "settings.yaml"
COLUMNS = (
    "id",
    "source",
    "digest",
    "audio",
    "text",
    "reference",
    "note",
    "blaser_qe",
    "blaser_ref",
)
"""`digest` is the source's. `audio` is relative to the table, and `text` is its transcript."""


@dataclass(frozen=True)
class About:
    model: str
    """The model's folder, relative to this file."""
    model_id: str
    search: dict[str, Any]
    source: str | None
    """Where the test set lay, unless it is the corpus's own."""
    layout: dict[str, Any]
    ids: list[str]

    def is_current(self, folder: Path) -> bool:
        """Whether the model is still the one that gave the results in `folder`."""
        manifest = ModelFolder.open((folder / self.model).resolve()).manifest
        return (manifest["id"], manifest["search"]) == (self.model_id, self.search)
