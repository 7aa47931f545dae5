"""The tools that a server offers."""

from __future__ import annotations

import logging

from mcp import Client, MCPError
from mcp.types import Tool

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError, IntegrationError

MAX_PAGES = 1000
_log = logging.getLogger("agent_adapter.mcp")


@checks_types
async def list_mcp_tools(client: Client) -> dict[str, Tool]:
    """The definitions of an open client's tools as they are now, by name, from every page.

    Args:
        client: An open MCP client.

    Raises:
        ConfigError: The client is not open.
        IntegrationError: The server does not give its list.
    """
    tools: dict[str, Tool] = {}
    cursor, seen = None, set()
    for _ in range(MAX_PAGES):
        try:
            page = await client.list_tools(cursor=cursor, cache_mode="refresh")
        except MCPError as error:
            raise IntegrationError(f"cannot list the MCP server's tools: {error}") from error
        except RuntimeError as error:
            raise ConfigError("open the client first: `async with client:`") from error
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return tools
        if cursor in seen:
            _log.warning("an MCP server repeated a cursor, so its list of tools may be incomplete")
            return tools
        seen.add(cursor)
    raise IntegrationError(f"the MCP server's list of tools has over {MAX_PAGES} pages")
