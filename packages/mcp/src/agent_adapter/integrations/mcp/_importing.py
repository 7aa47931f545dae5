"""Registering the tools of an MCP server."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from mcp import Client, StdioServerParameters
from mcp.types import Tool, ToolAnnotations

from agent_adapter import Registry, ToolSpec, spec_from_schema
from agent_adapter.authoring import checks_types, require_type, suggestion
from agent_adapter.errors import ConfigError, ToolDefinitionError, ToolNotFound

from ._client import Credentials, ManagedClient
from ._listing import list_mcp_tools
from ._remote import CONTEXT, RemoteTool
from ._tools import unwrapped

if TYPE_CHECKING:
    from agent_adapter.authoring import ImportOptions

_log = logging.getLogger("agent_adapter.mcp")


@checks_types
async def import_mcp(
    registry: Registry,
    client: Client,
    *,
    prefix: str = "",
    names: Iterable[str] | None = None,
    send_ids: bool = False,
    credentials: Credentials | None = None,
    pinned: Iterable[Tool] | None = None,
    **policy: Unpack[ImportOptions],
) -> list[ToolSpec]:
    """Register the tools of an open client. They work while it is open.

    A tool that cannot be used is left out with a warning, unless it was asked for by name.

    Args:
        registry: Gets the tools.
        client: Best from `mcp_client`; a plain `mcp.Client` is one connection, for every user.
        prefix: Goes before each name.
        names: The server's names of the tools to take; by default, all.
        send_ids: Send each call's run and call id, by which our servers find a parked call.
        credentials: Gets each call's `ToolContext`, and returns that user's headers or
            `httpx2.Auth`, or their environment for a stdio server; None refuses the call.
        pinned: Definitions that you have checked, to register in place of the server's list. Each
            call first lists the tools on its own connection, and is refused if its own differs.
        **policy: Options of `ToolSpec`, such as `confirm` or `tags`. `effects` and `idempotent`
            come from the server's annotations unless they are given here.

    Raises:
        ToolNotFound: The server has no tool with one of the `names`.
        ToolDefinitionError: A tool that was asked for by name cannot be used.
    """
    require_type("registry", registry, Registry)
    if credentials is not None:
        _check_credentials(credentials, client, policy)
    require_type("client", client, Client)
    is_pinned = pinned is not None
    tools = await list_mcp_tools(client) if pinned is None else {t.name: t for t in pinned}
    if names is not None:
        chosen = [names] if isinstance(names, str) else list(names)
        for name in (name for name in chosen if name not in tools):
            known = f"{list(tools)[:50]}{suggestion(name, tools)}"
            raise ToolNotFound(f"the server has no tool {name!r}; it has {known}", tool=name)
        tools = {name: tools[name] for name in chosen}
    specs, problems = [], []
    for name, tool in tools.items():
        inner = unwrapped(tool.output_schema)
        options = {"output_schema": inner or tool.output_schema, **_hinted(tool), **policy}
        repeatable = options["effects"] == "read" or options["idempotent"] is True
        remote = RemoteTool(
            client, tool, inner is not None, repeatable, send_ids, credentials, is_pinned
        )
        about = (tool.description or "").strip() or tool.title or name
        try:
            spec = spec_from_schema(
                prefix + name, about, tool.input_schema, remote, context_param=CONTEXT, **options
            )
        except ToolDefinitionError as error:
            problems += [f"{name!r}: {problem}" for problem in error.problems]
        else:
            specs.append(spec)
    if problems and specs and names is None and not is_pinned:
        _log.warning("some of an MCP server's tools are left out: %r", problems)
    elif problems:
        message = "cannot import these tools (names= can leave them out)"
        raise ToolDefinitionError(message, problems=problems)
    return registry.add_many(specs)


def _check_credentials(credentials: object, client: Client, policy: Mapping[str, Any]) -> None:
    if not callable(credentials):
        raise ConfigError(
            "credentials must be a function of the ToolContext; "
            "headers that are the same for everyone go in mcp_client(headers=)"
        )
    if not (
        isinstance(client, ManagedClient) and isinstance(client.server, str | StdioServerParameters)
    ):
        raise ConfigError("credentials= needs an mcp_client() of a URL or of a stdio server")
    if policy.get("cache_scope") == "global":
        raise ConfigError(
            "cache_scope='global' would share between users what their credentials fetched; "
            "use 'run' or 'thread'"
        )


def _hinted(tool: Tool) -> dict[str, Any]:
    """As in the protocol, a tool may destroy things unless it says otherwise."""
    hints = tool.annotations or ToolAnnotations()
    effects = "write" if hints.destructive_hint is False else "destructive"
    return {
        "effects": "read" if hints.read_only_hint else effects,
        "idempotent": hints.idempotent_hint,
    }
