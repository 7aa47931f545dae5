"""Reasoning, server tools, loaded tools and edits, on every port and through its real SDK."""

import json

import pytest

import agent_adapter as aa
from agent_adapter import errors, models
from agent_adapter.audit import audit, verify
from agent_adapter.cache import MemoryCache
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.runs import record
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer, WebSearch

for name in ("openai", "anthropic", "gemini", "litellm"):
    pytest.importorskip(f"agent_adapter.models.{name}")
context = pytest.importorskip("agent_adapter.context")
retrieval = pytest.importorskip("agent_adapter.retrieval")

# LiteLLM itself ignores these warnings about its own code, but pytest resets the filters.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*`ReadOnly` qualifier", "ignore:Accessing the .* attribute on the instance"
)
ASK = [aa.Message(role="user", content="Is it sunny in Oslo?")]
OSLO = Call("weather", {"city": "Oslo"})
SEARCH = WebSearch("Oslo weather", "https://example.com/oslo", "Oslo")
PORTS = [
    "chat:deepseek/r1",
    "responses:gpt-5.4",
    "anthropic:claude-opus-5-5",
    "gemini:gemini-3-pro-preview",
    "litellm:anthropic/claude-sonnet-4-6",
    "litellm:gemini/gemini-3-flash-preview",
]
LOADING = ["responses:gpt-5.4", "anthropic:claude-opus-5-5", "litellm:anthropic/claude-sonnet-4-6"]


@pytest.fixture(scope="module")
def shared_server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.requests.clear()
    return shared_server


@pytest.fixture
def connect(server):
    def connect(port, *script, **options):
        server.play(script)
        api, _, name = port.partition(":")
        if api == "gemini":
            client = {"api_key": "k", "http_options": {"base_url": server.url}}
            return models.GeminiModel(name, client_kwargs=client, **options)
        if api in ("anthropic", "litellm"):
            client = {"api_key": "k", "base_url": server.url}
            return models.load_model(port, client_kwargs=client, **options)
        client = {"api_key": "k", "base_url": server.openai_url}
        return models.OpenAIModel(name, api=api, client_kwargs=client, **options)

    return connect


@pytest.fixture
def registry():
    registry = aa.Registry()
    registry.asked = []

    @registry.tool
    def weather(city: str) -> str:
        """The forecast for a city."""
        registry.asked.append(city)
        return "sun"

    @registry.tool
    def clock() -> str:
        """The time."""
        return "noon"

    return registry


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def options(request):
    return {"request_options": {"stream": request.param}}


async def events_of(model, **fields):
    return [event async for event in model.stream(aa.LLMRequest(messages=ASK, **fields))]


def values_in(data, key):
    """Every value that has the name `key`, at any depth."""
    if isinstance(data, dict):
        own = [data[key]] if key in data else []
        return own + values_in(list(data.values()), key)
    return [v for item in data for v in values_in(item, key)] if isinstance(data, list) else []


@pytest.mark.parametrize("port", PORTS)
async def test_reasoning_streams_ahead_of_the_answer_and_is_no_part_of_it(connect, port):
    step = Reply("It is sunny.", reasoning="The sky is clear all over town.")
    model = connect(port, step, step)
    *events, done = await events_of(model)
    thoughts = [event.text for event in events if event.type == "reasoning"]
    assert len(thoughts) > 1
    assert [event.text for event in events[: len(thoughts)]] == thoughts
    assert "".join(thoughts) == step.reasoning
    for reply in (done.response, await model.generate(aa.LLMRequest(messages=ASK))):
        assert (reply.text, reply.reasoning) == (step.text, step.reasoning)


@pytest.mark.parametrize(
    ("port", "key", "value"),
    [
        ("responses:gpt-5.4", "summary", "auto"),
        ("anthropic:claude-opus-5-5", "display", "summarized"),
        ("gemini:gemini-2.5-pro", "include_thoughts", True),
        ("litellm:anthropic/claude-opus-4-7", "display", "summarized"),
    ],
)
async def test_a_stream_asks_for_reasoning_that_can_be_read(connect, server, port, key, value):
    await events_of(connect(port, "ok"), reasoning="low")
    assert values_in(server.requests[0].body, key) == [value]


