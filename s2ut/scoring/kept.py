"""A test set's results as a run keeps them, in `evaluations/<pair>/<name>/`."""

from dataclasses import dataclass

FOLDER, TABLE, ABOUT = "evaluations", "results.tsv", "about.json"
COLUMNS = ("id", "audio", "text", "note", "blaser_qe", "blaser_ref")
"""`audio` is relative to the table, and `text` is what the recogniser heard in it."""


@dataclass(frozen=True)
class About:
    model: str
    """The model's folder, relative to this file."""
    model_id: str
    listed: str | None
    """The list of names that was translated, if the test set was one."""
    ids: list[str]
