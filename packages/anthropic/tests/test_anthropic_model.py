import json

import anthropic
import httpx2
import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.integrations.anthropic import anthropic_tool, tool_result_blocks
from agent_adapter.models import AnthropicModel, OutputSchema, ProviderRaw, load_model
from agent_adapter.models.anthropic import AnthropicPromptCache
from agent_adapter.testing import Call, Reply, ScriptedServer
from agent_adapter.testing.contracts import ModelPortContract

NEWER = "claude-opus-5-5"
SYSTEM = aa.Message(role="system", content="Be brief.")
HI = aa.Message(role="user", content="hi")


def make(url, *, model=NEWER, api_key=None, timeout=60, **options):
    client = {"base_url": url, "max_retries": 0, "timeout": timeout}
    return AnthropicModel(
        model, client_kwargs=client | ({"api_key": api_key} if api_key else {}), **options
    )


class TestAnthropicModel(ModelPortContract):
    key_variable = "ANTHROPIC_API_KEY"

    @pytest.fixture
    def port(self):
        return make


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def connect(server):
    def connect(*script, **options):
        server.play(script)
        return make(server.url, api_key="k", **options)

    return connect


@pytest.fixture
def registry():
    registry = aa.Registry()

    @registry.tool
    def weather(city: str) -> str:
        """The forecast."""
        return f"{city}: sun"

    @registry.tool
    def chart() -> aa.Image:
        """Draw it."""
        return aa.Image(b"pixels", "image/png")

    return registry


@pytest.fixture
async def thought_out(connect, registry):
    """A model, and a history of three turns that each start with its thinking."""
    steps = [
        Reply(calls=[Call("weather", {"city": "Oslo"}, id="same")], reasoning=""),
        Reply("Next", [Call("chart", id="same")], reasoning="then a chart"),
        Reply("Sunny.", reasoning="done"),
    ]
    model = connect(*steps, cache_plugin=AnthropicPromptCache())
    options = {"executor": aa.Executor(registry), "on_event": lambda event: None}
    result = await aa.run_tool_loop(
        model, registry, [SYSTEM, HI], tool_choice="required", **options
    )
    stored = [aa.Message.model_validate_json(m.model_dump_json()) for m in result.messages]
    return model, [*stored, HI], tuple(spec.tool_def() for spec in registry)


def ask(*messages, **fields):
    return aa.LLMRequest(messages=messages or (HI,), **fields)


def blocks(request):
    return [block for turn in request.body["messages"] for block in turn["content"]]


def thoughts(request):
    return [block["thinking"] for block in blocks(request) if block["type"] == "thinking"]


async def test_thinking_survives_streams_storage_new_ids_and_breakpoints(server, thought_out):
    model, history, tools = thought_out
    server.play(["ok"])
    await model.generate(ask(*history, tools=tools))
    server.assert_finished()
    assert thoughts(server.requests[-1]) == ["", "then a chart", "done"]
    assert server.requests[-1].tool_results[1].parts[0].data == b"pixels"


@pytest.mark.parametrize(
    ("place", "change", "kept"),
    [
        (0, {"content": "Be long."}, []),
        (3, {"content": "shrunk"}, [""]),
        (4, {"content": "Edited"}, ["", "then a chart"]),
        (2, {"raw": None}, None),
    ],
)
async def test_an_edit_drops_the_thinking_after_it(server, thought_out, place, change, kept):
    model, history, tools = thought_out
    history[place] = history[place].model_copy(update=change)
    server.play([Reply("ok", reasoning="anew"), "ok"])
    reply = await model.generate(ask(*history, tools=tools))
    await model.generate(ask(*history, reply.message, HI, tools=tools))
    server.assert_finished()
    assert thoughts(server.requests[-1]) == [*(kept or []), "anew"]


async def test_other_tools_drop_all_thinking(server, thought_out):
    model, history, tools = thought_out
    server.play(["ok"])
    await model.generate(ask(*history, tools=tools[:1]))
    server.assert_finished()
    assert thoughts(server.requests[-1]) == []


async def test_stale_thinking_without_a_digest_is_dropped_once_refused(server, connect):
    model = connect(Reply("One", reasoning="hm"), "ok")
    first = (await model.generate(ask())).message
    raw = ProviderRaw(provider="anthropic", items=first.raw.items)
    reply = await model.generate(ask(SYSTEM, HI, first.model_copy(update={"raw": raw}), HI))
    assert reply.text == "ok"
    assert [thoughts(request) for request in server.requests] == [[], ["hm"], []]


