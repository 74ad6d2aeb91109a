"""Language codes, and pairs of them."""

import re
from typing import NamedTuple

import regex

from s2ut.errors import UserError

CODE = r"[a-z]{2,3}(?:-[A-Z]{2})?"
FLORES = {
    **{"en": "eng_Latn", "hi": "hin_Deva", "mr": "mar_Deva", "pa": "pan_Guru", "ar": "arb_Arab"},
    **{"de": "deu_Latn", "es": "spa_Latn", "fr": "fra_Latn", "nl": "nld_Latn", "pl": "pol_Latn"},
    **{"pt": "por_Latn", "ro": "ron_Latn", "ru": "rus_Cyrl", "sk": "slk_Latn", "sl": "slv_Latn"},
    **{"tr": "tur_Latn", "zh": "zho_Hans"},
}
"""The codes by which NLLB and SONAR know a language."""
THREE_LETTERS = {short: long[:3] for short, long in FLORES.items()}
NAMES = {
    **{"en": "English", "hi": "Hindi", "mr": "Marathi", "pa": "Punjabi", "ar": "Arabic"},
    **{"de": "German", "es": "Spanish", "fr": "French", "nl": "Dutch", "pl": "Polish"},
    **{"pt": "Portuguese", "ro": "Romanian", "ru": "Russian", "sk": "Slovak", "sl": "Slovenian"},
    **{"tr": "Turkish", "zh": "Chinese"},
}
SCRIPTS = {"en": "Latin", "hi": "Devanagari", "mr": "Devanagari", "pa": "Gurmukhi"}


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
    """`pt` for `pt-BR`, and `hi` for `hin`."""
    base = re.split("[-_]", code)[0].lower()
    if not re.fullmatch(CODE, base):
        raise UserError(f"{code!r} is not a language code. Write it like hi or en.")
    return next((short for short, long in THREE_LETTERS.items() if long == base), base)


def foreign_script(text: str, language: str) -> str | None:
    """The script of most of `text`, if that can't be this language's. Any may be romanised."""
    own, letters = SCRIPTS.get(base_language(language)), len(regex.findall(r"[\p{L}\p{M}]", text))
    others = set(SCRIPTS.values()) - {own, "Latin"} if own else set()
    return next((s for s in others if 2 * len(regex.findall(rf"\p{{{s}}}", text)) > letters), None)
