import asyncio
import datetime
import logging
import re
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.policy import load_policy
from agent_adapter.server import (
    PROBLEM_MEDIA_TYPE,
    Principal,
    RequestInfo,
    ToolService,
    bearer_auth,
    create_app,
    problem_for,
    set_log_key,
)

JSON = {"content-type": "application/json"}
KEY = {"Idempotency-Key": "k"}
DEEP = b"[" * 150 + b"]" * 150


def fault(response):
    assert response.headers["content-type"] == PROBLEM_MEDIA_TYPE
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["kind"]


async def test_a_call_gives_its_value_and_its_run(shop, connect):
    ann = connect(shop.app(), "ann")
    first = (await ann.call("add", {"a": 2})).json()
    assert (first["status"], first["result"]) == ("ok", 3)
    again = (await ann.call("add", {"a": 3}, run_id=first["run_id"])).json()
    assert again["run_id"] == first["run_id"]
    assert again["call_id"] != first["call_id"]


async def test_the_default_executor_runs_a_registry_that_is_not_its_own(shop, connect):
    auth = bearer_auth({"s3cret": Principal(id="web-app")})
    client = connect(create_app(shop.registry, authenticate=auth, mcp=False), "s3cret")
    assert (await client.call("add", {"a": 2})).json()["result"] == 3
    assert fault(await client.call("pay", {"amount": 1})) == (403, "approval-denied")


async def test_any_value_is_sent_and_media_goes_beside_it(shop, connect):
    odd = {"day": datetime.date(2026, 1, 2), "bytes": b"\xff", "nan": float("nan")}
    shop.registry.wrap(lambda: [odd, aa.Image(b"png", "image/png")], name="odd", description="Odd.")
    body = (await connect(shop.app(), "ann").call("odd")).json()
    assert body["result"][0]["day"] == "2026-01-02"
    assert body["parts"] == [
        {"type": "image", "media_type": "image/png", "name": "", "data": "cG5n"}
    ]


async def test_failures_are_problems_that_leak_nothing(shop, connect, caplog):
    ann = connect(shop.with_odd_tools().app(), "ann")
    crashed, refused = await ann.call("fail"), await ann.call("fail", {"visibly": True})
    invalid = await ann.call("add", {"a": "hunter2"})
    assert fault(crashed) == (500, "tool-failed")
    assert (fault(refused), refused.json()["detail"]) == ((422, "tool-error"), "out of stock")
    assert fault(invalid) == (422, "tool-args-invalid")
    assert [error["field"] for error in invalid.json()["errors"]] == ["a"]
    assert "hunter2" not in crashed.text + invalid.text + caplog.text


@pytest.mark.parametrize(
    ("error", "status", "detail"),
    [
        (KeyError("hunter2"), 500, "KeyError"),
        (errors.Forbidden("no"), 403, "no"),
        (errors.ToolTimeout("late"), 504, "late"),
        (errors.BudgetExceeded("spent"), 429, "spent"),
    ],
)
def test_an_error_has_a_problem(error, status, detail):
    assert (problem_for(error).status, problem_for(error).detail) == (status, detail)


@pytest.mark.parametrize(
    ("content", "headers", "expected"),
    [
        (b"{", JSON, (400, "bad-request")),
        (b"\xff\xfe\xfd", JSON, (400, "bad-request")),
        (b'{"arguments": {"a": NaN}}', JSON, (400, "bad-request")),
        (b'{"arguments": {"a": ' + b"9" * 5000 + b"}}", JSON, (400, "bad-request")),
        (b"[" * 100_000, JSON, (400, "bad-request")),
        (b" " * (2**20 + 1), JSON, (413, "payload-too-large")),
        (b'{"arguments": {"a": 1e999}}', JSON | KEY, (422, "tool-args-invalid")),
        (b'{"arguments": {"a": ' + DEEP + b"}}", JSON | KEY, (422, "tool-args-invalid")),
        (rb'{"arguments": {"\ud800": 1}}', JSON | KEY, (400, "bad-request")),
        (b"[]", JSON, (422, "request-invalid")),
        (b'{"a": 1}', JSON, (422, "request-invalid")),
        (b'{"run_id": "a/b"}', JSON, (422, "request-invalid")),
        (b"{}", JSON | {"Idempotency-Key": "k" * 256}, (422, "request-invalid")),
        (b"{}", {"content-type": "text/plain"}, (415, "unsupported-media-type")),
    ],
    ids=range(14),
)
async def test_a_bad_request_is_refused(shop, connect, content, headers, expected):
    ann = connect(shop.app(), "ann")
    assert fault(await ann.post("/tools/add/call", content=content, headers=headers)) == expected
    assert shop.effects == []


