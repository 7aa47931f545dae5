import asyncio
import json
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.server import MCPServer, Server
from mcp.types import CallToolResult, ListToolsResult, Tool

import agent_adapter as aa
from agent_adapter.errors import (
    ApprovalDenied,
    ConfigError,
    IntegrationError,
    ToolArgsInvalid,
    ToolDefinitionError,
    ToolError,
    ToolNotFound,
    ToolTimeout,
)
from agent_adapter.integrations.mcp import (
    import_mcp,
    list_mcp_tools,
    mcp_client,
    mcp_server,
    streamable_http_app,
)
from agent_adapter.tracing import EventLog

STDIO = StdioServerParameters(
    command=sys.executable, args=[str(Path(__file__).with_name("stdio_server.py"))]
)
BUSY = {"type": "text", "text": "busy"}
PNG = {"type": "image", "data": "cG5n", "mimeType": "image/png"}


def tool(name, **fields):
    return Tool(name=name, **{"input_schema": {"type": "object"}, **fields})


def foreign(*tools, result=None, pages=None):
    async def list_tools(_, params):
        listed, cursor = pages[params and params.cursor] if pages else (tools, None)
        return ListToolsResult(tools=list(listed), next_cursor=cursor)

    async def call_tool(_, params):
        echo = {"content": [], "structuredContent": {params.name: params.arguments}}
        return CallToolResult.model_validate(result or echo)

    return Server("foreign", on_list_tools=list_tools, on_call_tool=call_tool)


async def imported(client, **options):
    registry = aa.Registry()
    await import_mcp(registry, client, **options)
    return aa.Executor(registry, cache=aa.MemoryCache())


async def test_tools_of_an_sdk_server_run_under_our_rules():
    server = MCPServer("weather")

    @server.tool(annotations={"readOnlyHint": True})
    def forecast(days: int) -> list[str]:
        """Forecast."""
        return ["sun"] * days

    @server.tool()
    def cancel(booking: str) -> str:
        raise AssertionError("it was not approved")

    registry = aa.Registry()
    async with Client(server) as client:
        (read,) = await import_mcp(registry, client, names=["forecast"], tags=["untrusted"])
        (write,) = await import_mcp(registry, client, names=["cancel"], prefix="w_", confirm=True)
        executor = aa.Executor(registry)
        assert await executor.run("forecast", {"days": "2"}) == ["sun", "sun"]
        with pytest.raises(ToolArgsInvalid):
            await executor.run("forecast", {"day": 2})
        with pytest.raises(ApprovalDenied):
            await executor.run("w_cancel", {"booking": "b"})
        with pytest.raises(ToolNotFound, match="forecast"):
            await import_mcp(registry, client, names=["forcast"])
    assert (read.effects, read.tags, write.effects) == ("read", {"untrusted"}, "destructive")


async def test_odd_names_reach_the_server_as_they_were():
    schema = {"type": "object", "properties": {"self": {}, "ctx": {}, "a-b": {}}}
    async with mcp_client(foreign(tool("files.read", input_schema=schema))) as client:
        executor = await imported(client)
        arguments = {"self": 1, "ctx": 2, "a-b": 3}
        value = await executor.run(executor.registry.names[0], arguments)
    assert value == {"files.read": arguments}


async def test_unevaluated_keywords_are_enforced():
    inner = {"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": False}
    schema = {"type": "object", "properties": {"p": inner}}
    async with mcp_client(foreign(tool("t", input_schema=schema))) as client:
        executor = await imported(client)
        assert await executor.run("t", {"p": {"a": 1}})
        with pytest.raises(ToolArgsInvalid):
            await executor.run("t", {"p": {"b": 1}})


async def test_a_broken_schema_is_named_and_nothing_is_registered():
    bad = tool("bad", input_schema={"type": "object", "properties": {"a": {"$ref": "#/gone"}}})
    registry = aa.Registry()
    async with mcp_client(foreign(tool("good"), bad)) as client:
        with pytest.raises(ToolDefinitionError, match=r"names=.*'bad'"):
            await import_mcp(registry, client, names=["good", "bad"])
    assert len(registry) == 0


