"""Bearer tokens."""

from __future__ import annotations

import os
from collections.abc import Mapping
from hashlib import sha256
from typing import Generic, TypeVar

from agent_adapter import Principal
from agent_adapter.errors import ConfigError

T = TypeVar("T")
_VARIABLE = "AGENT_ADAPTER_TOKENS"
_FORMAT = "TOKEN=ID or TOKEN=ID+SCOPE+SCOPE, with commas between"


def bearer_token(authorization: str | None) -> str | None:
    """The token in the value of an Authorization header, if it has one.

    Args:
        authorization: The header's value, if the request has it.
    """
    scheme, _, token = (authorization or "").strip().partition(" ")
    return (token.strip() or None) if scheme.lower() == "bearer" else None


class TokenTable(Generic[T]):
    """Token -> caller. It holds only digests, so neither a lookup's time nor a repr tells one.

    Args:
        tokens: The caller for each token.

    Raises:
        ConfigError: A token is empty, or holds a space.
    """

    def __init__(self, tokens: Mapping[str, T]) -> None:
        if not all(isinstance(token, str) and token.split() == [token] for token in tokens):
            raise ConfigError(
                "each token must be text with no spaces, and not empty; "
                "check that the variable or secret that it comes from is set"
            )
        self._callers = {_digest(token): caller for token, caller in tokens.items()}

    def get(self, token: str | None) -> T | None:
        """The caller that `token` stands for, or None.

        Args:
            token: What a request brought, if anything.
        """
        return self._callers.get(_digest(token)) if token else None


def tokens_from_env(allow_anonymous: bool) -> dict[str, Principal]:
    """Token -> caller, from `AGENT_ADAPTER_TOKENS`; a command takes them or `--allow-anonymous`.

    Args:
        allow_anonymous: Whether the command was given `--allow-anonymous`.

    Raises:
        ConfigError: There are both tokens and that flag, or neither, or an entry is malformed.
    """
    entries = filter(None, map(str.strip, os.environ.get(_VARIABLE, "").split(",")))
    principals = {}
    for place, entry in enumerate(entries, 1):
        token, _, caller = entry.rpartition("=")  # the last one, since base64 ends in them
        name, *scopes = caller.split("+")
        if not (token and name) or token in principals:
            # Not quoted, since it holds a secret.
            raise ConfigError(f"entry {place} of {_VARIABLE} is a repeat, or not {_FORMAT}")
        principals[token] = Principal(name, frozenset(scopes), _claims_in(scopes))
    if principals and allow_anonymous:
        raise ConfigError(f"{_VARIABLE} is set: unset it, or leave --allow-anonymous out")
    if not (principals or allow_anonymous):
        raise ConfigError(f"set {_VARIABLE} ({_FORMAT}), or pass --allow-anonymous")
    return principals


def _claims_in(scopes: list[str]) -> dict[str, list[str]]:
    """The teams and groups that policies select by, from scopes such as `team:support`."""
    found = {
        claim: [scope.removeprefix(mark) for scope in scopes if scope.startswith(mark)]
        for claim, mark in (("team", "team:"), ("groups", "group:"))
    }
    return {claim: names for claim, names in found.items() if names}


def _digest(token: str) -> bytes:
    return sha256(token.encode("utf-8", "surrogatepass")).digest()
