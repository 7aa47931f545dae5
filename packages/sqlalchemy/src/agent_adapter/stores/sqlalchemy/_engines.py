"""Making an engine from a URL."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import URL, NullPool, make_url
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.files import create_private
from agent_adapter.stores.base import accepts_data_loss

from ._libpq import for_asyncpg

EngineSource = str | Callable[[], AsyncEngine]
_DEFAULT_DRIVERS = {
    "postgres": "postgresql+asyncpg",
    "postgresql": "postgresql+asyncpg",
    "sqlite": "sqlite+aiosqlite",
}


def engine_factory(source: EngineSource, *, pre_ping: bool) -> Callable[[], AsyncEngine]:
    """What makes an engine for each event loop; a URL is checked now, without connecting."""
    if isinstance(source, str):
        return _factory_for(accepts_data_loss(source)[0], pre_ping)
    if not callable(source):
        raise ConfigError(
            "engine is a URL, or a function that makes an engine for each event loop: "
            f"lambda: create_async_engine(...); got {type(source).__name__}"
        )
    return lambda: _checked(source())


def _checked(engine: object) -> AsyncEngine:
    if not isinstance(engine, AsyncEngine) or engine.name not in ("postgresql", "sqlite"):
        raise ConfigError("the engine must be an AsyncEngine for Postgres or SQLite")
    return engine


def _factory_for(text: str, pre_ping: bool) -> Callable[[], AsyncEngine]:
    try:
        url, options = _configured(make_url(text), pre_ping)
        _checked(create_async_engine(url, **options))
    except ModuleNotFoundError as error:
        message = f"this database URL needs the driver {error.name!r}: install it with pip"
        raise MissingDependency(message) from error
    except ConfigError:
        raise
    except (SQLAlchemyError, ValueError):
        # Not chained: its text can quote the password.
        raise ConfigError(
            "a database URL is postgresql[+async driver]://user:password@host[:port]/database, "
            "with special characters percent-encoded, or sqlite+aiosqlite:///path"
        ) from None
    return lambda: create_async_engine(url, **options)


def _configured(url: URL, pre_ping: bool) -> tuple[URL, dict[str, Any]]:
    url = url.set(drivername=_DEFAULT_DRIVERS.get(url.drivername, url.drivername))
    if "@" in (url.host or ""):  # the rest of a password, which a connection error would show
        raise ValueError
    # Parameters hold tool arguments, which errors never echo.
    options: dict[str, Any] = {"hide_parameters": True}
    if url.get_backend_name() == "sqlite":
        # No pool: a SQLite connection that crosses a fork breaks the file's locks.
        options |= {"poolclass": NullPool, "connect_args": {"timeout": 30}}
        return url.set(database=_private_file(url.database)), options
    if url.drivername == "postgresql+asyncpg":
        url, options["connect_args"] = for_asyncpg(url)
    return url, options | {"pool_pre_ping": pre_ping}


def _private_file(name: str | None) -> str:
    if not name or name == ":memory:" or name.startswith("file:"):
        raise ConfigError("a SQLite store needs a plain file path; or use the memory store")
    path = Path(name).expanduser().absolute()
    try:
        create_private(path)
    except OSError as error:
        raise ConfigError(f"cannot create {path}: {error.strerror}") from error
    return str(path)
