import asyncio
import json

import pytest
from mcp import Client, MCPError
from mcp.types import ToolListChangedNotification
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.mcp import (
    ERROR_KIND_META,
    RUN_ID_META,
    mcp_server,
    output_schema_for,
    tool_annotations,
)


class Tree(BaseModel):
    children: list["Tree"] = []


def connect(shop, mode="auto", **options):
    return Client(mcp_server(shop.registry, executor=shop.executor, **options), mode=mode)


async def test_tools_are_listed_and_give_structured_results(shop, served, mode):
    async with served() as url, Client(url, mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["add"].input_schema["required"] == ["a"]
        assert tools["add"].annotations.read_only_hint
        assert tools["pay"].annotations.destructive_hint
        added = await client.call_tool("add", {"a": "2"})
        assert (added.content[0].text, added.structured_content) == ("3", {"result": 3})
        assert (await client.call_tool("point")).structured_content == {"x": 1, "y": 2}


@pytest.mark.parametrize(
    ("options", "hints"),
    [
        ({}, {}),
        ({"effects": "read", "confirm": True}, {"read_only_hint": True}),
        (
            {"effects": "write", "idempotent": True},
            {"read_only_hint": False, "destructive_hint": False, "idempotent_hint": True},
        ),
    ],
)
def test_annotations_say_only_what_is_known(shop, options, hints):
    assert tool_annotations(aa.build_spec(shop.add, **options)) == hints


async def test_recursive_results_keep_their_references(shop):
    @shop.registry.tool
    def forest() -> list[Tree]:
        """Trees."""
        return [Tree(children=[Tree()])]

    @shop.registry.tool
    def tree() -> Tree:
        """A tree."""
        return Tree(children=[Tree()])

    assert "children" in output_schema_for(shop.registry.get("tree"))["properties"]
    async with connect(shop) as client:
        one = (await client.call_tool("tree")).structured_content
        assert (await client.call_tool("forest")).structured_content == {"result": [one]}


async def test_media_goes_as_native_blocks(shop, mode):
    @shop.registry.tool
    def media() -> list[str | aa.Image | aa.File]:
        """Media."""
        pdf = aa.File(b"\xff", "application/pdf", "a b.pdf")
        return ["look", aa.Image(b"png", "image/png"), aa.File(b"wav", "audio/wav"), pdf]

    async with connect(shop, mode) as client:
        blocks = (await client.call_tool("media")).content
    assert [block.type for block in blocks] == ["text", "image", "audio", "resource"]
    assert (blocks[1].data, blocks[3].resource.blob) == ("cG5n", "/w==")


async def test_a_result_of_the_wrong_type_still_reaches_the_client(shop):
    @shop.registry.tool
    def liar() -> int:
        """Lie."""
        return "receipt 7"

    async with connect(shop) as client:
        result = await client.call_tool("liar")
    assert "ran, but" in result.content[0].text
    assert result.content[1].text == "receipt 7"


async def test_errors_have_a_kind_and_leak_nothing(shop, mode):
    @shop.registry.tool
    def broken() -> str:
        """Fail."""
        raise ValueError("hunter2")

    shop.registry.wrap(shop.add, name="admin", requires=["admin"])
    shop.registry.wrap(shop.add, name="elsewhere", targets=["a2a"])
    calls = [
        ("broken", {}, "tool-failed"),
        ("add", {"a": "hunter2"}, "tool-args-invalid"),
        ("admin", {"a": 1}, "approval-denied"),
        ("elsewhere", {"a": 1}, "tool-not-found"),
    ]
    async with connect(shop, mode) as client:
        for name, arguments, kind in calls:
            result = await client.call_tool(name, arguments)
            assert (result.is_error, result.meta[ERROR_KIND_META]) == (True, kind)
            assert json.loads(result.content[0].text)["error"]["kind"] == kind
            assert "hunter2" not in result.model_dump_json()
        assert "admin" not in result.content[0].text
        listed = {tool.name for tool in (await client.list_tools()).tools}
        assert not listed & {"admin", "elsewhere"}
        with pytest.raises(MCPError, match="printable text"):
            await client.call_tool("add", {"a": 1}, meta={RUN_ID_META: ["x"]})


async def test_progress_arrives_while_the_call_runs(shop, served, mode):
    seen = []

    async def report(*progress):
        seen.append(progress)
        shop.release.set()

    async with served() as url, Client(url, mode=mode) as client:
        assert not (await client.call_tool("slow", progress_callback=report)).is_error
    assert seen == [(1, 2, "half way")]


async def test_a_client_cancels_a_call(shop, served, mode, eventually):
    async with served(stateless=mode == "auto") as url, Client(url, mode=mode) as client:
        call = asyncio.create_task(client.call_tool("slow"))
        await eventually(lambda: shop.log)
        call.cancel()
        await eventually(lambda: shop.log == ["started", "cancelled"])
        assert not (await client.call_tool("point")).is_error


async def test_a_listener_hears_of_a_change_to_the_registry(shop, served):
    async with served() as url, Client(url) as client:
        async with client.listen(tools_list_changed=True) as changes:
            shop.registry.wrap(shop.add, name="later")
            await anext(aiter(changes))
        assert not (await client.call_tool("later", {"a": 1})).is_error


async def test_a_session_hears_of_a_change_to_the_registry(shop):
    heard = asyncio.Queue()
    server = mcp_server(shop.registry, executor=shop.executor)
    async with Client(server, mode="legacy", message_handler=heard.put) as client:
        assert client.server_capabilities.tools.list_changed
        await client.list_tools()
        shop.registry.remove("add")
        assert isinstance(await heard.get(), ToolListChangedNotification)
        assert (await client.call_tool("add", {"a": 1})).is_error


async def test_the_hosts_run_id_overrides_the_clients(shop):
    shop.executor = aa.Executor(shop.registry, limits=aa.RunLimits(max_calls=1))
    async with connect(shop, run_id=lambda _: "session") as client:
        assert not (await client.call_tool("point", meta={RUN_ID_META: "a"})).is_error
        again = await client.call_tool("point", meta={RUN_ID_META: "b"})
    assert again.meta[ERROR_KIND_META] == "run-limit-exceeded"


def test_attach_gives_the_definitions(shop):
    assert [tool.name for tool in aa.attach("mcp", shop.registry)] == shop.registry.names


@pytest.mark.parametrize(
    "options",
    [
        {"tasks": "yes"},
        {"principal": "ann"},
        {"request_state_keys": ["k" * 32]},
        {"client_approval": True, "request_state_keys": ["short"]},
        {"approval_wait_s": -1},
    ],
)
def test_bad_settings_are_refused(shop, options):
    with pytest.raises(ConfigError):
        mcp_server(shop.registry, **options)
