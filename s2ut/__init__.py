"""Direct speech-to-speech translation through discrete units."""

from typing import TYPE_CHECKING, Any

from s2ut.errors import UserError

if TYPE_CHECKING:
    from s2ut.inference.translation import Translation
    from s2ut.inference.translator import Translator

__version__ = "0.1.0"
__all__ = ["Translation", "Translator", "UserError"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that commands which need no torch start at once.
    if name in ("Translation", "Translator"):
        from s2ut.inference import translator

        return getattr(translator, name)
    raise AttributeError(f"module 's2ut' has no attribute {name!r}")
