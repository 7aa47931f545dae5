"""Tools for the outside clients. Run as a program, it serves them over MCP on stdio."""

import asyncio

import agent_adapter as aa

registry = aa.Registry()
executor = aa.Executor(registry)


@registry.tool
def add(a: int, b: int, ctx: aa.ToolContext) -> int:
    """Add."""
    ctx.progress(1, 2, "adding")
    return a + b


@registry.tool
def picture() -> aa.Image:
    """Draw."""
    return aa.Image(b"png", "image/png")


@registry.tool(confirm=True)
def pay(amount: int) -> str:
    """Pay."""
    return f"paid {amount}"


if __name__ == "__main__":
    from agent_adapter.integrations.mcp import mcp_server, serve_stdio

    asyncio.run(serve_stdio(mcp_server(registry, executor=executor, client_approval=True)))
