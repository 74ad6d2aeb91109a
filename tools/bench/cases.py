"""Choosing among a benchmark's cases."""

from collections.abc import Collection

from s2ut.errors import UserError


def chosen(asked: list[str], usual: Collection[str], more: Collection[str] = ()) -> list[str]:
    """Those asked for, or else the usual ones."""
    if unknown := [name for name in asked if name not in (*usual, *more)]:
        raise UserError(f"There is no {unknown[0]}. The choices are {', '.join([*usual, *more])}.")
    return asked or list(usual)
