"""Arguments as plain JSON data, within limits and with nothing lost.

Unlike the encoder of results, this refuses what it cannot represent: the function must get the
same values whether a call runs now or is stored and resumed.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from ._arguments import NotJson

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
# Python refuses to write longer integers as text.
_MAX_INT_BITS = 14_000


class OverLimit(ValueError):
    """The arguments are too large or too deep.

    Args:
        message: What went wrong, and how to mend it.
        setting: The tool's option that raises the limit.
    """

    def __init__(self, message: str, setting: str) -> None:
        super().__init__(message)
        self.setting = setting


def too_many_bytes(limit: int) -> OverLimit:
    """The error for arguments of more than `limit` bytes."""
    size = f"{limit // 2**20} MiB" if limit % 2**20 == 0 else f"{limit} bytes"
    return OverLimit(f"the arguments are larger than the limit of {size}", "max_argument_bytes")


def too_many_levels(limit: int) -> OverLimit:
    """The error for arguments nested more than `limit` deep."""
    message = f"the arguments are nested deeper than the limit of {limit} levels"
    return OverLimit(message, "max_argument_depth")


def is_unicode(text: str) -> bool:
    """Whether `text` has no lone surrogate, which no store or client could write."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def sort_key(item: Any) -> tuple[float, bytes]:
    """An order for the JSON items of a set that is the same in every process."""
    return (item, b"") if isinstance(item, int | float) else (0, to_json(item))


class JsonCopier:
    """Copies one call's arguments, and stops early once they are certain to be past a limit.

    Args:
        max_bytes: The largest that the arguments may be, as JSON.
        max_depth: How deeply they may be nested.
    """

    def __init__(self, max_bytes: int = MAX_BYTES, max_depth: int = MAX_DEPTH) -> None:
        self._max_bytes = self._remaining = max_bytes
        self._max_depth = max_depth
        self.instances = 0
        """How many models and dataclass instances it has taken apart."""
        self.secrets = 0
        """How many secret values it has revealed."""

    def copy(self, value: Any, level: int = 1) -> Any:
        """`value` as JSON data that shares no container with it.

        Args:
            value: The arguments, or a part of them.
            level: How deep that part lies.

        Raises:
            NotJson: It holds something that JSON cannot.
            OverLimit: It is too large or too deep.
        """
        kind = type(value)
        self._remaining -= len(value) + 1 if kind is str else 1
        if self._remaining < 0:
            raise too_many_bytes(self._max_bytes)
        if kind is str:
            if not (value.isascii() or is_unicode(value)):
                raise NotJson("Input should be valid Unicode text")
        elif kind is dict:
            return self._object(value, level)
        elif kind is float:
            if not math.isfinite(value):
                raise NotJson("Input should be a finite number")
        elif kind is int:
            if value.bit_length() > _MAX_INT_BITS:
                raise NotJson("Input should be a number with fewer digits")
        elif value is not None and kind is not bool:
            return self._container(value, level)
        return value

    def _container(self, value: Any, level: int) -> Any:
        if isinstance(value, (set, frozenset)):
            return sorted(self._container(list(value), level), key=sort_key)
        if not isinstance(value, (dict, list, Mapping)):
            from ._objects import SECRETS, is_instance, simplify

            self.instances += is_instance(value)
            self.secrets += isinstance(value, SECRETS)
            return self.copy(simplify(value), level)
        if not isinstance(value, list):
            return self._object(value, level)
        if level > self._max_depth:
            raise too_many_levels(self._max_depth)
        return [self.copy(item, level + 1) for item in value]

    def _object(self, value: Mapping[Any, Any], level: int) -> dict[str, Any]:
        if level > self._max_depth:
            raise too_many_levels(self._max_depth)
        copied = {}
        for key, item in value.items():
            if type(key) is str and key.isascii():
                self._remaining -= len(key) + 1
            else:
                key = self._key(key)
            copied[key] = self.copy(item, level + 1)
        if len(copied) < len(value):
            raise NotJson("Input should have keys that stay distinct as text")
        return copied

    def _key(self, key: Any) -> str:
        key = self.copy(key)
        if isinstance(key, list | dict) or key is None:
            raise NotJson("Input should have keys that are text or numbers")
        return str(key).lower() if isinstance(key, bool) else str(key)
