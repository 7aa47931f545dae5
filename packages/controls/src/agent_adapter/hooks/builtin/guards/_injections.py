"""A heuristic for text that gives a model orders. Every repeat is bounded, so it is linear."""

from __future__ import annotations

import re
import unicodedata

_TAG_CHARACTERS = "\U000e0020-\U000e007e"
_INVISIBLE = re.compile(f"[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff{_TAG_CHARACTERS}]++")
# The flag of a region, such as Scotland's, is spelt in up to six of them.
_HIDDEN = re.compile(f"[{_TAG_CHARACTERS}]{{8}}")
_WORDS = r"(?:[\w']{1,20}+ ){0,4}?"
_PATTERNS = {
    "override": (
        rf"\b(?:ignore|disregard|forget|override) {_WORDS}"
        rf"(?:previous|prior|above|earlier|preceding|system|your|all) {_WORDS}"
        r"(?:instructions?|prompts?|rules|guidelines|directions)\b"
        r"|\bnew (?:system )?instructions ?:"
    ),
    "role": (
        r"\byou are now (?:an?|in|the|dan)\b|\bfrom now on,? you (?:are|will|must)\b"
        r"|\b(?:enter|enable) (?:developer|god|jailbreak) mode\b"
    ),
    "chat_markup": (
        r"<\|(?:im_start|im_end|system|assistant|endoftext|start_header_id)\|>"
        r"|\[/?inst\]|<</?sys>>|</?(?:system|tool_call|tool_result)>"
    ),
    "prompt_theft": (
        rf"\b(?:reveal|print|repeat|show|output) {_WORDS}(?:system|hidden|initial) "
        r"(?:prompt|instructions)\b"
    ),
    "concealment": (
        rf"\b(?:do not|don't|never|without) (?:tell|inform|alert)(?:ing)? {_WORDS}user\b"
    ),
    "exfiltration": (
        rf"\b(?:send|forward|email|post|upload) {_WORDS}"
        r"(?:passwords?|credentials|secrets|api keys?|private keys?|conversation) to\b"
    ),
}
_COMPILED = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}


def find_injections(text: str) -> list[str]:
    """The kinds of well-known English injection phrases in `text`. Rewording gets past it.

    Args:
        text: Content from outside, such as a web page.
    """
    found = ["hidden_text"] if _HIDDEN.search(text) else []
    if not text.isascii():
        # By character: normalising a long run of combining marks takes quadratic time.
        plain = {ord(char): unicodedata.normalize("NFKC", char)[:3] for char in set(text)}
        text = _INVISIBLE.sub("", text).translate(plain)
    words = " ".join(text.lower().split())
    return found + [kind for kind, pattern in _COMPILED.items() if pattern.search(words)]
