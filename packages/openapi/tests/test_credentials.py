import logging

import httpx
import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError, ToolError
from agent_adapter.integrations.openapi import BearerAuth, HeaderAuth, QueryAuth


def own_token(ctx):
    return None if ctx.user_id == "stranger" else BearerAuth(f"token-{ctx.user_id}")


async def test_a_token_function_is_asked_at_each_call(api, server):
    tokens = ["second", "first\n"]

    async def token():
        return tokens.pop()

    executor = api(auth=BearerAuth(token))
    for _ in range(2):
        await executor.run("op")
    assert [s.headers["authorization"] for s in server.seen] == ["Bearer first", "Bearer second"]


async def test_users_share_no_token_connection_or_cookie(api, server):
    executor = api(credentials=own_token)
    server.reply(200, {}, set_cookie="session=ann")
    for user in ("ann", "bob", "ann"):
        await executor.run("op", ctx=executor.context(user_id=user))
    ann, bob, again = server.seen
    assert [s.headers["authorization"][-3:] for s in server.seen] == ["ann", "bob", "ann"]
    assert ann.port == again.port != bob.port
    assert [s.headers["cookie"] for s in server.seen] == [None] * 3


async def test_users_share_no_cached_result(api, server):
    cached = {"cache_ttl": 60, "cache_scope": "thread", "executor": {"cache": aa.MemoryCache()}}
    executor = api(credentials=own_token, **cached)
    server.reply(200, "ann's")
    server.reply(200, "bob's")
    contexts = [executor.context(user_id=user, thread_id="t") for user in ("ann", "bob", "ann")]
    assert [await executor.run("op", ctx=ctx) for ctx in contexts] == ["ann's", "bob's", "ann's"]
    with pytest.raises(ConfigError, match="another's credentials"):
        api(credentials=own_token, cache_scope="global")


async def test_a_user_without_credentials_does_not_get_the_shared_ones(api, server):
    executor = api(credentials=own_token, auth=BearerAuth("the-app"))
    with pytest.raises(ToolError, match="no credentials"):
        await executor.run("op", ctx=executor.context(user_id="stranger"))
    assert server.seen == []


async def test_a_resumed_call_is_signed_for_its_caller(api, server):
    port = {"approval": aa.DeferredApproval(aa.MemoryApprovalStore())}
    executor = api("DELETE /a", credentials=own_token, confirm=True, executor=port)
    parked = await executor.run_call(aa.ToolCall(name="op"), executor.context(user_id="ann"))
    await executor.resume(parked.approval_id, True, decided_by="bob")
    assert [seen.headers["authorization"] for seen in server.seen] == ["Bearer token-ann"]


async def test_credentials_are_renewed_once_after_a_401_but_not_after_a_redirect(api, server):
    class Renewing(BearerAuth):
        async def renew(self):
            tokens.pop(0)
            return True

    tokens = ["a", "b", "c"]
    executor = api("POST /a", credentials=lambda ctx: Renewing(lambda: tokens[0]))
    for status in (401, 401, 303, 401):
        server.reply(status, location="/made")
    for _ in range(2):
        with pytest.raises(ToolError, match="401"):
            await executor.run("op")
    sent = [(seen.method, seen.headers["authorization"][-1]) for seen in server.seen]
    assert sent == [("POST", "a"), ("POST", "b"), ("POST", "b"), ("GET", "b")]


async def test_idle_clients_are_capped(api):
    made = []

    def factory():
        made.append(httpx.AsyncClient(transport=httpx.MockTransport(lambda _: httpx.Response(204))))
        return made[-1]

    executor = api(client_factory=factory)
    for user in range(134):
        await executor.run("op", ctx=executor.context(user_id=str(user)))
    assert [client.is_closed for client in made] == [True] * 6 + [False] * 128


async def test_a_redirect_is_followed_only_within_the_origin(api, server, other_server):
    signed = {"auth": QueryAuth("key", "s3cret"), "headers": {"X-Key": "k", "Cookie": "a=b"}}
    server.reply(307, location="/b?x=1", set_cookie="c=d")
    server.reply(302, location=f"{other_server.url}/c?key=s3cret")
    value = await api(**signed).run("op")
    assert value == {"status": 302, "location": f"{other_server.url}/c?key=***"}
    assert [(s.target, s.headers["x-key"], s.headers["cookie"]) for s in server.seen] == [
        ("/a?key=s3cret", "k", "a=b"),
        ("/b?x=1&key=s3cret", "k", "a=b"),
    ]
    assert other_server.seen == []


async def test_a_model_neither_sees_nor_replaces_what_the_host_supplies(api, server):
    declared = [{"name": name, "in": "header"} for name in ("x-key", "Authorization", "Host")]
    declared.append({"name": "filter", "in": "query", "schema": {"type": "object"}})
    own = {"auth": HeaderAuth("X-Key", "k"), "credentials": lambda ctx: QueryAuth("key", "real")}
    executor = api("GET /a", {"parameters": declared}, **own)
    assert list(executor.registry.get("op").parameters["properties"]) == ["filter"]
    await executor.run("op", {"filter": {"key": "forged", "n": 1}})
    assert server.seen[0].target == "/a?n=1&key=real"


async def test_secrets_reach_no_error_or_log(api, server, caplog):
    caplog.set_level(logging.INFO)
    own = {"auth": QueryAuth("key", "s3cret"), "credentials": lambda ctx: BearerAuth("t0ken")}
    executor = api("GET /{tenant}", fixed={"tenant": "acme"}, **own)
    server.reply(401, {"error": "s3cret and t0ken are not valid for acme"})
    result = await executor.run_call(aa.ToolCall(name="op"))
    assert server.seen[0].target == "/acme?key=s3cret"
    assert "*** and *** are not valid for ***" in result.text
    assert "/{tenant}" in caplog.text
    assert not any(secret in caplog.text for secret in ("s3cret", "acme"))