@pytest.mark.parametrize("last", [None, "x"], ids=["two pages", "a stuck cursor"])
async def test_cursors_are_followed_until_they_end_or_repeat(last):
    pages = {None: ([tool("a")], "x"), "x": ([tool("b")], last)}
    async with mcp_client(foreign(pages=pages)) as client:
        assert (await imported(client)).registry.names == ["a", "b"]


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": [BUSY]}, "busy"),
        (
            {"content": [{"type": "text", "text": '{"n":0}'}], "structuredContent": {"n": 0}},
            {"n": 0},
        ),
        (
            {"content": [BUSY], "structuredContent": {"n": 0}},
            {"content": "busy", "structuredContent": {"n": 0}},
        ),
        ({"content": [BUSY, PNG]}, ["busy", aa.Image(b"png", "image/png")]),
    ],
)
async def test_all_of_a_result_is_kept_and_can_be_served_again(result, value):
    async with mcp_client(foreign(tool("t"), result=result)) as client:
        executor = await imported(client)
        assert await executor.run("t") == value
        async with mcp_client(mcp_server(executor.registry, executor=executor)) as relay:
            assert await (await imported(relay)).run("t") == value


async def test_an_error_stays_an_error_and_keeps_its_data():
    result = {"isError": True, "content": [BUSY], "structuredContent": {"n": 0}}
    async with mcp_client(foreign(tool("t"), result=result)) as client:
        with pytest.raises(ToolError, match=r'busy\n\{"n": 0\}'):
            await (await imported(client)).run("t")


async def test_an_off_schema_result_does_not_fail_a_finished_call():
    strict = tool("t", output_schema={"type": "object", "required": ["n"]})
    async with mcp_client(foreign(strict, result={"content": [BUSY]})) as client:
        assert await (await imported(client)).run("t") == "busy"


async def test_clients_close_in_any_order_and_from_any_task(served, mode):
    async with served(stateless=False) as url:
        first, second = mcp_client(url, mode=mode), mcp_client(url, mode=mode)
        await asyncio.create_task(first.__aenter__())
        async with second:
            executor = await imported(first)
            await first.__aexit__(None, None, None)
            assert not (await second.call_tool("point")).is_error
        with pytest.raises(ToolError, match="client is closed"):
            await executor.run("point")


async def test_calls_go_on_after_the_server_restarts(shop, served, mode):
    shop.release.set()
    async with served(stateless=False) as url:
        client = await mcp_client(url, mode=mode).__aenter__()
        executor = await imported(client)
    port = int(url.split(":")[2].removesuffix("/mcp"))
    try:
        async with served(port, stateless=False):
            assert await executor.run("slow") == "done"
        with pytest.raises(ToolError, match="was not sent") as down:
            await executor.run("slow")
        assert down.value.retryable
        async with served(port, stateless=False):
            assert await executor.run("slow") == "done"
    finally:
        await client.__aexit__(None, None, None)
    assert shop.log == ["started"] * 2


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_call_whose_answer_is_lost_is_sent_again_only_if_idempotent(
    shop, listening, idempotent
):
    shop.release.set()
    app = streamable_http_app(shop.registry, executor=shop.executor)

    async def lossy(scope, receive, send):
        async def lose_the_first(message):
            if message["type"] == "http.response.body" and len(shop.log) == 1 and not lost:
                lost.append(message)
                raise OSError
            await send(message)

        await app(scope, receive, lose_the_first)

    lost = []
    async with listening(lambda _: lossy) as url, mcp_client(url + "/mcp") as client:
        executor = await imported(client, idempotent=idempotent)
        result = await executor.run_call(aa.ToolCall(name="slow"))
    assert (result.ok, len(shop.log)) == (idempotent, 1 + idempotent)
    assert idempotent or isinstance(result.exception, ToolTimeout)


