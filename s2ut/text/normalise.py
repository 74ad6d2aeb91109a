"""Text as it is spoken, so that two spellings of the same speech compare equal."""

import re
import unicodedata

import regex

from s2ut.text.languages import base_language

VERSION = 1
"""Printed with each score and part of the stages' fingerprints. Raise it with any change here."""

INDIC = frozenset({"as", "bn", "gu", "hi", "kn", "ml", "mr", "or", "pa", "ta", "te", "ur"})
POINT = {"en": "point", "hi": "दशमलव", "mr": "दशांश", "pa": "ਦਸ਼ਮਲਵ"}
PERCENT = {"en": "percent", "hi": "प्रतिशत", "mr": "टक्के", "pa": "ਪ੍ਰਤੀਸ਼ਤ"}
ENGLISH_SHORT_FORMS = {"mr": "mister", "mrs": "missus", "dr": "doctor", "ok": "okay"}
LONGEST_NUMBER = 15  # digits; longer ones are read out one by one

# Commas group digits in threes, or in twos and a last three as in India's 2,50,000.
NUMBER = re.compile(r"(\d{1,3}(?:,\d{2,3})*,\d{3}(?!\d)|\d+)(?:\.(\d+))?((?:st|nd|rd|th)\b)?")
MONEY = re.compile(r"([$£€])(\d[\d,]*(?:\.\d+)?(?: (?:thousand|[mb]illion|trillion))?)")
CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
DECADE = re.compile(r"\b(\d?\d?[1-9]0)'?s\b")
INVISIBLE = regex.compile(r"\p{Cf}")
# Marks (\p{M}) are kept: they are the vowel signs of Indic scripts.
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:'\p{Latin}[\p{L}\p{M}]*)*")


def _spell(digits: str, language: str, form: str = "cardinal") -> str:
    if len(digits) > LONGEST_NUMBER or (len(digits) > 1 and int(digits[0]) == 0):
        return " ".join(_spell(digit, language) for digit in digits)
    if language in INDIC:
        import indic_numtowords

        return indic_numtowords.num2words(str(int(digits)), lang=language)
    import num2words

    try:
        return num2words.num2words(int(digits), lang=language, to=form)
    except (NotImplementedError, OverflowError):  # a language that it can't spell keeps its digits
        return str(int(digits))


def _spell_match(match: re.Match[str], language: str) -> str:
    whole, fraction, ordinal = match.groups()
    form = "cardinal"
    if language == "en" and not fraction:
        if ordinal:
            form = "ordinal"
        elif len(whole) == 4 and 1100 <= int(whole) < 2100:
            form = "year"
    words = [_spell(whole.replace(",", ""), language, form)]
    if fraction:
        words += [POINT.get(language, ""), *(_spell(digit, language) for digit in fraction)]
    if ordinal and form != "ordinal":
        words.append(ordinal)
    return f" {' '.join(words)} "


def normalise(text: str, language: str) -> str:
    """Lower case, one Unicode form, no punctuation, and numbers as words.

    >>> normalise("Dr. Rao's 2 cats!", "en")
    "doctor rao's two cats"
    """
    language = base_language(language)
    text = unicodedata.normalize("NFKC", INVISIBLE.sub("", text)).lower().replace("\u2019", "'")
    if language == "en":
        text = MONEY.sub(lambda m: f"{m[2]} {CURRENCIES[m[1]]}{'s' * (m[2] != '1')}", text)
        text = DECADE.sub(lambda m: f"{_spell(m[1], 'en', 'year')}s".replace("ys", "ies"), text)
    text = NUMBER.sub(lambda match: _spell_match(match, language), text)
    text = text.replace("%", f" {PERCENT.get(language, '')} ")
    if language == "en":
        words = WORD.findall(text.replace("&", " and "))
        return " ".join(ENGLISH_SHORT_FORMS.get(word, word) for word in words)
    return unicodedata.normalize("NFKC", " ".join(WORD.findall(text)).lower())
