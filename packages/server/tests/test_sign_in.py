import asyncio
import base64
import json
import time
from types import SimpleNamespace

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import agent_adapter as aa
from agent_adapter.audit import audit
from agent_adapter.errors import ConfigError
from agent_adapter.server import APPROVER_SCOPE, Principal, RequestInfo, SignIn
from agent_adapter.tracing import CallbackEventSink

URL = "https://tools.example.com"
KEYS = {"rsa": rsa.generate_private_key(65537, 2048), "ec": ec.generate_private_key(ec.SECP256R1())}
KEYS["next"] = ec.generate_private_key(ec.SECP256R1())


class Issuer:
    """One whose keys, health and clock a test controls."""

    def __init__(self):
        self.published, self.fetches, self.is_down, self.now = ["rsa", "ec"], 0, False, 0.0
        self.says = {}

    def app(self, url):
        self.url = f"{url}/realm"

        async def document(request):
            said = {"issuer": self.url, "jwks_uri": f"{url}/keys", "authorization_endpoint": url}
            return JSONResponse(said | self.says, 503 if self.is_down else 200)

        async def keys(request):
            self.fetches += 1
            kinds = {"rsa": jwt.algorithms.RSAAlgorithm}
            listed = [
                kinds.get(name, jwt.algorithms.ECAlgorithm).to_jwk(KEYS[name].public_key(), True)
                | {"kid": name}
                for name in self.published
            ]
            return JSONResponse({"keys": [{"kty": "new"}, "junk", *listed]})

        place = "/realm/.well-known/openid-configuration"
        token = Route(
            "/realm/token", lambda _: JSONResponse({"access_token": self.token()}), methods=["POST"]
        )
        return Starlette(routes=[Route(place, document), Route("/keys", keys), token])

    def token(self, key="ec", *, kid=None, alg=None, **claims):
        usual = {"iss": self.url, "aud": f"{URL}/mcp", "sub": "ann", "exp": time.time() + 600}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        alg = alg or ("RS256" if key == "rsa" else "ES256")
        secret = {"none": None, "HS256": "s" * 32}.get(alg, KEYS[key])
        return jwt.encode(given, secret, alg, {"kid": kid or key})

    def sign_in(self, **options):
        return SignIn(self.url, **{"url": URL, "clock": lambda: self.now} | options)


@pytest.fixture
async def issuer(listening):
    async with listening((made := Issuer()).app):
        yield made


async def caller(sign_in, token):
    return await sign_in(RequestInfo("GET", "/", {"Authorization": f"Bearer {token}"}, {}, None))


def watched(shop, sign_in):
    events = []
    executor = shop.executor(sink=CallbackEventSink(events.append))
    return shop.app(executor=executor, authenticate=sign_in, mcp=True), events


async def test_a_client_is_told_where_to_log_in(shop, issuer, connect):
    app, events = watched(shop, issuer.sign_in(required_scopes="tools"))
    nobody, unscoped = connect(app, "", issuer.token())
    place = "/.well-known/oauth-protected-resource"
    async with app.router.lifespan_context(app):
        refused = await nobody.post("/mcp", json={})
        assert (refused.status_code, events) == (401, [])
        challenge = f'resource_metadata="{URL}{place}/mcp", scope="tools"'
        assert refused.headers["www-authenticate"] == f"Bearer {challenge}"
        refused = await unscoped.post("/mcp", json={})
    assert refused.status_code == 403
    assert refused.headers["www-authenticate"] == f'Bearer error="insufficient_scope", {challenge}'
    assert (await nobody.get(f"{place}/mcp")).json() == {
        "resource": f"{URL}/mcp",
        "authorization_servers": [issuer.url],
        "bearer_methods_supported": ["header"],
        "scopes_supported": ["tools"],
    }
    assert (await nobody.get(place)).json()["resource"] == URL


