"""Serve tools to MCP clients, and import tools from MCP servers."""

from ._callers import AUTHENTICATED, PrincipalHook
from ._client import mcp_client
from ._http import streamable_http_app
from ._importing import import_mcp
from ._listing import list_mcp_tools
from ._meta import (
    APPROVAL_ID_META,
    CALL_ID_META,
    ERROR_KIND_META,
    LISTENS_UNTIL,
    RUN_ID_META,
    TASK_ID_META,
    TASKS_EXTENSION,
)
from ._oauth import MemoryTokenStorage, client_metadata_document, oauth_client
from ._relay.audience import Relay
from ._relay.reads import relayed_prompt, relayed_resources
from ._relay.screening import GuardedQuestions
from ._relay.upstream import Upstream
from ._server import mcp_server, serve_stdio
from ._task_options import TaskOptions
from ._task_store import MemoryTaskStore, RedisTaskStore, StateTaskStore, TaskStore
from ._tools import INTEGRATION, MCPIntegration, mcp_tool, output_schema_for, tool_annotations

__all__ = [
    "APPROVAL_ID_META",
    "AUTHENTICATED",
    "CALL_ID_META",
    "ERROR_KIND_META",
    "INTEGRATION",
    "LISTENS_UNTIL",
    "RUN_ID_META",
    "TASKS_EXTENSION",
    "TASK_ID_META",
    "GuardedQuestions",
    "MCPIntegration",
    "MemoryTaskStore",
    "MemoryTokenStorage",
    "PrincipalHook",
    "RedisTaskStore",
    "Relay",
    "StateTaskStore",
    "TaskOptions",
    "TaskStore",
    "Upstream",
    "client_metadata_document",
    "import_mcp",
    "list_mcp_tools",
    "mcp_client",
    "mcp_server",
    "mcp_tool",
    "oauth_client",
    "output_schema_for",
    "relayed_prompt",
    "relayed_resources",
    "serve_stdio",
    "streamable_http_app",
    "tool_annotations",
]
