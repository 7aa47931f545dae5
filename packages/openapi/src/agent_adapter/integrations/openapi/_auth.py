"""Credentials, and how they go into a request."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, MutableMapping

from agent_adapter import ToolContext
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.runtime import call_off_loop

TokenSource = str | Callable[[], str | Awaitable[str]]
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Auth(ABC):
    """A way to sign a request; subclass it for another."""

    @abstractmethod
    async def apply(
        self, headers: MutableMapping[str, str], params: MutableMapping[str, str]
    ) -> None:
        """Put the credentials into one request's `headers` or query `params`.

        Args:
            headers: The request's headers.
            params: Its query parameters.
        """

    async def renew(self) -> bool:
        """Called after a 401 to what `credentials` gave; true sends the request once more."""
        return False


Credentials = Callable[
    [ToolContext], Auth | Mapping[str, str] | Awaitable[Auth | Mapping[str, str] | None] | None
]


@checks_types
class BearerAuth(Auth):
    """A bearer token.

    Args:
        token: The token, or a function that is asked for it at each call; sync or async.
    """

    def __init__(self, token: TokenSource) -> None:
        self._token = token if callable(token) else _secret("the bearer token", token)

    async def apply(
        self, headers: MutableMapping[str, str], params: MutableMapping[str, str]
    ) -> None:
        token = await call_off_loop(self._token) if callable(self._token) else self._token
        headers["Authorization"] = f"Bearer {_secret('the bearer token', token)}"


@checks_types
class HeaderAuth(Auth):
    """A header that is the same in each request, such as `X-API-Key` or `Cookie`.

    Args:
        name: The header's name.
        value: Its value.
    """

    def __init__(self, name: str, value: str) -> None:
        self.name, self._value = name, header_value(name, value)

    async def apply(
        self, headers: MutableMapping[str, str], params: MutableMapping[str, str]
    ) -> None:
        headers[self.name] = self._value


@checks_types
class QueryAuth(Auth):
    """A query parameter that is the same in each request, such as `api_key`.

    Args:
        name: The parameter's name.
        value: Its value.
    """

    def __init__(self, name: str, value: str) -> None:
        self.name = _secret("the query parameter's name", name)
        self._value = _secret(f"the value of query parameter {name!r}", value)

    async def apply(
        self, headers: MutableMapping[str, str], params: MutableMapping[str, str]
    ) -> None:
        params[self.name] = self._value


def header_value(name: object, value: object) -> str:
    if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
        raise ConfigError("a header's name has only letters, digits and '-', with no ':' or space")
    return _secret(f"the value of header {name!r}", value)


def _secret(what: str, value: object) -> str:
    # A key that was read from a file ends in a line break.
    if not isinstance(value, str) or not value.strip() or CONTROL.search(value.strip()):
        got = "" if isinstance(value, str) else f", got {type(value).__name__}"
        raise ConfigError(f"{what} must be one line of text that is not empty{got}")
    return value.strip()
