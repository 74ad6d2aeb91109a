"""Language codes, and pairs of them."""

import re
from typing import NamedTuple

from s2ut.errors import UserError

CODE = r"[a-z]{2,3}(?:-[A-Z]{2})?"


class Pair(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"


def parse_pair(text: str) -> Pair:
    match = re.fullmatch(f"({CODE})-({CODE})", text)
    if not match:
        raise UserError(f"{text!r} is not a pair of language codes. Write it like hi-en.")
    return Pair(match[1], match[2])


def base_language(code: str) -> str:
    """`pt` for `pt-BR`."""
    return code.split("-")[0].lower()
