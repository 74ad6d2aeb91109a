"""The one exception that users are meant to see."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class UserError(Exception):
    """Something that the user can mend. The command line prints it with no traceback."""


def refuse(problems: Sequence[str], what: str) -> None:
    """Raise one error that lists every problem, if there are any."""
    if problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise UserError("\n  ".join([f"{what} has {count}:", *problems]))


def suggest(word: str, known: Iterable[str], closeness: float = 0.6) -> str:
    """A sentence that names the nearest known word, or nothing."""
    close = get_close_matches(word, list(known), 1, closeness)
    return f" Did you mean {close[0]}?" if close else ""
