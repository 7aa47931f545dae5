import asyncio
import json
import time
from pathlib import Path
from urllib.parse import parse_qsl

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import agent_adapter as aa
from agent_adapter.errors import AuthError, ConfigError, ToolError, Unavailable
from agent_adapter.privacy import erase_caller, export_caller
from agent_adapter.server import Principal, UpstreamLogin
from agent_adapter.state import Key, MemoryStateStore, Put

ANN, BOB = (aa.ToolContext(principal=Principal(name)) for name in ("ann", "bob"))
KEY = "k" * 32


class Service:
    """An authorization server whose refresh tokens work once, and the API behind it."""

    def __init__(self):
        self.grants, self.live, self.fails_with = [], set(), None
        self.entered, self.gate = asyncio.Event(), asyncio.Event()
        self.gate.set()

    def app(self, url):
        self.url = url

        async def token(request):
            form = dict(parse_qsl((await request.body()).decode()))
            self.grants.append(form["grant_type"])
            self.entered.set()
            await self.gate.wait()
            if self.fails_with:
                return JSONResponse({"error": self.fails_with[1]}, self.fails_with[0])
            if (old := form.get("refresh_token")) and old not in self.live:
                return JSONResponse({"error": "invalid_grant"}, 400)
            access, refresh = (f"{kind}-{len(self.grants)}" for kind in ("access", "refresh"))
            self.live = self.live - {old} | {access, refresh}
            said = {"access_token": access, "refresh_token": refresh, "expires_in": 3600}
            return JSONResponse(said)

        async def api(request):
            sent = request.headers.get("authorization", "")[7:]
            return JSONResponse([sent, await request.json()], 200 if sent in self.live else 401)

        routes = {"/token": token, "/api": api}
        return Starlette(routes=[Route(*route, methods=["POST"]) for route in routes.items()])

    def login(self, state=None, **options):
        usual = {
            "login_as": "user",
            "resource": "https://api.example.com",
            "client_id": "gateway",
            "authorization_url": f"{self.url}/login",
            "token_url": f"{self.url}/token",
            "url": "https://tools.example.com",
        }
        return UpstreamLogin("crm", state=state or MemoryStateStore(), **usual | options)


