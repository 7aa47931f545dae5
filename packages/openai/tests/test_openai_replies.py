import openai
import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import (
    OpenAIModel,
    OutputSchema,
    load_model,
)
from agent_adapter.models.openai import ChatReader
from agent_adapter.testing import Call, Reply

FIELDS = {"city": {"type": "string"}, "floor": {"type": "integer"}}
PLACE = OutputSchema(
    name="A place", json_schema={"type": "object", "properties": FIELDS, "required": ["city"]}
)


async def test_cache_writes_are_counted_by_lifetime(connect, api, send, ask):
    usage = aa.Usage(
        input_tokens=10,
        cached_input_tokens=900,
        cache_write_input_tokens=50,
        cache_write_by_ttl={"12h": 50},
        output_tokens=30,
        reasoning_tokens=20,
    )
    assert (await send(connect(api, Reply("ok", usage=usage)), ask())).usage == usage


@pytest.mark.parametrize("cut_text", ['{"path": "a", "text": "hal', ""])
async def test_a_cut_off_call_is_malformed_and_replays_as_valid_json(
    connect, server, api, send, ask, cut_text
):
    calls = [Call("now", ""), Call("write", cut_text)]
    model = connect(api, Reply(calls=calls, finish="length", reasoning="hm"), "ok")
    reply = await send(model, ask())
    whole, cut = reply.tool_calls
    assert (reply.finish_reason, cut.arguments) == ("length", {})
    assert "none of its calls ran" in whole.malformed
    assert "cut off" in cut.malformed
    results = [aa.Message(role="tool", tool_call_id=call.id) for call in reply.tool_calls]
    await send(model, ask(reply.message, *results))
    assert [call.malformed for call in server.requests[1].messages[1].tool_calls] == ["", ""]


async def test_structured_output_is_strict_on_the_wire_and_checked_here(
    connect, server, api, send, ask
):
    model = connect(api, '{"city": "Oslo", "floor": null}', '{"city": 3}')
    assert (await send(model, ask(output_schema=PLACE))).parsed == {"city": "Oslo"}
    assert server.requests[0].output_schema.strict
    with pytest.raises(errors.ModelOutputInvalid, match="city") as caught:
        await send(model, ask(output_schema=PLACE))
    assert caught.value.usage.output_tokens == 5


@pytest.mark.parametrize(
    "reply",
    [
        Reply(refusal="I cannot help with that."),
        Reply(finish="content_filter"),
        Reply("Sure", [Call("wipe")], finish="content_filter"),
    ],
)
async def test_a_withheld_reply_is_an_error_with_its_usage(connect, api, send, ask, reply):
    with pytest.raises(errors.ModelContentFiltered, match=reply.refusal or "filter") as caught:
        await send(connect(api, reply), ask())
    assert caught.value.usage == reply.usage


async def test_text_that_a_filter_stops_says_why(connect, api, send, ask):
    reply = await send(connect(api, Reply("Once upon", finish="content_filter")), ask())
    assert (reply.text, reply.finish_reason) == ("Once upon", "content_filter")


async def test_a_given_client_is_used_and_left_open(server, api, ask):
    server.play(["ok"])
    async with openai.AsyncOpenAI(base_url=server.openai_url, api_key="mine") as client:
        model = OpenAIModel("gpt-test", api=api, client=client)
        await model.generate(ask())
        await model.aclose()
        assert not client.is_closed()
    assert server.requests[0].api_key == "mine"


async def test_a_given_http_client_is_left_open(connect, ask):
    async with openai.DefaultAsyncHttpxClient() as http_client:
        model = connect("chat", "ok", client_kwargs={"http_client": http_client})
        await model.generate(ask())
        await model.aclose()
        assert not http_client.is_closed


async def test_the_key_is_read_on_first_use(server, ask, monkeypatch):
    server.play(["ok"])
    model = load_model("openai:ft:gpt-test:acme", client_kwargs={"base_url": server.openai_url})
    with pytest.raises(errors.ModelAuthError, match="OPENAI_API_KEY"):
        await model.generate(ask())
    monkeypatch.setenv("OPENAI_API_KEY", "late")
    await model.generate(ask())
    (seen,) = server.requests
    assert (seen.api, seen.model, seen.api_key) == ("responses", "ft:gpt-test:acme", "late")


def test_the_cache_key_tells_settings_apart_and_holds_no_key(connect, ask):
    models = [
        connect("chat"),
        connect("responses"),
        connect("chat", model="other"),
        connect("chat", defaults={"temperature": 1}),
        connect("chat", client_kwargs={"base_url": "http://127.0.0.1/other"}),
    ]
    keys = {repr(model.cache_key_fields(ask())) for model in models}
    assert len(keys) == len(models)
    assert "hunter2" not in repr(keys)


async def test_signed_reasoning_goes_back_after_storage(connect, server, send, ask):
    first = Reply(calls=[Call("now"), Call("then")], reasoning="It is time to look at the clock.")
    model = connect("chat", first, "ok", model="google/gemini-3-pro")
    stored = (await send(model, ask())).message.model_dump_json()
    message = aa.Message.model_validate_json(stored)
    results = [aa.Message(role="tool", tool_call_id=call.id) for call in message.tool_calls]
    await send(model, ask(message, *results))
    sent = server.requests[1].body["messages"][1]
    (detail,) = sent["reasoning_details"]
    assert (detail["text"], bool(detail["signature"])) == (first.reasoning, True)
    assert ["extra_content" in call for call in sent["tool_calls"]] == [True, False]


def test_a_stream_without_a_finish_reason_is_whole_once_its_usage_has_come():
    reader = ChatReader(None, "p", "m")
    reader.feed({"choices": [{"delta": {"content": "Hi"}}], "usage": {"prompt_tokens": 1}})
    with pytest.raises(errors.ModelUnavailable):
        reader.finish()
    reader.feed({"choices": [], "usage": {"prompt_tokens": 1}})
    assert reader.finish().text == "Hi"
