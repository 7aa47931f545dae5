"""Finding personal data and secrets.

Each pattern takes linear time: a repeat is bounded, or is possessive and starts only at the
beginning of a run of its characters.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ._numbers import cards, ibans, phones

Finder = Callable[[str], Iterator[tuple[int, int]]]

# Thai, Japanese, Chinese and Korean put no space between an address and the words around it.
_UNSPACED = "\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f"
_LOCAL = rf"(?:[^\W{_UNSPACED}]|[.%+'-])"
_EMAIL = re.compile(
    rf"(?:(?<!{_LOCAL}){_LOCAL}++|(?<![\w.%+'-])[\w.%+'-]++(?<=[{_UNSPACED}]))@"
    rf"(?:(?:(?:[^\W{_UNSPACED}]|-){{1,63}}+\.){{1,8}}[^\W\d_{_UNSPACED}]{{2,24}}"
    r"|(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24})"
)
_NOT_PLAIN = re.compile("[\uff10-\uff19\uff20\u2010-\u2013]")
# One character for one, so that positions hold.
_NARROWED = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_NARROWED |= {0x3000: ord(" "), 0x2212: ord("-"), 0x30FC: ord("-")}
_NARROWED |= dict.fromkeys(range(0x2010, 0x2014), ord("-"))  # as word processors set a hyphen
_SSN = re.compile(r"(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}(?![\w-])", re.ASCII)
_TOKEN = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{20,}+|[rs]k_(?:live|test)_\w{16,}+|whsec_[\w+/=]{20,}+"
    r"|A[KS]IA[0-9A-Z]{16}\b|gh[oprsu]_\w{30,}+|github_pat_\w{30,}+|glpat-[\w-]{20,}+"
    r"|xox[abeprs]-[\w-]{10,}+|AIza[\w-]{35}|hf_[A-Za-z]{30,}+"
    r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)",
    re.ASCII,
)
# With no END line it takes the rest of the text, so it never fails after a long search.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.S
)
_LABELLED = re.compile(
    r"(?=[abps])(?:bearer (?=[\w.~+/=-]{20})"
    r"""|(?:password|passwd|secret|api[_-]?key|access[_-](?:key|token))["']? ?[:=] ?["']?)"""
    r"""([^\s"',;&]{8,}+)""",
    re.ASCII | re.IGNORECASE,
)
_CODE = re.compile(
    r"""[A-Za-z_.]{1,80}+(?:[(\[]["']|\([A-Za-z_.]{0,80}+\)(?![^\s,;]))"""
    r"|(?:self|os|settings|config|args|request|process)\.[A-Za-z_.]{1,80}+(?![^\s,;)])"
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,64}+:([^\s/@]{1,128}+)@")


def matches_of(*patterns: re.Pattern[str]) -> Finder:
    def find(text: str) -> Iterator[tuple[int, int]]:
        for pattern in patterns:
            yield from (found.span() for found in pattern.finditer(text) if found.group())

    return find


def _emails(text: str) -> Iterator[tuple[int, int]]:
    for found in _EMAIL.finditer(text) if "@" in text else ():
        yield found.end() - len(found[0].lstrip("'")), found.end()


def _secrets(text: str) -> Iterator[tuple[int, int]]:
    yield from matches_of(_TOKEN, _PRIVATE_KEY)(text)
    for pattern in (_LABELLED, _URL_PASSWORD):
        # Screening twice, as a resume does, must not find the placeholder of the first time.
        found = (m for m in pattern.finditer(text) if not m[1].startswith("[secret]"))
        yield from (m.span(1) for m in found if pattern is _URL_PASSWORD or not _is_code(m))


def _is_code(labelled: re.Match[str]) -> bool:
    """Whether the value is an expression that fetches a secret."""
    text, start = labelled.string, labelled.start(1)
    return text[start - 1] not in "\"'" and _CODE.match(text, start) is not None


def _in_any_width(find: Finder) -> Finder:
    def found(text: str) -> Iterator[tuple[int, int]]:
        is_wide = not text.isascii() and _NOT_PLAIN.search(text)
        return find(text.translate(_NARROWED) if is_wide else text)

    return found


FINDERS: dict[str, Finder] = {
    "email": _in_any_width(_emails),
    "phone": _in_any_width(phones),
    "card": _in_any_width(cards),
    "iban": _in_any_width(ibans),
    "secret": _secrets,
    "ssn": _in_any_width(matches_of(_SSN)),
}
