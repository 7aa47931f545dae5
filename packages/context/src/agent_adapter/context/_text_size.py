"""How large a text is to a model. The figures are fitted to OpenAI's `o200k_base` tokenizer."""

from __future__ import annotations

import re
import string

CHARS_PER_TOKEN = 4

_LIKE_PROSE = (string.ascii_lowercase + string.whitespace).encode()
# Text with no more than one other character in so many is prose.
_PROSE_RATIO = 12
# Below this length, a quick rule is wrong by only a few tokens.
_SHORT = 48
# The tokens for a character of each class, and for the start of a number.
_CLASSES = {string.ascii_lowercase: "a", string.ascii_uppercase: "A", string.digits: "0"}
_CLASS_OF = "".join(
    next(
        (name for chars, name in _CLASSES.items() if char in chars), " " if char.isspace() else "."
    )
    for char in map(chr, range(256))
).encode()
_TOKENS = {b"a": 0.2, b"A": 0.8, b"0": 0.34, b".": 0.5, b" ": 0.12}
_TOKENS |= dict.fromkeys((b"a0", b"A0", b".0", b" 0"), 1.3)

# Hundredths of a token for a UTF-16 unit, by its high byte.
_BLOCKS = {
    (0x00, 0x00): 70,  # accented Latin
    (0x03, 0x03): 37,  # Greek
    (0x04, 0x04): 29,  # Cyrillic
    (0x05, 0x06): 34,  # Armenian, Hebrew, Arabic
    (0x09, 0x09): 34,  # Devanagari, Bengali
    (0x0A, 0x0E): 43,  # the other scripts of India, and Thai
    (0x0F, 0x0F): 150,  # Tibetan
    (0x10, 0x10): 31,  # Georgian
    (0x12, 0x13): 200,  # Ethiopic
    (0x17, 0x17): 62,  # Khmer
    (0x1E, 0x1E): 30,  # Vietnamese
    (0x30, 0x9F): 80,  # Chinese, Japanese
    (0xAC, 0xD7): 68,  # Korean
}
_HUNDREDTHS = bytes(
    next((size for (first, last), size in _BLOCKS.items() if first <= block <= last), 100)
    for block in range(256)
)
# What these take beyond the others in their block: accents, Odia and Lao; Sinhala and Burmese.
_DEARER = {
    re.compile("[\u0300-\u036f\u0b00-\u0b7f\u0e80-\u0eff]"): 110,
    re.compile("[\u0d80-\u0dff\u1000-\u109f]"): 25,
}


def text_size(text: str) -> int:
    """How many characters of English prose take as many tokens as `text`."""
    if text.isascii():
        return _ascii_size(text.encode())
    plain = text.encode("ascii", "ignore")
    blocks = text.encode("utf-16-be", "surrogatepass")[::2]
    hundredths = sum(blocks.translate(_HUNDREDTHS)) - len(plain) * _HUNDREDTHS[0]
    hundredths += sum(len(chars.findall(text)) * more for chars, more in _DEARER.items())
    return _ascii_size(plain) + hundredths * CHARS_PER_TOKEN // 100


def _ascii_size(text: bytes) -> int:
    size, others = len(text), len(text.translate(None, _LIKE_PROSE))
    if others * _PROSE_RATIO <= size:
        return size
    if size < _SHORT:
        return size + others
    classes = text.translate(_CLASS_OF)
    tokens = sum(classes.count(kind) * each for kind, each in _TOKENS.items())
    return max(size, int(tokens * CHARS_PER_TOKEN))
