"""Making this process ready to train."""

import ctypes
import importlib
import logging
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # of glibc's malloc.h


def import_fairseq() -> None:
    """Import it, and undo what that does to the root logger: its level, and a handler."""
    root = logging.getLogger()
    level, handlers = root.level, root.handlers[:]
    # A root that has a handler isn't given another, which would print advice that doesn't apply.
    root.addHandler(logging.NullHandler())
    importlib.import_module("fairseq_cli.train")
    root.setLevel(level)
    root.handlers = handlers


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