async def test_a_bad_token_is_refused_and_is_an_event_without_the_token(shop, issuer, connect):
    head = base64.urlsafe_b64encode(b'{"alg":' + b"[" * 5000).decode()
    bad = [
        ("expired", issuer.token(exp=time.time() - 1)),
        ("not-yet-valid", issuer.token(nbf=time.time() + 300)),
        ("wrong-audience", issuer.token(aud="https://other.example.com")),
        ("wrong-audience", issuer.token(aud=[f"{URL}/mcp/other"])),
        ("wrong-issuer", issuer.token(iss=issuer.url[:-1])),
        ("wrong-algorithm", issuer.token(alg="none")),
        ("wrong-algorithm", issuer.token("rsa", alg="HS256")),
        ("wrong-algorithm", issuer.token("rsa", alg="RS512")),
        ("bad-signature", issuer.token("next", kid="ec")),
        ("unknown-key", issuer.token("next")),
        *[("missing-claim", issuer.token(**{name: None})) for name in ("exp", "aud", "sub")],
        ("wrong-type", issuer.token(at_hash="x")),
        ("wrong-type", issuer.token(cnf={"jkt": "x"})),
        ("malformed", issuer.token(exp=[1])),
        ("malformed", "hunter2"),
        ("malformed", f"{head}.e30.e30"),
    ]
    sign_in = issuer.sign_in(algorithms=["ES256", "PS256"], tokens={"static": Principal("app")})
    app, events = watched(shop, sign_in)
    for reason, token in bad:
        refused = await connect(app, token).call("add", {"a": 1})
        assert (refused.status_code, events[-1].data["reason"]) == (401, reason)
        assert 'error="invalid_token"' in refused.headers["www-authenticate"]
        assert token not in refused.text + repr(events)
    assert (events[0].owner, events[8].owner, shop.effects) == ("principal:ann/", "", [])
    for good in (issuer.token(aud=["x", URL]), issuer.token("rsa", alg="PS256"), "static"):
        assert (await connect(app, good).call("add", {"a": 1})).status_code == 200


async def test_keys_rotate_and_made_up_ids_do_not_flood_the_issuer(shop, issuer, connect):
    app = shop.app(authenticate=issuer.sign_in())

    async def statuses(*tokens):
        replies = await asyncio.gather(*(connect(app, token).get("/tools") for token in tokens))
        return {reply.status_code for reply in replies}

    assert (await statuses(*[issuer.token()] * 10), issuer.fetches) == ({200}, 1)
    issuer.now = 10
    for batch in "ab":
        assert await statuses(*(issuer.token(kid=f"{batch}{n}") for n in range(10))) == {401}
    assert issuer.fetches == 2
    issuer.now, issuer.published = 20, ["ec", "next"]
    assert (await statuses(issuer.token("next")), issuer.fetches) == ({200}, 3)
    issuer.now, issuer.published = 400, ["next"]
    assert await statuses(issuer.token("ec")) == {401}


async def test_an_issuer_that_is_down_is_a_503_and_known_keys_last_an_hour(shop, issuer, connect):
    app, events = watched(shop, issuer.sign_in())
    known, new = connect(app, issuer.token(), issuer.token("next"))
    issuer.is_down = True
    refused = await known.get("/tools")
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
    assert "www-authenticate" not in refused.headers
    for issuer.now, issuer.is_down, expected in [
        (10, False, [200, 401]),
        (1000, True, [200, 503]),
        (4000, True, [503, 503]),
        (4010, False, [200, 401]),
    ]:
        assert [(await client.get("/tools")).status_code for client in (known, new)] == expected
    assert len(events) == 2


@pytest.mark.parametrize(
    ("says", "told"),
    [({"issuer": "https://other.example"}, "calls itself"), ({"jwks_uri": "ftp://x"}, "https://")],
)
async def test_a_discovery_document_that_cannot_be_trusted_is_not_used(issuer, says, told):
    issuer.says = says
    with pytest.raises(aa.errors.Unavailable, match=told):
        await caller(issuer.sign_in(), issuer.token())


