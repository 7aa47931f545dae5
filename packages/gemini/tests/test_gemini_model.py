import asyncio
import base64

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import GeminiModel, OutputSchema, load_model
from agent_adapter.models.gemini import GeminiPromptCache
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Reply
from agent_adapter.testing.contracts import ModelPortContract

HI = aa.Message(role="user", content="hi")
LONG = aa.Message(role="system", content="Be brief. " * 2000)
PLACEHOLDER = b"skip_thought_signature_validator"


def make(url, *, model="gemini-3-pro-preview", api_key=None, timeout=60, **options):
    client = {"http_options": {"base_url": url, "timeout": int(timeout * 1000)}}
    return GeminiModel(
        model, client_kwargs=client | ({"api_key": api_key} if api_key else {}), **options
    )


class TestGeminiModel(ModelPortContract):
    key_variable = "GEMINI_API_KEY"

    @pytest.fixture
    def port(self):
        return make


@pytest.fixture
def connect(server):
    def connect(*script, **options):
        server.play(script)
        return make(server.url, api_key=None if "credentials" in options else "k", **options)

    return connect


def ask(*messages, **fields):
    return aa.LLMRequest(messages=messages or (HI,), **fields)


def signatures(request):
    parts = [part for content in request.body["contents"] for part in content["parts"]]
    signed = [part.get("thoughtSignature", "") for part in parts if "functionCall" in part]
    return [base64.urlsafe_b64decode(signature) for signature in signed]


def answers(*calls):
    return [aa.Message(role="tool", tool_call_id=call.id, content=call.name) for call in calls]


@pytest.mark.parametrize("call_id", ["same", ""])
async def test_signatures_survive_streams_storage_and_new_ids(server, connect, registry, call_id):
    calls = [Call("weather", {"city": "Oslo"}, call_id), Call("chart", id=call_id)]
    model = connect(Reply("Looking it all up", calls, reasoning="both"), "Sunny.", "ok")
    options = {"executor": aa.Executor(registry), "on_event": lambda event: None}
    result = await aa.run_tool_loop(model, registry, [HI], tool_choice="required", **options)
    stored = [aa.Message.model_validate_json(m.model_dump_json()) for m in result.messages]
    await model.generate(ask(*stored, HI))
    server.assert_finished()
    first, second, third = server.requests
    signed, unsigned = signatures(second)
    assert signed.startswith(b"scripted-signature")
    assert (first.tool_choice, unsigned) == ("required", b"")
    assert third.body["contents"][:3] == second.body["contents"]
    assert third.tool_results[1].parts[0].data == b"pixels"


async def test_a_foreign_turn_is_joined_and_only_its_first_call_gets_a_placeholder(server, connect):
    a, b = aa.ToolCall(name="a", id="1"), aa.ToolCall(name="b", id="2")
    turns = [aa.Message(role="assistant", tool_calls=(call,)) for call in (a, b)]
    note = aa.Message(role="system", content="Use French.")
    await connect("ok").generate(ask(HI, *turns, note, *answers(b, a)))
    (seen,) = server.requests
    assert signatures(seen) == [PLACEHOLDER, b""]
    assert [(m.name, m.content) for m in seen.tool_results] == [("a", "a"), ("b", "b")]
    assert "Use French." in seen.messages[-1].content


async def test_an_edited_turn_keeps_its_signature(server, connect):
    model = connect(Reply("Secret", [Call("a", {"n": 1})]), "ok")
    reply = await model.generate(ask())
    call = reply.tool_calls[0].model_copy(update={"arguments": {"n": 2}})
    edited = reply.message.model_copy(update={"content": "[hidden]", "tool_calls": (call,)})
    await model.generate(ask(HI, edited, *answers(call)))
    turn = server.requests[1].messages[1]
    assert (turn.content, turn.tool_calls[0].arguments) == ("[hidden]", {"n": 2})
    assert signatures(server.requests[1])[0].startswith(b"scripted-signature")


