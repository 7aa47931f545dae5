"""The JSON files that we write, and that people then commit, merge and edit."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import ValidationError

from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text

from ._faults import Unreadable
from ._json import parse_json

T = TypeVar("T")


def read_stored(
    path: str | os.PathLike[str],
    build: Callable[[dict[str, Any]], T],
    *,
    version: tuple[str, int],
    fix: str,
    error: Callable[[str], Exception] = ConfigError,
) -> T:
    """Read a JSON file that has a format version.

    Args:
        path: The file.
        build: Makes the result from the file's object. It may raise `KeyError` or pydantic's
            `ValidationError`.
        version: The key that holds the format, and the format that `build` reads.
        fix: What to do about a damaged file.
        error: Makes the exception for any fault, from a message that names the cause.
    """
    text, (key, known) = read_text(path, error=error), version
    try:
        if not isinstance(stored := parse_json(text), dict):
            raise Unreadable("it is not a JSON object" if text.strip() else "it is empty")
        if type(found := stored[key]) is int and found > known:
            raise error(f"{path} has format {found}, not {known}: upgrade Agent Adapter")
        if found not in (known, str(known)):
            raise Unreadable(f"{key!r} must be {known}")
        return build(stored)
    except Unreadable as fault:
        cause = f"line {fault.line}: {fault}" if fault.line else str(fault)
    except KeyError as missing:
        cause = f"it has no {missing}"
    except ValidationError as faults:
        first = faults.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'its content'}: {first['msg']}"
    raise error(f"{path} is damaged ({cause}): {fix}")
