"""Serving a registry from the command line."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from agent_adapter import Executor, Registry, open_store
from agent_adapter.errors import AdapterError, ConfigError
from agent_adapter.integrations.base.serving import tokens_from_env

from ._app import create_app
from ._auth import bearer_auth
from ._ports._key_stores import RedisIdempotencyStore
from ._serve import serve

_ABOUT_STATE = "where workers share parked calls, runs, keys and tasks; by default, AA_STATE"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m agent_adapter.server",
        description="Serve a registry's tools over HTTP and MCP.",
        epilog="AGENT_ADAPTER_TOKENS holds the bearer tokens, as TOKEN=ID,TOKEN=ID+SCOPE+SCOPE.",
    )
    add = parser.add_argument
    add("--registry", required=True, metavar="MODULE:NAME", help="the tools")
    add("--executor", metavar="MODULE:NAME", help="runs them, with its hooks, policy and port")
    add("--state", metavar="FILE|URL", default=os.environ.get("AA_STATE"), help=_ABOUT_STATE)
    add("--approvals", metavar="URL", help="another store, or SQLite file, in which calls wait")
    add("--redis", metavar="URL", help="share keys, runs, events and the ledger between workers")
    add("--host", default="127.0.0.1")
    add("--port", type=int, default=8000)
    add("--prefix", default="", help="comes before every path, such as /v1")
    add("--no-mcp", action="store_true", help="leave out the MCP endpoint")
    add("--allow-anonymous", action="store_true", help="serve this machine, with no tokens")
    given = parser.parse_args(arguments)
    if not 0 <= given.port <= 65535:
        parser.error("--port must be from 0 to 65535")
    try:
        with suppress(KeyboardInterrupt):
            serve(_app_for(given), host=given.host, port=given.port)
    except AdapterError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _app_for(given: argparse.Namespace) -> Any:
    options: dict[str, Any] = {"prefix": given.prefix, "mcp": not given.no_mcp}
    if tokens := tokens_from_env(given.allow_anonymous):
        options["authenticate"] = bearer_auth(tokens)
    else:
        options["allow_anonymous"] = True
    registry = _load("--registry", given.registry, Registry)
    if given.executor:
        options["executor"] = _load("--executor", given.executor, Executor)
    if given.state:
        options["state"] = given.state
    if given.approvals:
        options["approvals"] = open_store(given.approvals, "approvals")
    if given.redis:
        options["idempotency"] = RedisIdempotencyStore(given.redis)
        from agent_adapter.stores.redis import RedisEventStream, RedisLedger

        options["events"] = RedisEventStream(given.redis)
        if getattr(options.get("executor"), "ledger", None) is None:
            options["ledger"] = RedisLedger(given.redis)
    return create_app(registry, **options)


def _load(option: str, target: str, kind: type) -> Any:
    module, _, name = target.partition(":")
    if not (all(part.isidentifier() for part in module.split(".")) and name):
        raise ConfigError(f"{option} takes MODULE:NAME, such as app.tools:registry; got {target!r}")
    try:
        found = getattr(import_module(module), name, None)
    except ModuleNotFoundError as error:
        raise ConfigError(f"{option}: cannot import {module!r} from here: {error}") from error
    if not isinstance(found, kind):
        raise ConfigError(f"{option}: module {module!r} has no {kind.__name__} named {name!r}")
    return found