@pytest.fixture
async def service(listening, monkeypatch):
    monkeypatch.setenv("AA_LOGIN_KEY", KEY)
    async with listening((made := Service()).app):
        yield made


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` moves the clock on."""

    def move(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return move


async def connect(login, ctx):
    state = httpx2.URL(await login.login_url(ctx.principal, {})).params["state"]
    await login.connect(ctx.principal, {"state": state, "code": "c"})


async def test_replicas_that_race_refresh_once(service, link):
    replicas = [service.login(link()) for _ in range(3)]
    await connect(replicas[0], ANN)
    for old, new in [("access-1", "access-2"), ("access-2", "access-3")]:
        racing = (login.token(ANN, refused=old) for login in replicas * 5)
        assert set(await asyncio.gather(*racing)) == {new}
    assert service.grants == ["authorization_code", "refresh_token", "refresh_token"]


async def test_a_token_is_renewed_early_and_an_outage_loses_no_login(service, later):
    await connect(login := service.login(), ANN)
    assert await login.token(ANN) == "access-1"
    later(3570)
    service.fails_with = (503, "")
    assert await login.token(ANN) == "access-1"
    later(60)
    with pytest.raises(Unavailable):
        await login.token(ANN)
    service.fails_with = (401, "invalid_client")
    with pytest.raises(ToolError, match="check the client's id"):
        await login.token(ANN)
    service.fails_with = None
    assert await login.token(ANN) in service.live - {"access-1"}
    service.live.clear()
    later(4000)
    with pytest.raises(ToolError, match=r"open https://tools\.example\.com/connect/crm\?for="):
        await login.token(ANN)


async def test_a_cancelled_call_does_not_lose_the_new_refresh_token(service):
    await connect(login := service.login(), ANN)
    service.gate.clear(), service.entered.clear()
    renewing = asyncio.create_task(login.token(ANN, refused="access-1"))
    await service.entered.wait()
    renewing.cancel(), service.gate.set()
    await asyncio.wait([renewing])
    assert await login.token(ANN, refused="access-2") == "access-3"


async def test_a_token_serves_one_caller_one_upstream_and_the_listed_keys(service, monkeypatch):
    await connect(login := service.login(state := MemoryStateStore()), ANN)
    await connect(login, BOB)
    anns, bobs = [
        (await state.find("upstream-login", owner=c.owner)).records[0] for c in (ANN, BOB)
    ]
    assert "access-" not in repr(anns)
    await state.commit([Put(bobs.key, anns.body, bobs.version, owner=bobs.owner)])
    moved = service.login(state, resource="https://elsewhere.example.com")
    monkeypatch.setenv("AA_LOGIN_KEY", "n" * 32)
    for asked in (login.token(BOB), moved.token(ANN), service.login(state).token(ANN)):
        with pytest.raises(ToolError, match="must first connect"):
            await asked
    for ctx in (aa.ToolContext(), aa.ToolContext(principal=ANN.principal, user_id="guest")):
        with pytest.raises(ToolError, match="as a signed-in user"):
            await login(ctx)
    monkeypatch.setenv("AA_LOGIN_KEY", f"{'n' * 32}, {KEY}")
    assert await service.login(state).token(ANN) == "access-1"


async def test_a_login_that_is_stale_or_declined_stores_nothing(service, later):
    login = service.login()
    state = httpx2.URL(await login.login_url(ANN.principal, {})).params["state"]
    with pytest.raises(AuthError, match="access_denied"):
        await login.connect(ANN.principal, {"state": state, "error": "access_denied"})
    later(700)
    for given in (state, "", "é"):
        with pytest.raises(AuthError, match="too old"):
            await login.connect(ANN.principal, {"state": given, "code": "c"})
    assert service.grants == []


async def test_tokens_are_in_no_export_and_a_refresh_does_not_undo_an_erasure(service):
    await connect(login := service.login(state := MemoryStateStore()), ANN)
    executor = aa.Executor(aa.Registry(), state=state)
    exported = (await export_caller(executor, "ann")).data["upstream-login"]
    assert "crm" in repr(exported)
    assert "sealed" not in repr(exported)
    service.gate.clear(), service.entered.clear()
    renewing = asyncio.create_task(login.token(ANN, refused="access-1"))
    await service.entered.wait()
    assert (await erase_caller(executor, "ann")).counts == {"upstream-login": 1}
    service.gate.set()
    with pytest.raises(ToolError, match="must first connect"):
        await renewing
    assert (await state.find("upstream-login")).records == []


async def test_the_service_has_one_token_and_gets_another_after_a_401(service):
    login = service.login(login_as="service", client_secret="s")
    assert set(await asyncio.gather(*map(login.token, [ANN, BOB] * 5))) == {"access-1"}
    service.live.clear()
    async with httpx2.AsyncClient(auth=await login(ANN)) as client:
        assert (await client.post(f"{service.url}/api", json=7)).json() == ["access-2", 7]
    assert service.grants == ["client_credentials"] * 2


async def test_a_login_in_format_1_opens(service):
    stored = json.loads(Path(__file__).with_name("upstream_login_v1.json").read_text())
    await (state := MemoryStateStore()).commit([Put(Key(*stored["key"]), stored["body"])])
    assert await service.login(state, token_url="https://a.example/t").token(ANN) == "access"


async def test_settings_that_cannot_work_are_refused(service, shop, monkeypatch):
    for options, told in [
        ({"resource": "http://api.example.com"}, "must be like https://"),
        ({"issuer": "https://login.example.com"}, "either issuer, or"),
        ({"login_as": "service"}, "needs client_secret"),
    ]:
        with pytest.raises(ConfigError, match=told):
            service.login(**options)
    with pytest.raises(ConfigError, match="needs SignIn"):
        shop.app(upstream_logins=[service.login()])
    monkeypatch.delenv("AA_LOGIN_KEY")
    with pytest.raises(ConfigError, match="set AA_LOGIN_KEY"):
        service.login()