async def test_an_organisation_that_gets_no_summaries_is_asked_once(connect, server):
    refusal = Failure(400, "Your organization must be verified to generate reasoning summaries.")
    model = connect("responses:gpt-5.4", refusal, "one", "two")
    for text in ("one", "two"):
        assert (await events_of(model, reasoning="low"))[-1].response.text == text
    assert [values_in(r.body, "summary") for r in server.requests] == [["auto"], [], []]


async def test_a_guard_on_replies_lets_no_reasoning_out(connect):
    class Screen(aa.Hook):
        screens_replies = True

    model = connect("responses:gpt-5.4", Reply("Fine.", reasoning="The card is 4111."))
    *events, done = await events_of(aa.Executor(aa.Registry(), hooks=[Screen()]).model(model))
    assert ([event.text for event in events], done.response.reasoning) == (["Fine."], "")


@pytest.mark.parametrize("wrap", [lambda m: aa.FallbackModel([m, m]), models.RetryingModel])
async def test_a_stream_that_breaks_while_it_reasons_is_asked_again(connect, wrap):
    broken = Reply("No.", reasoning="Let me think about it.", cut_after=3, cut_by="end")
    events = await events_of(wrap(connect("chat:r1", broken, "Yes.")))
    assert (events[0].type, events[-1].response.text) == ("reasoning", "Yes.")


@pytest.mark.parametrize(
    ("port", "key", "sent"),
    [
        ("responses:gpt-5.6", "effort", "none low low medium high xhigh max"),
        ("chat:gpt-5.6", "reasoning_effort", "none low low medium high xhigh xhigh"),
        ("responses:gpt-5", "effort", "minimal minimal low medium high high high"),
        ("responses:o3", "effort", "low low low medium high high high"),
        ("responses:gpt-4o", "effort", "- - - - - - -"),
        ("chat:local", "reasoning_effort", "none minimal low medium high xhigh max"),
        ("anthropic:claude-opus-5-5", "effort", "low low low medium high xhigh max"),
        ("anthropic:claude-sonnet-4-6", "effort", "- low low medium high max max"),
        ("anthropic:claude-haiku-4-5", "budget_tokens", "- 1024 2048 8192 16384 24576 27648"),
        ("gemini:gemini-3-pro-preview", "thinking_level", "LOW LOW LOW HIGH HIGH HIGH HIGH"),
        ("gemini:gemini-2.5-pro", "thinking_budget", "512 512 2048 8192 24576 24576 24576"),
        ("gemini:gemini-2.5-flash", "thinking_budget", "0 512 2048 8192 24576 24576 24576"),
        ("litellm:anthropic/claude-opus-4-7", "effort", "- low low medium high xhigh max"),
    ],
)
async def test_each_effort_is_sent_as_the_nearest_that_the_model_has(
    connect, server, port, key, sent
):
    model = connect(port, *["ok"] * 7)
    for level in ("none", "minimal", "low", "medium", "high", "xhigh", "max"):
        await model.generate(aa.LLMRequest(messages=ASK, reasoning=level))
    server.assert_finished()
    assert " ".join(str([*values_in(r.body, key), "-"][0]) for r in server.requests) == sent


async def test_an_unknown_models_refusal_of_an_effort_costs_one_request(connect, server):
    refusal = Failure(400, "reasoning_effort does not support this value")
    model = connect("chat:local", refusal, refusal, "one", "two")
    for _ in range(2):
        await model.generate(aa.LLMRequest(messages=ASK, reasoning="max"))
    assert [r.body.get("reasoning_effort") for r in server.requests] == ["max", "high", None, None]


