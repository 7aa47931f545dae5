"""Opening a state store from the one setting that names it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import cast

from agent_adapter.errors import ConfigError

from ._memory import MemoryStateStore
from ._port import StateStore

StateLike = str | os.PathLike[str] | StateStore
"""A file's path, a store's URL, or a store."""

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+._-]*)://(.*)", re.DOTALL)
# A mistyped URL or a connection string must not become a file with a password in its name.
_NOT_A_PATH = re.compile(r"(?i)://|^\s*[\w+.-]{2,}:/|^[\w+.-]*:(?![/\\]).*@|password\s*=")


def open_state(state: StateLike) -> StateStore:
    """The store that `state` names; a server is first contacted when the store is used.

    Args:
        state: A file's path, a store's URL or a store.

    Raises:
        ConfigError: It is none of those.
    """
    if not isinstance(state, str | os.PathLike):
        if isinstance(state, type) or not isinstance(state, StateStore):
            raise ConfigError(
                "state must be a file's path, a store's URL or a StateStore, "
                f"got {type(state).__name__}"
            )
        return state
    scheme, rest = located(state)
    if scheme == "memory":
        return MemoryStateStore()
    if scheme == "sqlite":
        from ._sqlite import SQLiteStateStore

        return SQLiteStateStore(rest)
    return cast("StateStore", open_plugin(scheme, rest, "state"))


def located(url: str | os.PathLike[str]) -> tuple[str, str]:
    """A URL's scheme and what follows it; for a file, "sqlite" and its path."""
    if isinstance(url, os.PathLike):
        return "sqlite", os.fspath(url)
    if not isinstance(url, str):
        raise ConfigError(f"a store's URL is a string or a path, got {type(url).__name__}")
    if (parts := _URL.fullmatch(url.strip())) is None:
        if _NOT_A_PATH.search(url):
            raise ConfigError("a store's URL starts with `scheme://`; pass a Path for an odd file")
        return "sqlite", url
    scheme, rest = parts[1].lower(), parts[2]
    if scheme == "memory" and rest:
        raise ConfigError("write `memory://` alone: each use of it opens a new, empty store")
    if scheme == "sqlite" and (not rest.startswith("/") or "?" in rest):
        raise ConfigError("write sqlite:///relative.db or sqlite:////absolute.db, no options")
    return scheme, rest[1:] if scheme == "sqlite" else rest


def open_plugin(scheme: str, rest: str, kind: str) -> object:
    from agent_adapter._plugins import STORES, load_plugin, plugin_names

    # `postgresql+asyncpg` is served by `postgresql`, unless it has an entry of its own.
    is_whole = scheme in plugin_names(STORES) or scheme.startswith("sqlite+")
    opener = load_plugin(STORES, scheme if is_whole else scheme.split("+")[0], what="store scheme")
    return cast("Callable[[str, str], object]", opener)(f"{scheme}://{rest}", kind)


def accepts_data_loss(url: str) -> tuple[str, bool]:
    """`url` without its option `accept_data_loss`, and whether that was true.

    Args:
        url: A store's URL.

    Raises:
        ConfigError: The option is neither true nor false.
    """
    base, _, query = url.partition("?")
    options = [option.partition("=") for option in query.split("&") if option]
    values = {value.lower() for name, _, value in options if name == "accept_data_loss"}
    if not (values <= {"true", "1", "yes"} or values <= {"false", "0", "no"}):
        raise ConfigError("a store's URL takes accept_data_loss=true or accept_data_loss=false")
    others = "&".join("".join(option) for option in options if option[0] != "accept_data_loss")
    return f"{base}?{others}" if others else base, bool(values & {"true", "1", "yes"})


def may_lose_data(server: str, fixes: list[str]) -> ConfigError:
    """The refusal of a server that can lose writes that it has acknowledged.

    Args:
        server: The server's name, for the error.
        fixes: The settings that would make it safe.
    """
    return ConfigError(
        f"{server} can lose writes that it has acknowledged, and then a used approval runs again "
        f"and limits start anew: {', and '.join(fixes)}. To accept that risk, add "
        "?accept_data_loss=true to the store's URL, or pass accept_data_loss=True"
    )
