import asyncio
import logging
import threading
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import LLMPort, PartialOutput, StreamDone, TextDelta, ToolCallDelta
from agent_adapter.runtime import current_context, use_context


def replying(reply, **options):
    return aa.CallableModel(lambda request: reply, **options)


def raising(error):
    async def fail(request):
        raise error

    return aa.CallableModel(fail)


async def test_a_mapping_becomes_a_reply_under_the_models_names(ask):
    answer = {"text": "Hei", "usage": {"input_tokens": 7, "output_tokens": 2}}
    model = replying(answer, provider="attic", model="attic-1b")
    reply = await model.generate(ask)
    assert isinstance(model, LLMPort)
    assert (reply.provider, reply.model, reply.text) == ("attic", "attic-1b", "Hei")
    assert reply.usage == aa.Usage(input_tokens=7, output_tokens=2)
    assert reply.message == aa.Message(role="assistant", content="Hei")


async def test_a_reply_survives_json_and_may_be_returned_again(ask):
    reply = await replying({"tool_calls": [{"name": "f", "id": "1"}]}).generate(ask)
    assert aa.LLMResponse.model_validate_json(reply.model_dump_json()) == reply
    assert await replying(reply).generate(ask) is reply
    assert await replying(reply.model_dump()).generate(ask) == reply


async def test_a_sync_function_runs_off_the_loop_with_the_callers_context(ask):
    model = aa.CallableModel(lambda _: f"{threading.get_ident()} {current_context().user_id}")
    with use_context(aa.ToolContext(user_id="ann")):
        thread, user = (await model.generate(ask)).text.split()
    assert user == "ann"
    assert int(thread) != threading.get_ident()


@pytest.mark.parametrize(
    "call",
    [
        aa.ToolCall(name="add", arguments={"n": 1}, id="c"),
        {"name": "add", "arguments": {"n": 1}, "id": "c"},
        {"name": "add", "arguments": '{"n": 1}', "id": "c"},
        {"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"n": 1}'}},
        {"id": "fc_1", "call_id": "c", "name": "add", "arguments": '{"n": 1}', "status": "done"},
    ],
)
async def test_tool_calls_are_read_in_every_usual_shape(ask, call):
    reply = await replying({"text": None, "tool_calls": [call]}).generate(ask)
    assert reply.tool_calls == (aa.ToolCall(name="add", arguments={"n": 1}, id="c"),)
    assert reply.message.tool_calls == reply.tool_calls
    assert reply.finish_reason == "tool_calls"


async def test_every_call_of_a_cut_off_reply_is_malformed(ask):
    calls = [{"name": "now", "arguments": ""}, {"name": "wipe", "arguments": ""}]
    reply = await replying({"tool_calls": calls, "finish_reason": "length"}).generate(ask)
    assert ["cut off" in call.malformed for call in reply.tool_calls] == [True, True]


async def test_a_vendors_usage_is_normalised(ask):
    usage = SimpleNamespace(prompt_tokens=9, completion_tokens=4)
    reply = await replying({"text": "x", "usage": usage}).generate(ask)
    assert reply.usage == aa.Usage(input_tokens=9, output_tokens=4)


@pytest.mark.parametrize(
    ("reply", "hint"),
    [
        (None, "got NoneType"),
        ({"txt": "hunter2"}, r"unknown keys \['txt'\]"),
        ({"text": ["hunter2"]}, "'text' must be a string"),
        ({"finish_reason": "hunter2"}, "'finish_reason' must be one of"),
        ({"tool_calls": {"name": "f"}}, "must be a list"),
        ({"tool_calls": [{"arguments": {}}]}, "needs a 'name'"),
        ({"tool_calls": [{"name": "f", "args": {"a": "hunter2"}}]}, r"unknown keys \['args'\]"),
        ({"tool_calls": [{"name": "f", "arguments": ["hunter2"]}]}, "arguments"),
        ({"usage": {"tokens": 3}}, "tokens"),
        ({"usage": {"input_tokens": 3, "ouput_tokens": 1}}, "ouput_tokens"),
    ],
)
async def test_an_unusable_reply_is_explained_without_its_values(ask, reply, hint):
    with pytest.raises(errors.ModelError, match=hint) as caught:
        await replying(reply).generate(ask)
    assert "hunter2" not in str(caught.value)


async def test_a_foreign_exception_loses_its_text(ask, caplog):
    with caplog.at_level(logging.INFO), pytest.raises(errors.ModelError) as caught:
        await raising(KeyError("hunter2")).generate(ask)
    assert caught.value.kind == "model-error"
    assert "KeyError" in str(caught.value)
    assert "hunter2" not in str(caught.value) + caplog.text


@pytest.mark.parametrize(
    ("error", "kind"),
    [(TimeoutError(), errors.ModelTimeout), (ConnectionResetError(), errors.ModelUnavailable)],
)
async def test_network_failures_keep_their_kind(ask, error, kind):
    with pytest.raises(kind):
        await raising(error).generate(ask)


@pytest.mark.parametrize("error", [errors.ModelRateLimited("slow"), asyncio.CancelledError()])
async def test_our_own_errors_and_cancellation_pass_through(ask, error):
    with pytest.raises(type(error)) as caught:
        await raising(error).generate(ask)
    assert caught.value is error


async def test_without_a_stream_function_the_whole_reply_is_streamed(ask):
    model = replying({"text": "On it", "tool_calls": [{"name": "f", "arguments": {"n": 1}}]})
    assert [event async for event in model.stream(ask)] == [
        TextDelta(text="On it"),
        ToolCallDelta(index=0, name="f", arguments_delta='{"n": 1}'),
        StreamDone(response=await model.generate(ask)),
    ]


async def async_pieces(request):
    yield '{"city": "Os'
    yield TextDelta(text='lo"}')


def sync_pieces(request):
    yield '{"city": "Os'
    yield 'lo"}'


@pytest.mark.parametrize("stream_fn", [async_pieces, sync_pieces])
async def test_a_stream_function_gets_partial_output_and_an_end(ask_for_place, stream_fn):
    events = [event async for event in replying("", stream_fn=stream_fn).stream(ask_for_place)]
    partial = [event.value for event in events if isinstance(event, PartialOutput)]
    assert partial == [{"city": "Os"}, {"city": "Oslo"}]
    assert events[-1].response.parsed == {"city": "Oslo"}


async def test_a_stream_functions_exception_loses_its_text(ask):
    async def pieces(request):
        yield "a"
        raise ValueError("hunter2")

    with pytest.raises(errors.ModelError, match=r"raised ValueError$"):
        [event async for event in replying("", stream_fn=pieces).stream(ask)]


async def test_leaving_a_stream_closes_its_source(ask):
    closed = []

    async def pieces(request):
        try:
            yield "a"
            yield "b"
        finally:
            closed.append(True)

    stream = replying("", stream_fn=pieces).stream(ask)
    await anext(stream)
    await stream.aclose()
    assert closed


def test_only_named_models_share_cached_replies(ask):
    assert replying("a").cache_key_fields(ask) != replying("b").cache_key_fields(ask)
    first, second = replying("a", model="m"), replying("a", model="m")
    assert first.cache_key_fields(ask) == second.cache_key_fields(ask)


def test_a_model_needs_a_function():
    with pytest.raises(errors.ConfigError, match="functions"):
        aa.CallableModel("gpt")
