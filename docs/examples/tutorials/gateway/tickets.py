from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("tickets", log_level="WARNING")
tickets = {1: "The printer is on fire", 2: "Spam"}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def show() -> str:
    """List the tickets."""
    return "\n".join(f"{number}: {title}" for number, title in tickets.items())


@server.tool()
def delete(number: int) -> str:
    """Delete a ticket for good."""
    return f"deleted {tickets.pop(number)!r}"


if __name__ == "__main__":
    import uvicorn

    uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=8001)
