"""Finding phone, card and bank numbers.

A pattern of bounded length picks each candidate by how it is written, which keeps the time linear
and leaves timestamps and amounts out. phonenumbers and python-stdnum then judge it. They are
imported on first use, since every process that loads a policy imports this module.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

_GAP = r"[ \u00a0\u202f-]"
_AFTER_ESCAPE = r"(?<=\\[nrt])"  # a line's start in JSON text
_START, _END = rf"(?:(?<![0-9A-Za-z])(?<!\d\.)|{_AFTER_ESCAPE})", r"(?![0-9A-Za-z])"
_FOUR = r"\d{4}"
_CARD = re.compile(
    rf"(?=[3-6]|2[2-7]){_START}{_FOUR}(?:\d{{9,15}}|{_GAP}\d{{6}}{_GAP}\d{{4,5}}"
    rf"|({_GAP}){_FOUR}\1{_FOUR}\1\d{{1,4}}(?P<tail>\1\d{{3}})?"
    # One dot alone is a decimal's, and more or shorter parts are a version's.
    rf"|\.(?:\d{{6}}\.\d{{4,5}}|{_FOUR}\.{_FOUR}\.{_FOUR}(?P<dotted_tail>\.\d{{3}})?)(?!\.\d)"
    # Mixed separators count only outside a longer row of such groups, like a list of ranges.
    rf"|(?<!{_FOUR}{_GAP}{_FOUR})(?:\.{_FOUR}\.{_FOUR}{_GAP}"
    rf"|{_GAP}{_FOUR}(?:{_GAP}{_FOUR}{_GAP}|\.{_FOUR}\.)){_FOUR}(?!\.\d|{_GAP}{_FOUR})){_END}",
    re.ASCII,
)
_IBAN = re.compile(rf"{_START}([A-Za-z]{{2}})\d\d(?={_GAP}?[0-9A-Za-z]{{4}})", re.ASCII)
_PHONE = re.compile(
    rf"(?=[+(\d])(?:(?<![0-9A-Za-z.+-])|(?<=[A-Za-z]{{2}}\.)|{_AFTER_ESCAPE})(?:"
    r"(?!\+\d{1,15}\.\d\d?(?![\d.]))"  # an amount
    r"(?P<international>\+[1-9](?:[ \u00a0().-]{0,2}\d){7,14})"
    r"|(?P<grouped>(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"
    r"|(?<!\d )(?:\(0[1-9]\d{0,3}\) ?|0[1-9]\d{0,3}[ -])\d{3,4}[ -]?\d{3,4}"
    r"|(?<!\d )0[1-9](?:[ .]\d\d){4}"
    r"|(?<!\d )1[3-9]\d[ -]\d{4}[ -]\d{4}(?! \d))"
    # Chinese, Japanese and Korean mobile numbers are written bare, between the words.
    r"|(?<=[\u3040-\u9fff\uac00-\ud7af])(?:1[3-9]\d|0[1789]0)\d{8}(?![元円원]|\.\d)"
    r")(?=(?:(?:x|ext)\d{1,5})?(?![0-9A-Za-z]|-\d))",
    re.ASCII,
)
_LABELLED_PHONE = re.compile(
    r"(?=[cfmptw电電手携전휴])"
    r"(?:(?<![a-z])(?:tel|(?:tele|cell)?phone|mobile|cell|fax|whatsapp)|电话|電話|手[机機]|携帯|전화|휴대폰)"
    r"""(?:[ _]?(?:number|no|号码?|番号|번호))?(?: is)?[ "'.:=\uff1aは是为]{0,4}+"""
    r"(?!\d{4}-\d\d-\d\d)(\(?\d(?:[ ()-]{0,2}\d){8,11})(?![0-9a-z]|[.:-]\d)",
    re.ASCII | re.IGNORECASE,
)
_DIGITS = re.compile("[0-9]+")
# A number with no country code and no usual grouping is tried as one of these countries'.
_REGIONS = ("US", "CN", "JP", "GB", "DE", "FR", "IN", "BR", "ES", "IT", "KR", "MX", "AU")
_SHORTEST, _SHORTEST_UNASSIGNED, _MOST_TRIES = 8, 10, 4
_SEPARATORS = str.maketrans("", "", " \u00a0\u202f-.")


def cards(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while found := _CARD.search(text, position):
        start = found.start()
        # Three more digits are the end of a long number, or else its security code.
        ends = (found.end(), found.start(found.lastgroup)) if found.lastgroup else (found.end(),)
        end = next((end for end in ends if _is_card(text[start:end])), None)
        position = end or start + 4
        if end:
            yield start, end


def _is_card(number: str) -> bool:
    from stdnum import luhn

    return luhn.is_valid(number.translate(_SEPARATORS))


def ibans(text: str) -> Iterator[tuple[int, int]]:
    for head in _IBAN.finditer(text):
        pattern = _iban_body(head[1].upper())
        if pattern and (body := pattern.match(text, head.end())) and _is_iban(head[0] + body[0]):
            yield head.start(), body.end()


@cache
def _iban_body(country: str) -> re.Pattern[str] | None:
    """What follows the check digits, which is of one length in each country."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban", "")  # such as 4!a6!n8!n
    length = sum(map(int, _DIGITS.findall(layout)))
    return re.compile(rf"(?:{_GAP}?[0-9A-Za-z]){{{length}}}{_END}") if length else None


def _is_iban(number: str) -> bool:
    from stdnum import iban

    return iban.is_valid(number.translate(_SEPARATORS), check_country=False)


def phones(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while found := _PHONE.search(text, position):
        start = found.start()
        if found["international"]:
            length = _international_length(found[0])
        else:
            # Its grouping tells a phone number of any country from other figures.
            length = len(found[0]) if found["grouped"] or _is_national(found[0]) else 0
        position = start + (length or 1)
        if length:
            yield start, position
    for found in _LABELLED_PHONE.finditer(text):
        if _is_national(found[1]) or _is_national(found[1].removeprefix("1")):
            yield found.span(1)


def _international_length(candidate: str) -> int:
    """How much of `candidate` is a phone number, since another figure may follow one."""
    import phonenumbers

    digits, readings = "", []
    for group in _DIGITS.finditer(candidate):
        if len(digits := digits + group[0]) >= _SHORTEST:
            readings.append((digits, group.end()))
    unassigned = 0
    for digits, end in reversed(readings[-_MOST_TRIES:]):
        try:
            number = phonenumbers.parse("+" + digits)
        except phonenumbers.NumberParseException:
            break
        if phonenumbers.is_possible_number(number):
            if phonenumbers.is_valid_number(number):
                return end
            # The library's ranges fall behind the real ones, so the right length is enough.
            unassigned = unassigned or (end if len(digits) >= _SHORTEST_UNASSIGNED else 0)
    return unassigned


def _is_national(candidate: str) -> bool:
    import phonenumbers

    national = int("".join(_DIGITS.findall(candidate)))  # without the 0 that is dialled before it
    for region in _REGIONS:  # parsing it for each would take several times as long
        number = phonenumbers.PhoneNumber(phonenumbers.country_code_for_region(region), national)
        if phonenumbers.is_valid_number_for_region(number, region):
            return True
    return False
