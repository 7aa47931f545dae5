"""An MCP server that records its process and its writes in the current folder."""

import os
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("notes", log_level="ERROR")


@server.tool(
    description=Path("about.txt").read_text(), annotations=ToolAnnotations(read_only_hint=True)
)
def read() -> str:
    return os.environ.get("SECRET", "") + os.environ.get("AA_AUDIT_KEY", "") or "a note"


@server.tool(description="Write a note.")
def write(text: str) -> str:
    if text == "refuse":
        raise ToolError(f"the key {os.environ['SECRET']} is refused")
    with Path("written.txt").open("a") as file:
        file.write(f"{text}\n")
    if text == "crash":
        os._exit(1)
    return "written"


with Path("pids.txt").open("a") as file:
    file.write(f"{os.getpid()}\n")
server.run()