@pytest.mark.parametrize(
    ("path", "claims"),
    [
        ("groups", {"groups": ["a", "b", None, {}]}),
        ("realm_access.roles", {"realm_access": {"roles": ["b", "a"]}, "groups": ["other"]}),
        ("resource_access.my.app.roles", {"resource_access": {"my.app": {"roles": ["a", "b"]}}}),
        ("https://example.com/groups", {"https://example.com/groups": ["a", "b"]}),
        (["groups", "roles", "absent"], {"groups": "a", "roles": ["b"]}),
    ],
)
async def test_groups_are_read_as_each_issuer_sends_them(issuer, path, claims):
    found = await caller(issuer.sign_in(groups_claim=path), issuer.token(**claims))
    assert found.groups == ("a", "b")


async def test_the_id_the_scopes_and_claims_for_the_policy(issuer):
    sign_in = issuer.sign_in(id_claim="email", claims={"team": "org.unit"})
    claims = {"email": "a@example.com", "org": {"unit": "sales"}, "region": "eu"}
    for scopes in ({"scope": "x y"}, {"scp": "x y"}, {"scp": ["x", "y"]}):
        found = await caller(sign_in, issuer.token(**claims, **scopes))
        assert (found.id, found.scopes) == ("a@example.com", {"x", "y"})
    assert (found.claims["team"], found.claims["region"]) == ("sales", "eu")
    with pytest.raises(aa.errors.AuthError, match="no usable 'email'"):
        await caller(sign_in, issuer.token(**claims, email_verified=False))
    with pytest.raises(aa.errors.AuthError, match="left your groups out"):
        await caller(sign_in, issuer.token(**claims, _claim_names={"groups": "src1"}))


async def test_deciding_by_token_takes_the_group_and_the_scope(shop, issuer, connect):
    app = shop.app(authenticate=issuer.sign_in(approver_groups="leads"))
    group, scope = {"groups": ["leads"]}, {"scope": APPROVER_SCOPE}
    agent, asker, lead = connect(
        app, issuer.token(**group), issuer.token(**scope), issuer.token(sub="r", **group, **scope)
    )
    parked = await agent.park()
    assert [(await who.decide(parked)).status_code for who in (agent, asker, lead)] == [
        403,
        403,
        200,
    ]


async def test_a_login_ends_only_on_this_server(shop, issuer, connect):
    nobody = connect(shop.app(authenticate=issuer.sign_in(client_id="web")), "")
    for place in ("@evil.example", ".evil.example", "https://evil.example", "/a\r\nb: c"):
        cookie = (await nobody.get("/auth/login", params={"next": place})).headers["set-cookie"]
        assert cookie.startswith("__Host-")
        assert cookie.endswith(".%2Freview; Max-Age=600; Path=/; HttpOnly; SameSite=Lax; Secure")
    refused = await nobody.get("/auth/logout", headers={"Sec-Fetch-Site": "cross-site"})
    assert refused.status_code == 403


async def test_made_up_logins_load_no_certificates(shop, issuer, connect, monkeypatch):
    issuer.says = {"token_endpoint": f"{issuer.url}/none"}
    stranger = connect(shop.app(authenticate=issuer.sign_in(client_id="web")), "")
    begun = (await stranger.get("/auth/login")).headers
    back = {"state": httpx.URL(begun["location"]).params["state"], "code": "made-up"}
    monkeypatch.delattr("httpcore2.default_ssl_context")
    refused = await stranger.get(
        "/auth/callback", params=back, headers={"Cookie": begun["set-cookie"]}
    )
    assert (refused.status_code, "set-cookie" in refused.headers) == (401, False)
    assert "the login server refused" in refused.text


