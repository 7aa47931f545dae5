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

    Raises:
        ConfigError: By default, when the file cannot be read, is damaged or has a newer format.
    """
    text, (key, known) = read_text(path, error=error), version
    try:
        if not isinstance(stored := parse_json(text), dict):
            cause = "it is not a JSON object" if text.strip() else "it is empty"
        elif (found := stored[key]) in (known, str(known)):
            return build(stored)
        elif type(found) is int and found > known:
            raise error(f"{path} has format {found}, not {known}: upgrade Agent Adapter")
        else:
            cause = f"{key!r} must be {known}"
    except Unreadable as fault:
        cause = f"line {fault.line}: {fault}" if fault.line else str(fault)
    except KeyError as missing:
        cause = f"it has no {missing}"
    except ValidationError as faults:
        first = faults.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'its content'}: {first['msg']}"
    raise error(f"{path} is damaged ({cause}): {fix}")
