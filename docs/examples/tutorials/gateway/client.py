import asyncio
import json
import sys

from agent_adapter.integrations.mcp import mcp_client


async def main(token, tool, arguments="{}"):
    headers = {"Authorization": f"Bearer {token}"}
    async with mcp_client("http://127.0.0.1:8000/mcp", headers=headers) as client:
        result = await client.call_tool(tool, json.loads(arguments))
        print(result.content[0].text)


asyncio.run(main(*sys.argv[1:]))
