"""Checking installed versions against the ranges that a distribution declares."""

from __future__ import annotations

import re
from importlib import metadata

from agent_adapter.errors import IntegrationError

_REQUIREMENT = re.compile(r"([\w.-]+)\s*(?:\[.*\])?\s*\(?([^;()]*)\)?")
_BOUND = re.compile(r"(>=|<)\s*(\d[\d.]*)")


def _release(version: str) -> tuple[int, ...]:
    digits = re.match(r"[\d.]*", version)
    numbers = [int(part) for part in (digits[0] if digits else "").split(".") if part]
    return (*numbers, *[0] * (6 - len(numbers)))


def require_supported(distribution: metadata.Distribution) -> None:
    """An installer only warns when a later install moves a dependency out of its range."""
    for requirement in distribution.requires or ():
        if (parsed := _REQUIREMENT.fullmatch(requirement)) is None:  # it has a marker
            continue
        name, bounds = parsed[1], sorted(_BOUND.findall(parsed[2]), reverse=True)
        try:
            installed = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue  # importing it gives the better error
        if any((_release(installed) >= _release(at)) != (sign == ">=") for sign, at in bounds):
            wanted = ",".join(sign + at for sign, at in bounds)
            raise IntegrationError(
                f"{name} {installed} is outside the supported range of {distribution.name} "
                f'({wanted}): run `pip install "{name}{wanted}"`'
            )