async def test_an_older_model_gets_media_and_a_schema_in_forms_that_it_takes(
    server, connect, registry
):
    model = connect(Call("chart"), "{}", model="gemini-2.5-flash")
    schema = OutputSchema(name="Out", json_schema={"type": "object"})
    executor = aa.Executor(registry)
    await aa.run_tool_loop(model, registry, [HI], executor=executor, output_schema=schema)
    seen = server.requests[1]
    assert (seen.output_schema, signatures(seen), seen.tool_results[0].parts) == (None, [b""], ())
    assert "JSON Schema" in seen.messages[0].content
    assert seen.messages[-1].parts[0].data == b"pixels"


async def test_a_call_that_the_provider_rejects_is_a_billed_error(connect):
    with pytest.raises(errors.ModelOutputInvalid, match="MALFORMED") as caught:
        await connect(Call("a", "{oops")).generate(ask())
    assert caught.value.usage == Reply().usage


async def test_reasoning_replaces_the_ports_own_amount_of_thinking(server, connect):
    model = connect("ok", thinking={"thinking_budget": 9, "include_thoughts": True})
    await model.generate(ask(reasoning="low", seed=7))
    config = server.requests[0].body["generationConfig"]
    assert (config["seed"], set(config["thinkingConfig"].values())) == (7, {True, "LOW"})


async def test_a_long_prefix_is_cached_once_and_billed(server, connect, registry):
    ledger = aa.Ledger()
    port = connect("a", "b", "c", cache_plugin=GeminiPromptCache())
    model = aa.Executor(registry, ledger=ledger).model(port)
    document = aa.Message(role="user", content="A document", cache_breakpoint=True)
    noted = aa.Message(role="assistant", content="Noted")
    request = ask(LONG, document, noted, HI, tools=(registry.get("chart").tool_def(),))
    await asyncio.gather(model.generate(request), model.generate(request))
    await model.generate(ask())
    (name,) = server.gemini_caches
    assert [seen.body.get("cachedContent") for seen in server.requests] == [name, name, None]
    assert server.requests[0].messages[1:] == (
        aa.Message(role="user", content="A document"),
        noted,
        HI,
    )
    assert len(server.requests[0].body["contents"]) == 2
    assert sum(entry.input_tokens for entry in ledger.entries()) > 5000


async def test_an_expired_cache_is_bypassed_and_then_made_again(server, connect):
    model = connect("a", "b", "c", cache_plugin=GeminiPromptCache())
    await model.generate(ask(LONG, HI))
    server.gemini_caches.clear()
    assert [event async for event in model.stream(ask(LONG, HI))][-1].response.text == "b"
    await model.generate(ask(LONG, HI))
    assert server.requests[-1].body["cachedContent"] in server.gemini_caches


async def test_tenants_never_share_a_prompt_cache(server, connect):
    model = connect(
        "a", "b", cache_plugin=GeminiPromptCache(), credentials=lambda c: c.state["key"]
    )
    for key in ("one", "two"):
        with use_context(aa.ToolContext(state={"key": key})):
            await model.generate(ask(LONG, HI))
    server.assert_finished()
    assert len(server.gemini_caches) == 2


async def test_the_key_is_read_on_first_use(server, monkeypatch):
    server.play(["ok"])
    client = {"http_options": {"base_url": server.url}}
    model = load_model("gemini:gemini-2.5-flash", client_kwargs=client)
    with pytest.raises(errors.ModelAuthError, match="GEMINI_API_KEY"):
        await model.generate(ask())
    monkeypatch.setenv("GEMINI_API_KEY", "late")
    await model.generate(ask())
    assert server.requests[0].api_key == "late"


async def test_an_unknown_setting_is_named(connect):
    with pytest.raises(errors.ConfigError, match="budget"):
        connect(thinking={"budget": 1})
    with pytest.raises(errors.ModelBadRequest, match="warmth"):
        await connect().generate(ask(extra={"warmth": 1}))