async def test_a_slow_body_times_out_and_a_strangers_is_not_read(shop, connect):
    async def stalled():
        yield b"{"
        await asyncio.Event().wait()

    ann, nobody = connect(shop.app(body_timeout_s=0.05), "ann", "")
    assert (await ann.post("/tools/add/call", content=stalled())).status_code == 408
    assert (await nobody.post("/tools/add/call", content=stalled())).status_code == 401


async def test_unknown_routes_and_methods_are_problems(shop, connect):
    ann = connect(shop.app(prefix="/v1/"), "ann")
    assert fault(await ann.get("/tools")) == (404, "not-found")
    assert (await ann.get("/v1/tools/add")).json()["output_schema"] == {"type": "integer"}
    wrong = await ann.get("/v1/tools/add/call")
    assert (fault(wrong), wrong.headers["allow"]) == ((405, "method-not-allowed"), "POST")


async def test_only_health_and_the_empty_page_need_no_token(shop, connect):
    for client in connect(shop.app(), "", "wrong"):
        for path in ("/tools", "/openapi.json", "/approvals", "/runs/r/events", "/runs/r/ledger"):
            response = await client.get(path)
            assert fault(response) == (401, "unauthorized")
            assert response.headers["www-authenticate"] == "Bearer"
        for path in ("/healthz", "/readyz", "/review"):
            assert (await client.get(path)).status_code == 200


async def test_a_verifier_decides_and_an_expired_token_is_refused(shop, connect):
    class Verifier:
        async def verify_token(self, token):
            fields = {"subject": None, "client_id": "app", "scopes": ["admin"], "claims": None}
            return SimpleNamespace(expires_at=1 if token == "old" else None, **fields)

    fresh, old = connect(shop.app(authenticate=bearer_auth(Verifier())), "fresh", "old")
    assert [(await c.call("purge")).status_code for c in (fresh, old)] == [200, 401]


@pytest.mark.parametrize("answer", [True, "ann", Principal(""), RuntimeError("hunter2")])
async def test_a_broken_authenticator_lets_nobody_in(shop, connect, answer):
    def authenticate(request):
        if isinstance(answer, Exception):
            raise answer
        return answer

    response = await connect(shop.app(authenticate=authenticate), "ann").call("add", {"a": 1})
    assert (response.status_code, shop.effects) == (500, [])
    assert "hunter2" not in response.text


async def test_an_anonymous_app_is_for_this_machine(shop, connect):
    app = shop.app(authenticate=None, allow_anonymous=True)
    local, remote = connect(app, ""), connect(app, "", peer="192.0.2.1")
    assert (await local.call("add", {"a": 1})).status_code == 200
    assert fault(await remote.get("/tools")) == (403, "non-local-client")
    assert fault(await local.get("/tools", headers={"host": "other.test"}))[0] == 421
    assert fault(await local.get("/tools", headers={"origin": "http://other.test"}))[0] == 403
    public = shop.app(authenticate=None, allow_anonymous_public=True)
    assert (await connect(public, "", peer="192.0.2.1").get("/tools")).status_code == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"authenticate": None}, "allow_anonymous=True"),
        ({"allow_anonymous": True}, "not both"),
        ({"authenticate": {"t": Principal("a")}}, "bearer_auth"),
        ({"max_body_byte": 1}, "max_body_bytes"),
        ({"prefix": "v1"}, "start with '/'"),
        ({"idempotency": "redis://"}, "RedisIdempotencyStore"),
        ({"approvals": aa.open_store("memory://", "approvals")}, "leave it out"),
        ({"mcp": True, "mcp_path": "/tools"}, "no other route"),
        ({"mcp": True, "mcp_options": {"principal": None}}, "cannot set"),
    ],
)
def test_a_bad_setting_stops_the_start(shop, options, message):
    with pytest.raises(errors.ConfigError, match=message):
        shop.app(**options)


