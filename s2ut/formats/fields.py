"""Nested settings under their dotted names."""

from collections.abc import Mapping
from typing import Any


def flattened(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flattened({"train": {"lr": 1, "speeds": [1]}})
    {'train.lr': 1, 'train.speeds': [1]}
    """
    flat: dict[str, Any] = {}
    for key, value in fields.items():
        name = f"{prefix}{key}"
        flat |= flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
