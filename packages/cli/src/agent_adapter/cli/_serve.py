"""`agent-adapter serve`."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

import click

import agent_adapter as aa
from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.integrations.base.serving import (
    TokenTable,
    bearer_token,
    is_loopback,
    tokens_from_env,
)

from ._references import load_executor
from ._state import on_state, state_option

_GRACE_S = 30


@click.command()
@click.argument("reference", metavar="MODULE:REGISTRY")
@click.option("--mcp", type=click.Choice(["stdio", "http"]), help="Serve MCP alone.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs tokens.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--allow-anonymous", is_flag=True, help="Serve this machine, with no tokens.")
@state_option
@click.option("--approvals", envvar="AA_APPROVALS", metavar="URL", help="Park calls here instead.")
@click.option(
    "--approval-wait",
    default=0.0,
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="Hold a parked MCP call open for its decision.",
)
def serve(
    reference: str,
    mcp: str | None,
    host: str,
    port: int,
    allow_anonymous: bool,
    state: str | None,
    approvals: str | None,
    approval_wait: float,
) -> None:
    """Serve the tools as an HTTP API, with MCP at /mcp.

    Over HTTP, AGENT_ADAPTER_TOKENS holds the bearer tokens, as TOKEN=ID,TOKEN=ID+SCOPE+SCOPE.
    """
    with redirect_stdout(sys.stderr):  # over stdio, a print on import would reach the client
        executor = load_executor(reference)
    executor = on_state(executor, state, approvals)
    if allow_anonymous and not is_loopback(host):
        raise ConfigError(f"--allow-anonymous serves only this machine: use tokens for {host!r}")
    options = {"approval_wait_s": approval_wait}
    with suppress(KeyboardInterrupt):
        if mcp == "stdio":
            _mcp_on_stdio(executor, options)
        else:
            (_mcp_on_http if mcp else _api)(executor, options, host, port, allow_anonymous)


@contextmanager
def _needing(extra: str, needed_by: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra(extra, needed_by) from error


def _api(
    executor: aa.Executor, options: dict[str, Any], host: str, port: int, anonymous: bool
) -> None:
    with _needing("server", "the HTTP API (`--mcp stdio` and `--mcp http` serve MCP alone)"):
        import agent_adapter.server as server  # `from` would raise a plain ImportError
    tokens = tokens_from_env(anonymous)
    app = server.create_app(
        executor.registry,
        executor=executor,
        mcp_options=options,
        authenticate=server.bearer_auth(tokens) if tokens else None,
        allow_anonymous=anonymous,
    )
    server.serve(app, host=host, port=port)


def _mcp_on_http(
    executor: aa.Executor, options: dict[str, Any], host: str, port: int, anonymous: bool
) -> None:
    with _needing("mcp", "`--mcp`"):
        import uvicorn

        from agent_adapter.integrations.mcp import streamable_http_app
    if tokens := tokens_from_env(anonymous):
        table = TokenTable(tokens)

        def caller(request: Any) -> aa.Principal | None:
            return table.get(bearer_token(request.request.headers.get("authorization")))

        options = {**options, "principal": caller}
    app = streamable_http_app(executor.registry, executor=executor, **options)
    try:
        uvicorn.run(app, host=host, port=port, access_log=False, timeout_graceful_shutdown=_GRACE_S)
    except SystemExit as error:  # its exit code is ours for a parked call
        raise ConfigError(f"cannot start on {host}:{port}; the log above has the cause") from error


def _mcp_on_stdio(executor: aa.Executor, options: dict[str, Any]) -> None:
    with _needing("mcp", "`--mcp`"):
        from agent_adapter.integrations.mcp import mcp_server, serve_stdio
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the read of stdin cannot be cancelled
    asyncio.run(serve_stdio(mcp_server(executor.registry, executor=executor, **options)))
