"""Making this process ready to train."""

import importlib
import logging


def import_fairseq() -> None:
    """Import it, and undo what that does to the root logger: its level, and a handler."""
    root = logging.getLogger()
    level, handlers = root.level, root.handlers[:]
    # A root that has a handler isn't given another, which would print advice that doesn't apply.
    root.addHandler(logging.NullHandler())
    importlib.import_module("fairseq_cli.train")
    root.setLevel(level)
    root.handlers = handlers
