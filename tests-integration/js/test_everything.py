"""The reference server `server-everything` gives the same through the gateway as directly."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

import pytest

pytest.importorskip("agent_adapter.gateway")
from mcp import Client, StdioServerParameters, types

pytestmark = pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")
DOCUMENT = "demo://resource/static/document/architecture.md"
TEMPLATE = "demo://resource/dynamic/text/{resourceId}"
# Not `gzip-file-as-resource` with its default address, which is on the internet.
CALLS = [
    ("echo", {"message": "héllo"}),
    ("get-sum", {"a": 1, "b": 2.5}),
    ("get-tiny-image", {}),
    ("get-annotated-message", {"messageType": "error", "includeImage": True}),
    ("get-resource-links", {"count": 2}),
    ("get-resource-reference", {"resourceType": "Text", "resourceId": 3}),
    ("get-resource-reference", {"resourceId": 0}),
    ("get-structured-content", {"location": "Chicago"}),
    ("gzip-file-as-resource", {"name": "a.gz", "data": "data:text/plain;base64,aGk="}),
    ("trigger-elicitation-request", {}),
    ("trigger-url-elicitation", {"url": "http://127.0.0.1:1/form", "elicitationId": "e1"}),
    ("trigger-sampling-request", {"prompt": "Hello"}),
    ("get-roots-list", {}),
]
PROMPTS = [
    ("simple-prompt", {}),
    ("args-prompt", {"city": "Oslo"}),
    ("resource-prompt", {"resourceType": "Text", "resourceId": "1"}),
]


@pytest.fixture(scope="module")
def program(node):
    script = node.modules / "@modelcontextprotocol/server-everything/dist/index.js"
    return {"command": node.program, "args": [str(script), "stdio"]}


@pytest.fixture(scope="module")
def url(program, gateway_before):
    with gateway_before(program) as address:
        yield address


def plain(model):
    """Without the time of day, or the fields that only 2026-07-28 has."""
    data = model.model_dump(
        mode="json", exclude_none=True, exclude={"ttl_ms", "cache_scope", "result_type"}
    )
    for key in ("io.modelcontextprotocol/serverInfo", "agent-adapter/error_kind"):
        data.get("meta", {}).pop(key, None)
    text = json.dumps({key: value for key, value in data.items() if value != {}})
    return json.loads(re.sub(r"\d+:\d\d:\d\d[^\"]*?[AP]M", "", text))


@asynccontextmanager
async def connected(target, mode):
    asked, heard = [], []

    async def elicit(_, params):
        asked.append(plain(params) | {"elicitation_id": None})
        content = {"name": "Ada"} if params.mode == "form" else None
        return types.ElicitResult(action="accept", content=content)

    async def sample(_, params):
        asked.append(plain(params))
        content = types.TextContent(text="Hi.")
        return types.CreateMessageResult(role="assistant", content=content, model="scripted")

    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri="file:///project", name="project")])

    async def hear(message):
        heard.append(message)

    options = {"elicitation_callback": elicit, "sampling_callback": sample, "cache": None}
    async with Client(
        target, mode=mode, list_roots_callback=roots, message_handler=hear, **options
    ) as client:
        yield client, asked, heard


async def observed(target, mode):
    found, progress = {}, []

    async def report(*said):
        progress.append(said)

    async with connected(target, mode) as (client, asked, _):
        for name, arguments in CALLS:
            found[name, str(arguments)] = plain(await client.call_tool(name, arguments))
        slow = {"duration": 0.3, "steps": 3}
        await client.call_tool("trigger-long-running-operation", slow, progress_callback=report)
        # The SDK's client may return before it has passed on the last report.
        found |= {"asked": asked, "progress": progress[:2]}
        tools = (await client.list_tools()).tools
        found["tools"] = {tool.name: plain(tool) | {"execution": None} for tool in tools}
        found["prompts"] = plain(await client.list_prompts())
        for name, arguments in PROMPTS:
            found[name] = plain(await client.get_prompt(name, arguments))
        found["resources"] = plain(await client.list_resources())
        found["templates"] = plain(await client.list_resource_templates())
        for uri in (DOCUMENT, TEMPLATE.format(resourceId=7), "demo://resource/session/a.gz"):
            found[uri] = plain(await client.read_resource(uri))
        with pytest.raises(Exception, match="not found") as missing:
            await client.read_resource("demo://nothing")
        found["missing"] = missing.value.error
        for ref, argument in [
            (
                types.PromptReference(name="completable-prompt"),
                {"name": "department", "value": "E"},
            ),
            (types.ResourceTemplateReference(uri=TEMPLATE), {"name": "resourceId", "value": "1"}),
        ]:
            found[ref.type] = plain(await client.complete(ref, argument))
    return found


async def test_each_feature_gives_the_same_as_directly_in_both_revisions(program, url):
    direct = await observed(StdioServerParameters(**program), "legacy")
    assert len(direct["asked"]) == 3 and len(direct["progress"]) == 2
    assert direct["ref/prompt"]["completion"]["values"] == ["Engineering"]
    assert "file:///project" in str(direct["get-roots-list", "{}"])
    for mode in ("auto", "legacy"):
        through = await observed(url, mode)
        for feature, expected in direct.items():
            assert through[feature] == expected, (mode, feature)


async def test_a_session_hears_of_updates_new_resources_and_log_messages(url, eventually):
    async with connected(url, "legacy") as (client, _, heard):
        await client.set_logging_level("debug")
        await client.subscribe_resource(DOCUMENT)
        await client.call_tool("gzip-file-as-resource", {"name": "b.gz", "data": "data:,b"})
        for toggle in ("toggle-subscriber-updates", "toggle-simulated-logging") * 2:
            await client.call_tool(toggle)
        wanted = {"resources/updated", "resources/list_changed", "message"}
        await eventually(lambda: wanted <= {it.method.partition("/")[2] for it in heard})


async def test_a_listener_of_2026_hears_of_updates(url):
    async with (
        connected(url, "auto") as (client, _, _),
        client.listen(resource_subscriptions=[DOCUMENT]) as events,
    ):
        for _ in range(2):
            await client.call_tool("toggle-subscriber-updates")
        assert (await asyncio.wait_for(anext(events), 20)).uri == DOCUMENT