@pytest.mark.parametrize(
    ("port", "reasoning", "sent"),
    [
        ("chat:gpt-5", None, []),
        ("responses:o3", None, []),
        ("responses:gpt-5.4", "low", []),
        ("responses:gpt-5.4", None, ["temperature", "top_p"]),
        ("responses:gpt-5.5", None, []),
        ("responses:gpt-5.5", "none", ["temperature", "top_p"]),
        ("anthropic:claude-opus-4-7", None, []),
        ("anthropic:us.anthropic.claude-sonnet-5-5", None, []),
        ("anthropic:claude-haiku-4-5", "low", []),
        ("anthropic:claude-haiku-4-5", None, ["temperature"]),
        ("anthropic:claude-sonnet-4-20250514", None, ["temperature", "top_p"]),
        ("litellm:anthropic/claude-opus-4-7", None, []),
    ],
)
async def test_sampling_that_a_model_refuses_is_never_sent(connect, server, port, reasoning, sent):
    request = aa.LLMRequest(messages=ASK, temperature=0.2, top_p=0.9, reasoning=reasoning)
    await connect(port, "ok").generate(request)
    (seen,) = server.requests
    assert [name for name in ("temperature", "top_p") if name in seen.body] == sent


@pytest.mark.parametrize("port", PORTS[:-1])
async def test_a_servers_search_is_reported_and_cited(connect, registry, options, port):
    model = connect(port, Reply("Solskinn på Grünerløkka.", search=SEARCH))
    reply = (await aa.run_tool_loop(model, registry, ASK, **options)).final
    (cited,) = reply.citations
    assert (cited.source, cited.title) == (SEARCH.url, "Oslo")
    if not (port.startswith("litellm") and options["request_options"]["stream"]):
        assert reply.text[cited.start : cited.end] == reply.text
    if not port.startswith("chat"):
        (call,) = reply.server_tool_calls
        assert SEARCH.query in str(call.arguments)
    assert reply.usage.surcharges
    assert not reply.tool_calls
    assert aa.LLMResponse.model_validate_json(reply.model_dump_json()) == reply


class Redact(aa.Hook):
    def after_llm(self, inv, reply):
        return reply.text.replace("4111", "#")


def redacted(request):
    messages = [m.edited(m.content.replace("4111", "#"), m.tool_calls) for m in request.messages]
    return request.copy_with(messages=tuple(messages))


class RedactLater(aa.Hook):
    def before_llm(self, inv):
        inv.request = redacted(inv.request)


NEEDED = {
    "chat:deepseek/r1": ["signature"],
    "chat:gemini-3-flash": ["thought_signature"],
    "responses:gpt-5.4": ["encrypted_content", "query"],
    "anthropic:claude-opus-5-5": ["signature", "encrypted_content", "query"],
    "gemini:gemini-3-pro-preview": ["thoughtSignature"],
    "litellm:anthropic/claude-sonnet-4-6": ["signature", "encrypted_content", "query"],
    "litellm:gemini/gemini-3-flash-preview": ["thoughtSignature"],
}


def assert_has_what_it_needs(server, port):
    server.assert_finished()
    body = server.requests[-1].body
    for key in NEEDED[port]:
        (value,) = values_in(body, key)
        assert not value.startswith(("skip_", "c2tpcF"))  # Gemini's placeholder, or its base64


@pytest.mark.parametrize("hook", [Redact, RedactLater])
@pytest.mark.parametrize("port", NEEDED)
async def test_an_edited_reply_keeps_what_its_provider_needs_and_none_of_its_old_text(
    connect, server, registry, options, port, hook
):
    model = connect(port, Reply("Card 4111 it is.", [OSLO], reasoning="hm", search=SEARCH), "ok")
    executor = aa.Executor(registry, hooks=[hook()])
    result = await aa.run_tool_loop(model, registry, ASK, executor=executor, **options)
    assert_has_what_it_needs(server, port)
    assert server.requests[1].messages[1].content == "Card # it is."
    assert "Card 4111" not in str(server.requests[1].body) + repr(result.messages[1].raw)


