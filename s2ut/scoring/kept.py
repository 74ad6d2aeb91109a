"""A test set's results as a run keeps them, in `evaluations/<pair>/<name>/`."""

from dataclasses import dataclass
from typing import Any

FOLDER, TABLE, ABOUT = "evaluations", "results.tsv", "about.json"
COLUMNS = ("id", "source", "audio", "text", "note", "blaser_qe", "blaser_ref")
"""`audio` is relative to the table, and `text` is what the recogniser heard in it."""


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