async def test_an_older_model_keeps_its_thinking_after_an_edit(server, connect):
    model = connect(Reply("One", reasoning="hm"), "ok", model="claude-sonnet-4-5")
    first = await model.generate(ask())
    await model.generate(ask(SYSTEM, HI, first.message, HI))
    assert thoughts(server.requests[1]) == ["hm"]


async def test_every_kind_of_block_is_replayed_in_order():
    content = [
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "One. "},
        {"type": "thinking", "thinking": "more", "signature": "t"},
        {"type": "text", "text": "Two."},
    ]
    sent = []

    def answer(request):
        sent.append(json.loads(request.content))
        return httpx2.Response(200, json={"content": content, "stop_reason": "end_turn"})

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        client = {"api_key": "k", "base_url": "http://127.0.0.1", "http_client": http}
        model = AnthropicModel(NEWER, client_kwargs=client)
        reply = await model.generate(ask())
        await model.generate(ask(HI, reply.message, HI))
    assert sent[1]["messages"][1]["content"] == content
    assert (reply.reasoning, "Two." in repr(reply.message.raw)) == ("more", False)


@pytest.mark.parametrize(
    ("name", "reasoning", "sent"),
    [
        (NEWER, None, "auto"),
        ("claude-fable-5-1", None, "auto"),
        ("claude-sonnet-4-5", "low", "auto"),
        ("claude-sonnet-4-5-20250929", None, "weather"),
    ],
)
async def test_a_forced_call_becomes_auto_with_a_warning_where_it_is_refused(
    server, connect, registry, caplog, name, reasoning, sent
):
    tools = (registry.get("weather").tool_def(),)
    request = ask(tools=tools, tool_choice="weather", reasoning=reasoning)
    await connect("ok", model=name).generate(request)
    assert server.requests[0].tool_choice == sent
    assert ("forced tool_choice" in caplog.text) == (sent == "auto")


@pytest.mark.parametrize(
    ("field", "required", "strict"),
    [
        ({"type": "string"}, ["a", "b"], 20),
        ({"type": "string"}, [], 11),
        ({"type": ["string", "integer"]}, ["a", "b"], 7),
    ],
)
async def test_tools_are_strict_within_one_requests_limits(
    server, connect, field, required, strict
):
    shape = {"type": "object", "properties": {"a": field, "b": field}, "required": required}
    tools = tuple(aa.ToolDef(name=f"t{n}", description="", parameters=shape) for n in range(30))
    output = OutputSchema(name="Out", json_schema=shape)
    await connect(Call("t0")).generate(ask(tools=tools, output_schema=output))
    flags = [tool.strict for tool in server.requests[0].tools]
    assert flags == [True] * strict + [False] * (30 - strict)


async def test_a_schema_that_cannot_be_enforced_goes_into_the_prompt(server, connect):
    tree = {"type": "object", "properties": {"child": {"$ref": "#"}}}
    request = ask(output_schema=OutputSchema(name="Tree", json_schema=tree))
    assert (await connect('{"child": {}}').generate(request)).parsed == {"child": {}}
    assert "child" in server.requests[0].messages[0].content


async def test_a_later_system_message_stays_in_place_behind_the_results(server, connect):
    call = aa.Message(role="assistant", tool_calls=(aa.ToolCall(name="weather", id="a:1"),))
    note = aa.Message(role="system", content="Use French.")
    result = aa.Message(role="tool", tool_call_id="a:1", error_kind="tool-failed")
    await connect("ok").generate(ask(SYSTEM, call, note, result))
    seen = server.requests[0]
    assert [m.role for m in seen.messages] == ["system", "user", "assistant", "tool", "user"]
    assert (seen.messages[0].content, seen.tool_results[0].error_kind) == ("Be brief.", "error")
    assert "Use French." in seen.messages[-1].content


async def test_at_most_four_breakpoints_are_set_and_writes_are_counted(server, connect):
    marked = [aa.Message(role="user", content=str(n), cache_breakpoint=True) for n in range(4)]
    usage = aa.Usage(cache_write_input_tokens=900, cache_write_by_ttl={"1h": 900})
    model = connect(Reply("ok", usage=usage), cache_plugin=AnthropicPromptCache(ttl="1h"))
    assert (await model.generate(ask(SYSTEM, *marked, HI))).usage == usage
    seen = server.requests[0]
    cached = [b["text"] for b in [*seen.body["system"], *blocks(seen)] if "cache_control" in b]
    assert cached == ["Be brief.", "2", "3", "hi"]