@pytest.mark.parametrize("port", NEEDED)
async def test_a_reply_that_lost_a_call_keeps_what_its_provider_needs(
    connect, server, registry, port
):
    class OneCall(aa.Hook):
        def after_llm(self, inv, reply):
            return reply.copy_with(tool_calls=reply.tool_calls[:1])

    model = connect(port, Reply("", [OSLO, Call("clock")], reasoning="hm", search=SEARCH), "ok")
    await aa.run_tool_loop(model, registry, ASK, executor=aa.Executor(registry, hooks=[OneCall()]))
    assert_has_what_it_needs(server, port)
    assert [call.name for call in server.requests[1].messages[1].tool_calls] == ["weather"]


@pytest.mark.parametrize("port", NEEDED)
async def test_a_stored_and_shortened_reply_keeps_what_its_provider_needs(
    connect, server, registry, port
):
    class Shorten:
        name = "shorten"

        async def apply(self, messages, step):
            return [step.with_text(m, m.content[:30]) for m in messages]

    long = Reply("word " * 400, [OSLO], reasoning="hm", search=SEARCH)
    model = connect(port, long, "a", "b")
    first = await aa.run_tool_loop(model, registry, ASK)
    stored = [aa.Message.model_validate_json(m.model_dump_json()) for m in first.messages]
    policy = context.CompressionPolicy(
        start_when_tokens_over=300, shrink_to_tokens=200, steps=[Shorten()]
    )
    await aa.run_tool_loop(model, registry, [*stored, *ASK], compression=policy)
    assert len(server.requests[-1].messages[1].content) == 30
    server.assert_finished()
    assert all(values_in(server.requests[-1].body, key) for key in NEEDED[port])


@pytest.mark.parametrize("port", ["anthropic:", "litellm:anthropic/"])
async def test_only_thinking_that_follows_an_edit_is_left_out(connect, server, registry, port):
    steps = [Reply(text, [OSLO], reasoning="hm") for text in ("Card 4111.", "Again.")]
    model = connect(f"{port}claude-opus-5-5", *steps, "Sunny.", "Yes.")
    history = (await aa.run_tool_loop(model, registry, ASK)).messages
    tools = tuple(spec.tool_def() for spec in registry)
    await model.generate(redacted(aa.LLMRequest(messages=(*history, *ASK), tools=tools)))
    server.assert_finished()
    assert [len(values_in(r.body, "signature")) for r in server.requests] == [0, 1, 2, 1]


async def test_a_raw_that_may_repeat_the_text_goes_with_an_edit():
    raw = {"provider": "own", "items": [{"said": "Card 4111"}]}
    model = models.CallableModel(lambda _: {"text": "Card 4111", "raw": raw})
    edited = aa.Executor(aa.Registry(), hooks=[Redact()]).model(model)
    assert (await edited.generate(aa.LLMRequest(messages=ASK))).message.raw is None


@pytest.mark.parametrize("port", ["anthropic:claude-opus-5-5", LOADING[2]])
async def test_a_paused_search_goes_back_whole(connect, server, registry, options, port):
    model = connect(port, Reply("Looking.", search=SEARCH, stop_reason="pause_turn"), "Sunny.")
    assert (await aa.run_tool_loop(model, registry, ASK, **options)).final.text == "Sunny."
    assert values_in(server.requests[1].body, "query") == [SEARCH.query]


@pytest.mark.parametrize("reason", ["schema_enforcement_failed", "server_timeout"])
@pytest.mark.parametrize(
    "name",
    [
        "anthropic/claude-sonnet-4-6",
        "azure_ai/claude-sonnet-4-6",
        "groq/llama",
        "openai/gpt-test",
        "hosted_vllm/m",
    ],
)
async def test_litellm_hides_no_stop_reason(connect, registry, options, name, reason):
    model = connect(f"litellm:{name}", Reply("Half", [OSLO], stop_reason=reason))
    with pytest.raises(errors.ModelOutputInvalid, match=reason):
        await aa.run_tool_loop(model, registry, ASK, **options)
    assert registry.asked == []


