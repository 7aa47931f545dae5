"""Finding personal data and secrets.

Each pattern takes linear time: a repeat is bounded, or is possessive and starts only at the
beginning of a run of its characters.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

Finder = Callable[[str], Iterator[tuple[int, int]]]

# Thai, Japanese, Chinese and Korean put no space between an address and the words around it.
_UNSPACED = "\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f"
_LOCAL = rf"(?:[^\W{_UNSPACED}]|[.%+'-])"
_EMAIL = re.compile(
    rf"(?:(?<!{_LOCAL}){_LOCAL}++|(?<![\w.%+'-])[\w.%+'-]++(?<=[{_UNSPACED}]))@"
    rf"(?:(?:(?:[^\W{_UNSPACED}]|-){{1,63}}+\.){{1,8}}[^\W\d_{_UNSPACED}]{{2,24}}"
    r"|(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24})"
)
_FULL_WIDTH = re.compile("[\uff10-\uff19\uff20]")
# One character for one, so that positions hold.
_NARROWED = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_NARROWED |= {0x3000: ord(" "), 0x2212: ord("-"), 0x2010: ord("-"), 0x30FC: ord("-")}
_GAP = r"[ \u00a0\u202f-]"
_START, _END = r"(?<![0-9A-Za-z])(?<!\d\.)", r"(?![0-9A-Za-z])"
_CARD = re.compile(
    rf"(?=[3-6]|2[2-7]){_START}(?:\d{{13,19}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}"
    rf"|\d{{4}}({_GAP})\d{{4}}\1\d{{4}}\1\d{{1,4}}(?P<tail>\1\d{{3}})?){_END}",
    re.ASCII,
)
_IBAN = re.compile(rf"{_START}([A-Za-z]{{2}})\d\d(?={_GAP}?[0-9A-Za-z]{{4}})", re.ASCII)
_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "NO",
        16: "BE",
        18: "DK FI FK FO GL NL SD",
        19: "MK SI",
        20: "AT BA EE KZ LT LU MN XK",
        21: "CH HR LI LV",
        22: "BG BH CR DE GB GE IE ME RS VA",
        23: "AE GI IL IQ OM SO TL",
        24: "AD CZ ES MD PK RO SA SE SK TN VG",
        25: "LY PT ST",
        26: "IS TR",
        27: "BI DJ FR GR IT MC MR SM",
        28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
        29: "BR EG PS QA UA",
        30: "JO KW MU YE",
        31: "MT SC",
        32: "LC",
        33: "RU",
    }.items()
    for country in countries.split()
}
_IBAN_BODIES = {
    length: re.compile(rf"(?:{_GAP}?[0-9A-Za-z]){{{length - 4}}}{_END}")
    for length in set(_IBAN_LENGTHS.values())
}
_PHONE = re.compile(
    r"(?=[+(\d])(?<![0-9A-Za-z.+-])(?:"
    r"(?!\+\d{1,15}\.\d\d?(?![\d.]))"  # an amount
    r"\+[1-9](?:[ \u00a0().-]{0,2}\d){7,14}"
    r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"
    r"|(?<!\d )(?:\(0[1-9]\d{0,3}\) ?|0[1-9]\d{0,3}[ -])\d{3,4}[ -]?\d{3,4}"
    r"|(?<!\d )0[1-9](?:[ .]\d\d){4}"
    r")(?![0-9A-Za-z]|-\d)",
    re.ASCII,
)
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
_DOUBLED = str.maketrans("0123456789", "0246813579")
_SEPARATORS = str.maketrans("", "", " \u00a0\u202f-")
_LETTER_VALUES = {ord("A") + index: str(10 + index) for index in range(26)}


def matches_of(*patterns: re.Pattern[str]) -> Finder:
    def find(text: str) -> Iterator[tuple[int, int]]:
        for pattern in patterns:
            yield from (found.span() for found in pattern.finditer(text) if found.group())

    return find


def _passes_luhn(number: str) -> bool:
    digits = number.translate(_SEPARATORS)
    summed = (digits[::-2] + digits[-2::-2].translate(_DOUBLED)).encode()
    return (sum(summed) - ord("0") * len(summed)) % 10 == 0


def _cards(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while found := _CARD.search(text, position):
        start = found.start()
        # Three more digits are the end of a long number, or else its security code.
        ends = (found.end(), found.start("tail")) if found["tail"] else (found.end(),)
        end = next((end for end in ends if _passes_luhn(text[start:end])), None)
        position = end or start + 4
        if end:
            yield start, end


def _ibans(text: str) -> Iterator[tuple[int, int]]:
    for head in _IBAN.finditer(text):
        length = _IBAN_LENGTHS.get(head[1].upper())
        if length and (body := _IBAN_BODIES[length].match(text, head.end())):
            rotated = (body[0] + head[0]).translate(_SEPARATORS).upper()
            if int(rotated.translate(_LETTER_VALUES)) % 97 == 1:
                yield head.start(), body.end()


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
        is_wide = not text.isascii() and _FULL_WIDTH.search(text)
        return find(text.translate(_NARROWED) if is_wide else text)

    return found


FINDERS: dict[str, Finder] = {
    "email": _in_any_width(_emails),
    "phone": _in_any_width(matches_of(_PHONE)),
    "card": _in_any_width(_cards),
    "iban": _in_any_width(_ibans),
    "secret": _secrets,
    "ssn": _in_any_width(matches_of(_SSN)),
}
