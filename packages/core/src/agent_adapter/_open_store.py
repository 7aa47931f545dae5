"""Opening a store by its URL."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Literal, cast, get_args, overload

from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.state._opening import located, open_plugin
from agent_adapter.state._port import StateStore

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalStore
    from agent_adapter.cache import CachePort
    from agent_adapter.cost import LedgerPort
    from agent_adapter.exec.checkpoints import CheckpointStore
    from agent_adapter.hooks.builtin.budgets import BudgetStore

StoreKind = Literal["state", "approvals", "checkpoints", "budgets", "cache", "ledger"]
_Location = str | os.PathLike[str]


_IN_CORE = {  # kind -> its module, memory class and SQLite class
    "state": ("state", "MemoryStateStore", "SQLiteStateStore"),
    "approvals": ("approval", "MemoryApprovalStore", "SQLiteApprovalStore"),
    "checkpoints": ("exec.checkpoints", "MemoryCheckpointStore", "SQLiteCheckpointStore"),
    "budgets": ("hooks.builtin.budgets", "MemoryBudgetStore", "SQLiteBudgetStore"),
    "cache": ("cache", "MemoryCache", ""),
    "ledger": ("cost", "Ledger", ""),
}
_VIEWS = {
    "approvals": "StateApprovalStore",
    "checkpoints": "StateCheckpointStore",
    "budgets": "StateBudgetStore",
}


@overload
def open_store(url: _Location, kind: Literal["state"]) -> StateStore: ...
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

    Raises:
        ConfigError: The kind or the URL's scheme is unknown, or that store does not keep this kind.
    """
    if kind not in get_args(StoreKind):
        # Not echoed: with the arguments swapped, it is the URL.
        raise ConfigError(f"open_store(url, kind) takes a kind among {list(_IN_CORE)}")
    scheme, rest = located(url)
    if scheme == "memory":
        module, name, _ = _IN_CORE[kind]
        return _core_class(module, name)()
    return _open_file(rest, kind) if scheme == "sqlite" else _open_elsewhere(scheme, rest, kind)


def unsupported_kind(store: str, kind: str, kinds: Iterable[str]) -> ConfigError:
    """The error for a kind that `store` does not keep.

    Args:
        store: The back end's name.
        kind: What was asked for.
        kinds: What the back end keeps.
    """
    return ConfigError(f"{store} has no {kind!r} store: it keeps {', '.join(kinds)}")


def _open_elsewhere(scheme: str, rest: str, kind: StoreKind) -> object:
    """A plug-in's own store of `kind`, or else the view on its state store."""
    if kind not in _VIEWS:
        return open_plugin(scheme, rest, kind)
    try:
        store = open_plugin(scheme, rest, kind)
    except (ConfigError, LookupError, ValueError, NotImplementedError) as refusal:
        store = None
        with suppress(ConfigError, LookupError, ValueError, NotImplementedError):
            store = open_plugin(scheme, rest, "state")
        if not isinstance(store, StateStore):
            raise refusal
    store = open_plugin(scheme, rest, "state") if store is None else store
    is_bare = isinstance(store, StateStore)
    return _core_class(_IN_CORE[kind][0], _VIEWS[kind])(store) if is_bare else store


def _open_file(path: str, kind: StoreKind) -> object:
    if kind == "ledger":
        return open_plugin("sqlite+aiosqlite", f"/{path}", kind)
    module, _, name = _IN_CORE[kind]
    if not name:
        raise unsupported_kind("SQLite", kind, [other for other in _IN_CORE if other != kind])
    return _core_class(module, name)(path)


def _core_class(module: str, name: str) -> Callable[..., object]:
    try:
        home = import_module(f"agent_adapter.{module}")
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra("controls", name, module=error.name) from error
    return cast("Callable[..., object]", getattr(home, name))
