"""One call's arguments, once they are known to be valid."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class BoundArguments:
    """What `ToolSpec.bind` makes of a call's arguments, for `ToolSpec.invoke`.

    Args:
        json: The arguments as plain JSON, under the names that the model sees.
        keywords: The values that the function gets.
        renew: Makes those values afresh for a retry, since the function may have changed them.
    """

    __slots__ = ("_keywords", "_renew", "_used", "json")

    def __init__(
        self,
        json: dict[str, Any],
        keywords: dict[str, Any],
        renew: Callable[[], dict[str, Any]] | None = None,
    ) -> None:
        self.json = json
        """Plain JSON under the names that the model sees; binding it again gives the same call."""
        self._keywords = keywords
        self._renew = renew
        self._used = False

    def keywords(self) -> dict[str, Any]:
        """The function's keywords; a retry never sees what an earlier attempt did to them."""
        if self._renew is not None:
            if self._used:
                return self._keywords | self._renew()
            self._used = True
        return self._keywords


class NotJson(ValueError):
    """A value cannot be JSON; the message never repeats it."""
