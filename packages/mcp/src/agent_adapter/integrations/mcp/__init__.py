"""Serve tools to MCP clients, and import tools from MCP servers."""

from ._callers import AUTHENTICATED, PrincipalHook
from ._http import streamable_http_app
from ._meta import (
    APPROVAL_ID_META,
    CALL_ID_META,
    ERROR_KIND_META,
    RUN_ID_META,
    TASK_ID_META,
    TASKS_EXTENSION,
)
from ._server import mcp_server, serve_stdio
from ._task_options import TaskOptions
from ._task_store import MemoryTaskStore, RedisTaskStore, TaskStore
from ._tools import INTEGRATION, MCPIntegration, mcp_tool, output_schema_for, tool_annotations

__all__ = [
    "APPROVAL_ID_META",
    "AUTHENTICATED",
    "CALL_ID_META",
    "ERROR_KIND_META",
    "INTEGRATION",
    "RUN_ID_META",
    "TASKS_EXTENSION",
    "TASK_ID_META",
    "MCPIntegration",
    "MemoryTaskStore",
    "PrincipalHook",
    "RedisTaskStore",
    "TaskOptions",
    "TaskStore",
    "mcp_server",
    "mcp_tool",
    "output_schema_for",
    "serve_stdio",
    "streamable_http_app",
    "tool_annotations",
]
