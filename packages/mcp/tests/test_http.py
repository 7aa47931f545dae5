import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import MCPError
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from starlette.applications import Starlette
from starlette.routing import Mount

from agent_adapter.errors import ConfigError, IntegrationError
from agent_adapter.integrations.mcp import mcp_client, streamable_http_app

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
JSON = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
AUTH = AuthSettings(
    issuer_url="https://login.example.com",
    resource_server_url="https://tools.example.com/mcp",
    validate_token_resource=False,
)


class Verifier:
    async def verify_token(self, token):
        scopes = {"ann": ["admin"], "bob": []}.get(token)
        if scopes is None:
            return None
        return AccessToken(token=token, client_id="app", subject=token, scopes=scopes)


@asynccontextmanager
async def in_process(app, client="127.0.0.1"):
    transport = httpx2.ASGITransport(app, client=(client, 1))
    async with (
        app.router.lifespan_context(app),
        httpx2.AsyncClient(transport=transport, base_url="http://localhost", headers=JSON) as http,
    ):
        yield http


@pytest.mark.parametrize(
    ("client", "headers", "status"),
    [
        ("127.0.0.1", {}, 200),
        ("192.0.2.1", {}, 403),
        ("127.0.0.1", {"host": "rebound.example"}, 421),
        ("127.0.0.1", {"origin": "https://other.example"}, 403),
    ],
)
async def test_without_auth_only_this_machine_is_served(shop, client, headers, status):
    app = streamable_http_app(shop.registry, executor=shop.executor)
    async with in_process(app, client) as http:
        assert (await http.post("/mcp", json=LIST, headers=headers)).status_code == status


async def test_a_token_opens_the_app_to_other_machines_but_not_to_other_pages(shop):
    app = streamable_http_app(shop.registry, auth=AUTH, token_verifier=Verifier())
    signed = {"authorization": "Bearer bob", "host": "tools.example.com"}
    async with in_process(app, "192.0.2.1") as http:
        refused = await http.post("/mcp", json=LIST)
        assert refused.status_code == 401
        assert "resource_metadata" in refused.headers["www-authenticate"]
        assert (await http.post("/mcp", json=LIST, headers=signed)).json()["result"]["tools"]
        foreign = signed | {"origin": "https://other.example"}
        assert (await http.post("/mcp", json=LIST, headers=foreign)).status_code == 403


async def test_a_token_names_the_caller_and_its_scopes_show_tools(shop, served, mode):
    shop.registry.wrap(shop.add, name="admin", requires=["admin"])
    async with served(auth=AUTH, token_verifier=Verifier()) as url:
        for user in ("ann", "bob"):
            headers = {"Authorization": f"Bearer {user}"}
            async with mcp_client(url, headers=headers, mode=mode) as client:
                assert (await client.call_tool("whoami")).content[0].text == user
                names = [tool.name for tool in (await client.list_tools()).tools]
                assert ("admin" in names) == (user == "ann")
        with pytest.raises(IntegrationError, match=r"refused the credentials \(HTTP 401"):
            await mcp_client(url, mode=mode).__aenter__()


async def test_a_hook_that_knows_nobody_or_fails_refuses(served, by_header):
    for hook, message in [(by_header, "needs credentials"), (lambda _: 1 / 0, "not be identified")]:
        async with served(principal=hook) as url, mcp_client(url, mode="2026-07-28") as client:
            with pytest.raises(MCPError, match=message):
                await client.call_tool("whoami")
            with pytest.raises(IntegrationError, match=message):
                await mcp_client(url).__aenter__()


async def test_anonymous_callers_beside_a_hook_must_be_local(shop, by_header):
    for client, key in [("127.0.0.1", "result"), ("192.0.2.1", "error")]:
        app = streamable_http_app(shop.registry, principal=by_header, allow_anonymous=True)
        async with in_process(app, client) as http:
            assert key in (await http.post("/mcp", json=LIST)).json()


@pytest.mark.parametrize("version", ["2025-11-25", "2026-07-28"])
async def test_bad_bodies_get_a_4xx(shop, version):
    async def slowly():
        yield b"{"
        await asyncio.Future()

    bodies = [b"{", b"\xff", b"[" * 5000, b"[]", b"7", b'{"a": NaN}', b'{"method": []}']
    cases = [*((body, 400) for body in bodies), (b" " * 9001, 413), (slowly(), 408)]
    app = streamable_http_app(shop.registry, max_body_bytes=9000, body_timeout_s=0.05)
    async with in_process(app) as http:
        for body, status in cases:
            reply = await http.post("/mcp", content=body, headers={"mcp-protocol-version": version})
            assert reply.status_code == status, body


async def test_a_mount_that_forgot_the_lifespan_is_told(shop):
    app = Starlette(routes=[Mount("/tools", streamable_http_app(shop.registry))])
    async with in_process(app) as http:
        reply = await http.post("/tools/mcp", json=LIST)
    assert (reply.status_code, "lifespan_context" in reply.text) == (503, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"auth": AUTH}, "go together"),
        ({"host": "0.0.0.0"}, "only its own machine"),
        ({"token_verifer": Verifier()}, "token_verifier"),
        ({"path": "mcp"}, "must start with"),
    ],
)
def test_unsafe_or_misspelt_settings_are_refused(shop, options, message):
    with pytest.raises(ConfigError, match=message):
        streamable_http_app(shop.registry, **options)
