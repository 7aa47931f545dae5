"""Bearer tokens."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import sha256
from typing import Generic, TypeVar

from agent_adapter.errors import ConfigError

T = TypeVar("T")


def bearer_token(authorization: str | None) -> str | None:
    """The token in the value of an Authorization header, if it has one."""
    scheme, _, token = (authorization or "").strip().partition(" ")
    return (token.strip() or None) if scheme.lower() == "bearer" else None


class TokenTable(Generic[T]):
    """Token -> caller. It holds only digests, so neither a lookup's time nor a repr tells one."""

    def __init__(self, tokens: Mapping[str, T]) -> None:
        if not all(isinstance(token, str) and token.split() == [token] for token in tokens):
            raise ConfigError(
                "each token must be text with no spaces, and not empty; "
                "check that the variable or secret that it comes from is set"
            )
        self._callers = {_digest(token): caller for token, caller in tokens.items()}

    def get(self, token: str | None) -> T | None:
        """The caller that `token` stands for, or None."""
        return self._callers.get(_digest(token)) if token else None


def _digest(token: str) -> bytes:
    return sha256(token.encode("utf-8", "surrogatepass")).digest()
