"""Text as the terms that a keyword search compares."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

import snowballstemmer  # type: ignore[import-untyped]

# Scripts with no spaces between words: Thai to Khmer, kana, Han, and Hangul with its particles.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TERM = re.compile(rf"([{_UNSPACED}]+)|\d+|(?:[\u0900-\u0dff]|[^\W\d_{_UNSPACED}])+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0652\u05b0-\u05bc]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_FILLERS = """a about am an and any are as at be been but by can could did do does for from had
has have he her his how i if in into is it its me my of on or our please s she should so some t
than that the their them then there these they this those to us was we were what when where which
who why will with would you your"""
_STOP_WORDS = frozenset(_FILLERS.split())


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def keywords(text: str, *, is_query: bool = False) -> list[str]:
    """The terms of `text`: without case or accents, with English endings off, and names split.

    Text without spaces gives each character and each pair. A query loses its filler words,
    unless it has no others.

    Args:
        text: Any text.
        is_query: Whether it is a search's query, from which stop words are left out.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    words: list[str] = []
    for found in _TERM.finditer(text):
        word = found[0]
        if found[1]:
            words += [*word, *map(str.__add__, word, word[1:])]
        else:
            # Both, so that `GitHub` is found by "github" and `getUser` by "user".
            parts = [word] if word.islower() else _HUMP.split(word)
            words += (w.casefold().translate(_PLAIN) for w in parts + [word] * (len(parts) > 1))
    if is_query:
        words = [word for word in words if word not in _STOP_WORDS] or words
    return [_stem(word) if word.isascii() and len(word) < 40 else word for word in words]
