import asyncio
import os

import agent_adapter as aa
from agent_adapter.integrations.mcp import mcp_server, serve_stdio


@aa.tool(effects="read")
def process() -> dict[str, str]:
    """Describe this process."""
    print("a stray line must not break the protocol")
    return {"pid": str(os.getpid()), "token": os.environ.get("TOKEN", "")}


@aa.tool
def crash() -> str:
    """End this process."""
    os._exit(1)


asyncio.run(serve_stdio(mcp_server(aa.default_registry)))
