"""Whether a path, a URL or a text is among those that a rule names."""

from __future__ import annotations

import ipaddress
import os
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from .values import Undecided

_MAX_PATH = 4096
_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
# Clients disagree on what these mean, so the host that we read may not be the one that they call.
_AMBIGUOUS_URL = re.compile(r"[\x00-\x20\x7f\\]")
_HOST = re.compile(r"[a-z0-9_.-]+")
_ONE_ADDRESS = re.compile(r"[^\s@,;<>()\"\\:%!]+@[^\s@,;<>()\"\\:%!]+")


def is_under(path: str, folders: Sequence[str], base: str, own_folder: Path) -> bool:
    """Whether `path` is one of `folders` or inside one, once `..` and links are resolved.

    A relative path starts at `base`, and a relative folder at `own_folder`.
    """
    # One program expands these, and another takes them for a file's name.
    is_ambiguous = path.startswith(("~", "$")) or _HAS_SCHEME.match(path)
    if not path or is_ambiguous or "\0" in path or len(path) > _MAX_PATH:
        raise Undecided("the path is empty, too long, or starts with ~, $ or a URL's scheme")
    try:
        whole = Path(base, path)
        roots = [os.path.realpath(own_folder / Path(folder).expanduser()) for folder in folders]
        # The system resolves a link before the `..` after it, and many tools do it the other way.
        readings = {os.path.realpath(whole), os.path.realpath(os.path.normpath(whole))}
    except (OSError, ValueError, RuntimeError):
        raise Undecided("the path cannot be resolved") from None
    answers = {any(Path(real).is_relative_to(root) for root in roots) for real in readings}
    if len(answers) > 1:
        raise Undecided("the path has .. after a link, which programs resolve in different ways")
    return answers.pop()


def is_host_in(url: str, patterns: Sequence[str]) -> bool:
    """Whether a URL's host, or a bare host, is in `patterns`: names, globs and networks."""
    host = _host_of(url)
    address = _address(host)
    for pattern in patterns:
        with suppress(ValueError):
            network = ipaddress.ip_network(pattern.strip("[]"), strict=False)
            if address is not None and address in network:
                return True
        if fnmatchcase(host if address is None else str(address), host_pattern(pattern)):
            return True
    return False


def host_pattern(pattern: str) -> str:
    with suppress(UnicodeError):
        pattern = pattern.encode("idna").decode()
    return pattern.lower().removesuffix(".")


def does_match(text: str, patterns: Sequence[str]) -> bool:
    """Whether the whole text matches a glob. One with an @ is for one mail address, in any case."""
    is_several = False
    for pattern in patterns:
        if "@" not in pattern or "@" not in text:
            if fnmatchcase(text, pattern):
                return True
        elif not _ONE_ADDRESS.fullmatch(text):
            is_several = True  # `*` would let `eve@evil.test, ann` through
        elif fnmatchcase(text.lower().removesuffix("."), pattern.lower()):
            return True
    if is_several:
        raise Undecided("the text is not one plain mail address")
    return False


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url if _HAS_SCHEME.match(url) or url.startswith("//") else f"//{url}")
        host, _ = parts.hostname or "", parts.port
        has_userinfo_alone = "@" in parts.netloc and not parts.scheme
        if (
            not _AMBIGUOUS_URL.search(url)
            and not has_userinfo_alone
            and parts.netloc.count("@") < 2
        ):
            if ":" in host:
                return str(ipaddress.IPv6Address(host))
            # The two standards for such names disagree on these letters.
            if not {*host} & {*"ßς\u200c\u200d"}:
                host = host.encode("idna").decode().lower().removesuffix(".")
                if _HOST.fullmatch(host):
                    return host
    except ValueError:
        pass
    raise Undecided("the URL has no host that every client would read the same way")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    if ":" in host:
        return (address := ipaddress.IPv6Address(host)).ipv4_mapped or address
    try:
        return ipaddress.IPv4Address(socket.inet_aton(host))  # also 0x7f.1 and 2130706433
    except OSError:
        return None