async def test_settings_reach_the_wire_and_a_long_reply_is_streamed(server, connect):
    await connect("ok").generate(ask(reasoning="minimal", stop=("END",)))
    reply = await connect("long", model="claude-haiku-4-5").generate(ask(reasoning="high"))
    new, old = (request.body for request in server.requests)
    assert (new["thinking"], new["output_config"]) == ({"type": "adaptive"}, {"effort": "low"})
    assert (new["stop_sequences"], new["max_tokens"]) == (["END"], 4096)
    assert (old["thinking"]["budget_tokens"], old["max_tokens"]) == (16384, 20480)
    assert (old["stream"], reply.text) == (True, "long")


async def test_the_key_is_read_on_first_use(server, monkeypatch):
    server.play(["ok"])
    model = load_model("anthropic:claude-haiku-4-5", client_kwargs={"base_url": server.url})
    with pytest.raises(errors.ModelAuthError, match="ANTHROPIC_API_KEY"):
        await model.generate(ask())
    monkeypatch.setenv("ANTHROPIC_API_KEY", "late")
    await model.generate(ask())
    assert server.requests[0].api_key == "late"


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"max_tokens": 0}, "max_tokens"),
        ({"client_kwargs": {"url": "x"}}, "base_url"),
        ({"cache_plugin": AnthropicPromptCache}, r"AnthropicPromptCache\(\)"),
        ({"credentials": "sk-key"}, "function"),
    ],
)
def test_a_bad_setting_is_refused_at_once(options, hint):
    with pytest.raises(errors.ConfigError, match=hint):
        AnthropicModel(NEWER, **options)


async def test_a_hosts_own_client_takes_the_exported_tools_and_results(server, registry):
    server.play([[Call("chart"), Call("weather", {"town": "Oslo"})], "ok"])
    tools = aa.attach("anthropic", registry, strict=True)
    messages = [{"role": "user", "content": "hi"}]
    async with anthropic.AsyncAnthropic(base_url=server.url, api_key="k") as client:
        options = {"model": NEWER, "max_tokens": 99, "tools": tools}
        reply = await client.messages.create(messages=messages, **options)
        calls = [aa.ToolCall(name=b.name, arguments=b.input, id=b.id) for b in reply.content]
        results = tool_result_blocks(await aa.Executor(registry).run_many(calls))
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
        await client.messages.create(messages=messages, **options)
    chart, weather = server.requests[1].tool_results
    assert (chart.parts[0].data, weather.error_kind) == (b"pixels", "error")
    assert all(tool.strict for tool in server.requests[1].tools)
    assert "strict" not in anthropic_tool(registry.get("weather"))


async def test_code_that_waits_for_a_result_gets_its_container_back():
    caller = {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}
    content = [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {}},
        {"type": "tool_use", "id": "t", "name": "f", "input": {"n": 1}, "caller": caller},
    ]
    container = {"id": "container_1", "expires_at": "2027-01-01T00:00:00Z"}
    sent = []

    def answer(request):
        sent.append(json.loads(request.content))
        body = {"content": content, "stop_reason": "tool_use", "container": container}
        return httpx2.Response(200, json=body)

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        client = {"api_key": "k", "base_url": "http://127.0.0.1", "http_client": http}
        model = AnthropicModel(NEWER, client_kwargs=client)
        turn = [
            HI,
            (await model.generate(ask())).message,
            aa.Message(role="tool", tool_call_id="t"),
        ]
        await model.generate(ask(*turn))
        await model.generate(ask(*turn, aa.Message(role="assistant", content="Done."), HI))
    assert [body.get("container") for body in sent] == [None, "container_1", None]
    assert sent[1]["messages"][1]["content"] == content


async def test_a_stored_reply_with_whole_blocks_still_replays(server, connect):
    blocks = [{"type": "redacted_thinking", "data": "d"}, {"type": "text", "text": "Hello."}]
    raw = {"provider": "anthropic", "model": NEWER, "items": blocks}
    await connect("ok").generate(
        ask(HI, aa.Message(role="assistant", content="Hello.", raw=raw), HI)
    )
    assert server.requests[0].body["messages"][1]["content"] == blocks
