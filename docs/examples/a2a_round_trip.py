import asyncio

import httpx

import agent_adapter as aa
from agent_adapter.integrations.a2a import a2a_app, connect_a2a, import_a2a, static_bearer

URL = "https://tools.example.com/"
registry = aa.Registry()


@registry.tool(effects="read")
def forecast(city: str) -> dict[str, str]:
    """Tomorrow's weather."""
    return {"city": city, "sky": "clear"}


auth = static_bearer({"s3cret": "agent-team"})
app = a2a_app(registry, url=URL, executor=aa.Executor(registry), authenticate=auth)


async def main() -> None:
    # These two options keep the example in one process.
    local = {"http_transport": httpx.ASGITransport(app), "trusted_hosts": ["tools.example.com"]}
    async with await connect_a2a(URL, headers={"Authorization": "Bearer s3cret"}, **local) as agent:
        imported = aa.Registry()
        await import_a2a(imported, agent, tags=["untrusted"])
        print(await aa.Executor(imported).run("forecast", {"city": "Oslo"}))


if __name__ == "__main__":
    asyncio.run(main())