async def test_hidden_tools_are_named_nowhere_and_a_client_cannot_say_who_it_is(shop, connect):
    shop.registry.wrap(lambda: 1, name="inner", description="Not for HTTP.", targets={"mcp"})
    rules = [
        {"tools": "add", "allow": True, "teams": ["sales"]},
        {"tools": "order", "allow": True, "users": ["ann"]},
        {"tools": ["purge", "inner"], "allow": True},
    ]
    executor = shop.executor(policy=load_policy({"default": "deny", "rules": rules}))
    ann, bob = connect(shop.app(executor=executor), "ann", "bob")
    assert [tool["name"] for tool in (await ann.get("/tools")).json()["tools"]] == ["add", "order"]
    assert (await bob.get("/tools")).json() == {"tools": []}
    assert "/tools/add/call" not in (await bob.get("/openapi.json")).json()["paths"]
    assert "order" not in (await bob.call("ordr")).text
    for name in ("add", "purge", "inner"):
        assert fault(await bob.call(name)) == fault(await bob.get(f"/tools/{name}"))
        assert fault(await bob.call(name)) == (404, "tool-not-found")
    for field in ("user_id", "extras", "state", "principal"):
        assert fault(await ann.call("add", {"a": 1}, **{field: "x"})) == (422, "request-invalid")


async def test_authorize_hides_tools_and_sees_validated_arguments(shop, connect):
    async def authorize(principal, spec, arguments):
        return spec.name == "add" and (arguments is None or arguments["a"] != 100)

    ann = connect(shop.app(authorize=authorize), "ann")
    assert [tool["name"] for tool in (await ann.get("/tools")).json()["tools"]] == ["add"]
    assert fault(await ann.call("add", {"a": "100"})) == (403, "forbidden")
    assert fault(await ann.call("order")) == (403, "forbidden")
    assert fault(await ann.call("add")) == (422, "tool-args-invalid")
    assert (await ann.call("add", {"a": 1})).status_code == 200


async def test_the_service_needs_no_framework_and_logs_no_names(shop, caplog):
    service = ToolService(shop.registry, authenticate=bearer_auth({"t": Principal("ann")}))
    headers = {"Authorization": "Bearer t", "Content-Type": "application/json"}
    request = RequestInfo("POST", "/tools/add/call", headers, {}, None)
    with caplog.at_level(logging.INFO, "agent_adapter.server"):
        for key in (b"a" * 16, b"a" * 16, b"b" * 16):
            set_log_key(key)
            assert (await service.handle(request, b'{"arguments": {"a": 1}}')).body["result"] == 2
    first, same, other = caplog.messages
    assert re.fullmatch(r"POST /tools/{name}/call 200 principal_ref=[0-9a-f]{16}", first)
    assert first == same != other
    with pytest.raises(errors.ConfigError, match="16 bytes"):
        set_log_key(b"short")


async def test_a_budget_for_each_user_counts_each_principal(shop, connect):
    prices = aa.Prices.default().merged({"tools": {"add": {"per_call": 1.0}}})
    hooks = [aa.BudgetHook(1.0, scope="user")]
    executor = shop.executor(hooks=hooks, ledger=aa.Ledger(prices=prices))
    ann, bob = connect(shop.app(executor=executor), "ann", "bob")
    statuses = [(await who.call("add", {"a": 1})).status_code for who in (ann, ann, bob)]
    assert statuses == [200, 429, 200]
