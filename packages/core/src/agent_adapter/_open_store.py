"""Opening a store by its URL."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Literal, cast, get_args, overload

from agent_adapter._plugins import STORES, load_plugin, plugin_names
from agent_adapter.errors import ConfigError

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalStore
    from agent_adapter.cache import CachePort
    from agent_adapter.cost import LedgerPort
    from agent_adapter.exec.checkpoints import CheckpointStore
    from agent_adapter.hooks.builtin.budgets import BudgetStore

StoreKind = Literal["approvals", "checkpoints", "budgets", "cache", "ledger"]
_Location = str | os.PathLike[str]

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+._-]*)://(.*)", re.DOTALL)
# A mistyped URL or a connection string must not become a file with a password in its name.
_NOT_A_PATH = re.compile(r"(?i)://|^\s*[\w+.-]{2,}:/|^[\w+.-]*:(?![/\\]).*@|password\s*=")
_IN_CORE = {  # kind -> its module, memory class and SQLite class
    "approvals": ("approval", "MemoryApprovalStore", "SQLiteApprovalStore"),
    "checkpoints": ("exec.checkpoints", "MemoryCheckpointStore", "SQLiteCheckpointStore"),
    "budgets": ("hooks.builtin.budgets", "MemoryBudgetStore", "SQLiteBudgetStore"),
    "cache": ("cache", "MemoryCache", ""),
    "ledger": ("cost", "Ledger", ""),
}


@overload
def open_store(url: _Location, kind: Literal["approvals"]) -> ApprovalStore: ...
@overload
def open_store(url: _Location, kind: Literal["checkpoints"]) -> CheckpointStore: ...
@overload
def open_store(url: _Location, kind: Literal["budgets"]) -> BudgetStore: ...
@overload
def open_store(url: _Location, kind: Literal["cache"]) -> CachePort: ...
@overload
def open_store(url: _Location, kind: Literal["ledger"]) -> LedgerPort: ...
def open_store(url: _Location, kind: StoreKind) -> object:
    """The store of `kind` at `url`; a server is first contacted when the store is used.

    Args:
        url: `memory://`, `sqlite:///path`, a bare path, or a URL whose scheme an installed
            distribution serves, such as `redis://`, `postgresql://` or `dynamodb://`.
        kind: What the store is to keep.
    """
    if kind not in get_args(StoreKind):
        # Not echoed: with the arguments swapped, it is the URL.
        raise ConfigError(f"open_store(url, kind) takes a kind among {list(_IN_CORE)}")
    if isinstance(url, os.PathLike):
        return _open_file(os.fspath(url), kind)
    if not isinstance(url, str):
        raise ConfigError(f"a store's URL is a string or a path, got {type(url).__name__}")
    if (parts := _URL.fullmatch(url.strip())) is None:
        if _NOT_A_PATH.search(url):
            raise ConfigError("a store's URL starts with `scheme://`; pass a Path for an odd file")
        return _open_file(url, kind)
    scheme, rest = parts[1].lower(), parts[2]
    if scheme == "memory":
        if rest:
            raise ConfigError("write `memory://` alone: each use of it opens a new, empty store")
        module, name, _ = _IN_CORE[kind]
        return _core_class(module, name)()
    if scheme == "sqlite":
        if not rest.startswith("/") or "?" in rest:
            raise ConfigError("write sqlite:///relative.db or sqlite:////absolute.db, no options")
        return _open_file(rest[1:], kind)
    return _open_plugin(scheme, rest, kind)


def unsupported_kind(store: str, kind: str, kinds: Iterable[str]) -> ConfigError:
    """The error for a kind that `store` does not keep."""
    return ConfigError(f"{store} has no {kind!r} store: it keeps {', '.join(kinds)}")


def _open_file(path: str, kind: StoreKind) -> object:
    if kind == "ledger":
        return _open_plugin("sqlite+aiosqlite", f"/{path}", kind)
    module, _, name = _IN_CORE[kind]
    if not name:
        raise unsupported_kind("SQLite", kind, [other for other in _IN_CORE if other != kind])
    return _core_class(module, name)(path)


def _core_class(module: str, name: str) -> Callable[..., object]:
    return cast("Callable[..., object]", getattr(import_module(f"agent_adapter.{module}"), name))


def _open_plugin(scheme: str, rest: str, kind: StoreKind) -> object:
    # `postgresql+asyncpg` is served by `postgresql`, unless it has an entry of its own.
    is_whole = scheme in plugin_names(STORES) or scheme.startswith("sqlite+")
    opener = load_plugin(STORES, scheme if is_whole else scheme.split("+")[0], what="store scheme")
    return cast("Callable[[str, str], object]", opener)(f"{scheme}://{rest}", kind)