async def test_a_flood_of_failed_logins_is_counted_and_stops_no_call(
    shop, connect, tmp_path, monkeypatch
):
    monkeypatch.setenv("AA_AUDIT_KEY", "a key for the audit log")
    monkeypatch.chdir(tmp_path)
    app = shop.app(executor=(executor := shop.executor()))
    stranger, ann = connect(app, "hunter2", "ann")
    with audit(executor, fail_closed=True) as log:
        async with app.router.lifespan_context(app):
            for _ in range(300):
                assert (await stranger.get("/tools")).status_code == 401
            assert (await ann.call("add", {"a": 1})).status_code == 200
    text = "".join(file.read_text() for file in tmp_path.rglob("*.jsonl"))
    failed = [json.loads(line) for line in text.splitlines() if "login.failed" in line]
    assert sum(entry["data"]["count"] for entry in failed) == 300
    assert len(failed) < 100
    address = log.store.digest("127.0.0.1")
    assert failed[0]["data"] == {"reason": "unknown-token", "count": 1, "client": address}
    assert "hunter2" not in text and "127.0.0.1" not in text


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"issuer": "http://login.example.com"}, "issuer must be like https://"),
        ({"issuer": "https://a.example/.well-known/openid-configuration"}, "the part of"),
        ({"url": f"{URL}/mcp"}, "with no /mcp"),
        ({"algorithms": ["HS256"]}, "one or more of RS256"),
        ({"algorithms": "none"}, "one or more of RS256"),
        ({"audience": ""}, "none may be empty"),
        ({"client_secret": "s"}, "needs client_id"),
        ({"mcp_path": "/other"}, "the same mcp_path"),
    ],
)
def test_unsafe_or_mistaken_settings_are_refused(shop, options, told):
    given = {"issuer": "https://login.example.com", "url": URL} | options
    with pytest.raises(ConfigError, match=told):
        shop.app(authenticate=SignIn(**given), mcp=True)


async def test_a_long_flood_writes_little_and_hides_no_callers_failure(
    shop, issuer, connect, monkeypatch
):
    clock = SimpleNamespace(monotonic=lambda: issuer.now)
    monkeypatch.setattr("agent_adapter.server._oauth._refusals.time", clock)
    app, events = watched(shop, issuer.sign_in(client_id="web"))
    stranger, ann = connect(app, "", issuer.token(exp=1))
    for issuer.now in range(0, 600, 2):
        assert (await stranger.get("/auth/callback")).status_code == 401
    assert len(events) == 20 + 9
    await ann.get("/tools")
    assert (events[-1].owner, events[-1].data["reason"]) == ("principal:ann/", "expired")


async def test_logging_in_again_and_again_keeps_only_the_latest_sessions(
    shop, issuer, connect, link
):
    issuer.says, state = {"token_endpoint": f"{issuer.url}/token"}, link()
    app = shop.app(authenticate=issuer.sign_in(client_id="web"), state=state)
    browser, cookies = connect(app, ""), []
    for _ in range(23):
        begun = (await browser.get("/auth/login")).headers
        back = {"state": httpx.URL(begun["location"]).params["state"], "code": "any"}
        sent = {"Cookie": begun["set-cookie"]}
        ended = await browser.get("/auth/callback", params=back, headers=sent)
        cookies.append({"Cookie": ended.headers["set-cookie"]})
    answers = [(await browser.get("/tools", headers=it)).status_code for it in cookies]
    assert answers == [401] * 3 + [200] * 20
    assert len((await state.find("login-session")).records) == 20


async def test_a_stream_of_notifications_ends_with_its_token(shop, issuer, connect):
    options = {"mcp": True, "mcp_options": {"approval_wait_s": 1}}
    app = shop.app(authenticate=issuer.sign_in(), **options)
    session = {"Mcp-Session-Id": f"{'0' * 32}.2025-11-25.", "Accept": "text/event-stream"}
    async with app.router.lifespan_context(app), asyncio.timeout(20):
        listener = connect(app, issuer.token(exp=(expiry := time.time() + 1.5)))
        heard = await listener.get("/mcp", headers=session)
    assert heard.status_code == 200 and time.time() >= expiry