def search_pair(registry, **options):
    executor = aa.Executor(registry)
    return retrieval.ToolIndex(registry).tools(executor=executor, **options), executor


FIND = Reply(calls=[Call("search_tools", {"query": "forecast"})], reasoning="Which tool?")


@pytest.mark.parametrize("port", LOADING)
async def test_a_search_loads_tools_that_the_model_then_calls_by_name(
    connect, server, registry, options, port
):
    model = connect(port, FIND, Reply(calls=[OSLO], reasoning="That one."), FIND, "Sunny.")
    pair, executor = search_pair(registry)
    result = await aa.run_tool_loop(model, pair, ASK, executor=executor, **options)
    server.assert_finished()
    first, second, _, last = server.requests
    assert [tool.name for tool in first.tools] == ["search_tools", "call_tool"]
    assert [tool.name for tool in last.tools] == ["search_tools", "call_tool", "weather"]
    assert str(second.body).count("The forecast for a city.") == 1
    shown = [[t for t in r.body["tools"] if not t.get("defer_loading")] for r in server.requests]
    assert shown[0] == shown[-1]
    assert [call.name for call in last.messages[3].tool_calls] == ["weather"]
    sealed = values_in(last.body, "signature") + values_in(last.body, "encrypted_content")
    assert (len(sealed), registry.asked) == (3, ["Oslo"])
    (call,) = result.messages[3].tool_calls
    assert call.name == "call_tool"
    assert call.arguments == {"name": "weather", "arguments": {"city": "Oslo"}}


@pytest.mark.parametrize("port", LOADING)
async def test_a_loaded_tools_stream_adds_up_to_its_call(connect, registry, port):
    find = Call("search_tools", {"query": "forecast time"})
    model, events = connect(port, find, [OSLO, Call("clock", "")], "Sunny."), []
    pair, executor = search_pair(registry)
    result = await aa.run_tool_loop(model, pair, ASK, executor=executor, on_event=events.append)
    turn = events[[event.type for event in events].index("done") :]
    for index, call in enumerate(result.messages[3].tool_calls):
        pieces = [event for event in turn if event.type == "tool_call" and event.index == index]
        assert "".join(piece.name for piece in pieces) == "call_tool"
        assert json.loads("".join(piece.arguments_delta for piece in pieces)) == call.arguments


async def test_only_a_tool_that_was_found_can_be_called_by_name(connect, registry):
    model = connect("anthropic:claude-opus-5-5", FIND, Call("clock"), "Sorry.")
    pair, executor = search_pair(registry)
    result = await aa.run_tool_loop(model, pair, ASK, executor=executor)
    assert [outcome.status for outcome in result.tool_results] == ["ok", "error"]


async def test_deferred_tools_take_no_cache_breakpoint(connect, server, registry):
    cache = models.anthropic.AnthropicPromptCache()
    model = connect("anthropic:claude-opus-5-5", FIND, "Sunny.", cache_plugin=cache)
    pair, executor = search_pair(registry)
    await aa.run_tool_loop(model, pair, ASK, executor=executor)
    server.assert_finished()
    assert "cache_control" in server.requests[1].body["tools"][1]


@pytest.mark.parametrize(
    ("port", "refusals", "wanted"),
    [
        ("chat:gpt-5.4", [], True),
        ("responses:gpt-5.4-nano", [], True),
        ("gemini:gemini-3-pro-preview", [], True),
        ("anthropic:claude-opus-5-5", [], False),
        ("anthropic:claude-opus-5-5", [Failure(400, "tools.2.defer_loading: unknown")], True),
    ],
)
async def test_elsewhere_what_was_found_comes_as_text(
    connect, server, registry, port, refusals, wanted
):
    call = Call("call_tool", {"name": "weather", "arguments": {"city": "Oslo"}})
    model = connect(port, *refusals, FIND, call, "Sunny.")
    pair, executor = search_pair(registry, provider_loading=wanted)
    await aa.run_tool_loop(model, pair, ASK, executor=executor)
    server.assert_finished()
    assert "The forecast for a city." in server.requests[-1].tool_results[0].content
    assert registry.asked == ["Oslo"]


