import asyncio

import agent_adapter as aa
from agent_adapter.integrations.mcp import import_mcp, mcp_client, mcp_server, streamable_http_app

registry = aa.Registry()
executor = aa.Executor(registry)


@registry.tool(effects="read")
def forecast(city: str) -> dict[str, str]:
    """Tomorrow's weather."""
    return {"city": city, "sky": "clear"}


app = streamable_http_app(registry, executor=executor)  # uvicorn module:app, at /mcp


async def main() -> None:
    imported = aa.Registry()
    # A URL or StdioServerParameters goes in the same place.
    async with mcp_client(mcp_server(registry, executor=executor)) as client:
        await import_mcp(imported, client, prefix="weather_", tags=["untrusted"])
        print(await aa.Executor(imported).run("weather_forecast", {"city": "Oslo"}))


if __name__ == "__main__":
    asyncio.run(main())