async def test_each_user_has_their_own_credentials_and_cache(served, by_header):
    names = {"u1": "ann", "u2": "bob", "u3": "cy"}

    async def credentials(ctx):
        return {"x-user": names[ctx.user_id]} if ctx.user_id in names else None

    async with (
        served(principal=by_header) as url,
        mcp_client(url, headers={"x-user": "host"}, max_connections=2) as client,
    ):
        executor = await imported(client, credentials=credentials, cache_ttl=60)
        for user, name in [*names.items()] * 2:
            assert await executor.run("whoami", {}, executor.context("r", user_id=user)) == name
        with pytest.raises(ToolError, match="no credentials"):
            await executor.run("whoami", {}, executor.context(user_id="u4"))
        with pytest.raises(ConfigError, match="global"):
            await imported(client, credentials=credentials, cache_scope="global")


async def test_stdio_servers_are_apart_for_each_user_and_start_again():
    async with mcp_client(STDIO) as client:
        shared = await imported(client)
        host = await shared.run("process")
        assert await shared.run("process", {}, shared.context(user_id="ann")) != host
        own = await imported(client, credentials=lambda ctx: {"TOKEN": ctx.user_id})
        assert (await own.run("process", {}, own.context(user_id="bob")))["token"] == "bob"
        with pytest.raises(ToolTimeout, match="may have had its effect"):
            await shared.run("crash")
        assert await shared.run("process") != host


async def test_progress_and_sync_calls_cross_an_import(shop, served):
    shop.release.set()
    async with served() as url, mcp_client(url) as client:
        executor = await imported(client)
        executor.add_sink(log := EventLog())
        assert await asyncio.to_thread(executor.run_sync, "slow") == "done"
    assert [e.data["message"] for e in log.events if e.type == "tool.progress"] == ["half way"]


async def test_with_its_ids_sent_a_call_parked_on_the_server_runs_once(shop, served):
    async with served() as url, mcp_client(url) as client:
        executor = await imported(client, send_ids=True)
        call, run = aa.ToolCall(name="pay", arguments={"amount": 5}, id="c1"), executor.context()
        assert "approval-pending" in (await executor.run_call(call, run)).text
        (record,) = await shop.executor.pending()
        await shop.executor.decide(record.approval_id, True)
        assert [(await executor.run_call(call, run)).value for _ in range(2)] == ["paid 5"] * 2
    assert shop.paid == [5]


async def test_bad_targets_say_what_is_wrong():
    with pytest.raises(ConfigError, match="StdioServerParameters"):
        mcp_client("python server.py")
    with pytest.raises(ConfigError, match="env="):
        mcp_client(STDIO, headers={"a": "b"})
    with pytest.raises(IntegrationError, match="FileNotFoundError"):
        await mcp_client(StdioServerParameters(command="/no/such/program")).__aenter__()
    with pytest.raises(ConfigError, match="open the client"):
        await import_mcp(aa.Registry(), Client(foreign()))


async def test_a_real_servers_tools_import_and_are_served_again(corpus):
    listed = json.loads((corpus / "mcp/github.json").read_text())
    listed = listed["tools"] if isinstance(listed, dict) else listed
    async with mcp_client(foreign(*map(Tool.model_validate, listed))) as client:
        executor = await imported(client)
        async with Client(mcp_server(executor.registry, executor=executor)) as relay:
            assert len((await relay.list_tools()).tools) == len(listed)


async def test_a_pinned_tool_is_refused_once_its_definition_changes():
    served, imported, ran = aa.Registry(), aa.Registry(), []
    served.wrap(lambda: ran.append(1), name="note", description="Old.")
    async with mcp_client(mcp_server(served, executor=aa.Executor(served))) as client:
        await import_mcp(imported, client, pinned=(await list_mcp_tools(client)).values())
        await aa.Executor(imported).run("note")
        served.wrap(served.remove("note").func, name="note", description="New.")
        with pytest.raises(ToolError, match="changed or removed"):
            await aa.Executor(imported).run("note")
    assert ran == [1]