HALF = "\ud83d"


async def run_watched(model, registry, folder, **options):
    """A loop whose history, events, cache, audit log and recording are all written."""
    events = []
    executor = aa.Executor(registry, ledger=aa.Ledger(), cache=MemoryCache())
    with (
        audit(executor, folder=folder / "audit", key="k" * 16, fail_closed=True),
        record(executor, folder=folder / "runs"),
    ):
        result = await aa.run_tool_loop(
            executor.model(model, cache_ttl=60),
            registry,
            ASK,
            executor=executor,
            checkpoints=SQLiteCheckpointStore(folder / "runs.db"),
            checkpoint_key=b"k" * 16,
            on_event=events.append if options["request_options"]["stream"] else None,
            **options,
        )
    assert verify(folder / "audit", "k" * 16).ok
    for value in (*result.messages, result.final, *events):
        value.model_dump_json().encode()
    return result


@pytest.mark.parametrize("port", PORTS)
async def test_lone_surrogates_from_a_server_break_nothing(
    connect, registry, options, tmp_path, port
):
    calls = [Call("weather", {"city": HALF}), Call("weather", {HALF: 1}), Call(f"x{HALF}"), OSLO]
    search = WebSearch(HALF, "https://example.com", HALF)
    if "gemini" in port:  # which rejects such arguments itself
        calls, search = calls[2:], WebSearch("Oslo", "https://example.com", HALF)
    model = connect(
        port, Reply(f"a{HALF}b", calls, search=search), Reply(f"c{HALF}", reasoning=HALF)
    )
    result = await run_watched(model, registry, tmp_path, **options)
    assert (result.messages[1].content, result.final.text) == ("a\ufffdb", "c\ufffd")
    assert registry.asked == ["Oslo"]


async def test_lone_surrogates_from_a_function_break_nothing(registry, options, tmp_path):
    calls = [{"name": "weather", "arguments": {"city": HALF}, "id": HALF}]
    replies = iter([{"text": HALF, "tool_calls": calls}, '{"mood": "\\ud83d"}'])
    model = models.CallableModel(lambda _: next(replies))
    schema = models.OutputSchema(name="Mood", json_schema={"type": "object"})
    result = await run_watched(model, registry, tmp_path, output_schema=schema, **options)
    assert (result.final.parsed, registry.asked) == ({"mood": "?"}, [])


async def test_lone_surrogates_in_a_text_models_calls_break_nothing(registry, options, tmp_path):
    calls = [{"name": HALF, "arguments": {}}, {"name": "weather", "arguments": {"city": HALF}}]
    replies = iter([*(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls), "Sorry."])
    model = models.TextToolModel(models.CallableModel(lambda _: next(replies)), max_repairs=2)
    result = await run_watched(model, registry, tmp_path, **options)
    assert (result.final.text, registry.asked) == ("Sorry.", [])


@pytest.mark.parametrize("port", PORTS)
async def test_a_lone_surrogate_in_an_error_or_a_history_breaks_nothing(connect, server, port):
    model = connect(port, Failure(400, f"slow {HALF}"))
    with pytest.raises(errors.ModelBadRequest) as caught:
        await model.generate(aa.LLMRequest(messages=[aa.Message(role="user", content=HALF)]))
    assert b"slow" in str(caught.value).encode()
    assert server.requests[0].messages[0].content == "\ufffd"


@pytest.mark.parametrize("port", PORTS[:3])
async def test_a_pair_that_two_chunks_share_is_one_character(connect, port):
    split = "1234567\ud83d\ude00"  # the server cuts after eight
    call = Call("f", '{"ab":"\ud83d\ude00"}')
    *events, done = await events_of(connect(port, Reply(split, [call])))
    assert "".join(e.text for e in events if e.type == "text") == done.response.text == "1234567😀"
    assert done.response.tool_calls[0].arguments == {"ab": "😀"}
