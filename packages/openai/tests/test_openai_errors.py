import asyncio
import logging
import traceback

import httpx2
import openai
import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import OpenAIModel, load_model
from agent_adapter.testing import Call, Failure, Hang, Reply


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (Failure(400), "model-bad-request"),
        (Failure(400, code="context_length_exceeded"), "model-context-overflow"),
        (Failure(400, code="content_filter"), "model-content-filtered"),
        (Failure(401), "model-auth-failed"),
        (Failure(429, retry_after=7), "model-rate-limited"),
        (Failure(503), "model-unavailable"),
    ],
)
async def test_an_http_error_gets_its_kind(connect, api, send, ask, failure, kind):
    with pytest.raises(errors.ModelError, match=failure.message) as caught:
        await send(connect(api, failure), ask())
    error = caught.value
    assert (error.kind, error.provider, error.model) == (kind, "openai", "gpt-test")
    assert (error.status, error.retry_after) == (failure.status, failure.retry_after)


async def test_an_echoed_key_reaches_no_message_traceback_or_log(connect, api, send, ask, caplog):
    model = connect(api, lambda seen: Failure(401, f"Wrong key {seen.api_key}"))
    with caplog.at_level(logging.INFO), pytest.raises(errors.ModelAuthError) as caught:
        await send(model, ask())
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + caplog.text


async def test_a_silent_server_is_a_timeout(connect, api, send, ask):
    with pytest.raises(errors.ModelTimeout):
        await send(connect(api, Hang(), client_kwargs={"timeout": 0.05}), ask())


async def test_a_lost_connection_is_an_outage(connect, api, send, ask):
    with pytest.raises(errors.ModelUnavailable, match="connection"):
        await send(connect(api, Reply("A long answer", cut_after=2)), ask())


@pytest.mark.parametrize("cut_by", ["drop", "end", "error"])
async def test_a_stream_cut_halfway_never_gives_a_reply(connect, api, ask, cut_by):
    step = Reply(calls=[Call("write", {"text": "word " * 20})], cut_after=6, cut_by=cut_by)
    kinds = set()
    with pytest.raises(errors.ModelUnavailable):
        async for event in connect(api, step).stream(ask()):
            kinds.add(event.type)
    assert kinds == {"tool_call"}


async def test_a_cancelled_or_abandoned_call_leaves_the_model_usable(connect, api, send, ask):
    hang = Hang()
    model = connect(api, hang, "a long first answer", "second")
    task = asyncio.create_task(send(model, ask()))
    await asyncio.to_thread(hang.reached.wait, 30)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    stream = model.stream(ask())
    await anext(stream)
    await stream.aclose()
    assert (await send(model, ask())).text == "second"


@pytest.mark.parametrize(
    "reply",
    [
        {"html": "<p>Sign in</p>"},
        {"json": {"hello": 1}},
        {"json": {"choices": [3], "output": [3]}},
        {"content": b"data: {oops\n\n", "headers": {"content-type": "application/json"}},
    ],
)
async def test_a_reply_in_another_format_is_a_model_error(connect, api, send, ask, reply):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, **reply))
    async with httpx2.AsyncClient(transport=transport) as http_client:
        with pytest.raises(errors.ModelError):
            await send(connect(api, client_kwargs={"http_client": http_client}), ask())


@pytest.mark.parametrize(
    ("fields", "hint"),
    [({"top_k": 3}, "extra_body"), ({"extra_body": {"x": object()}}, "plain JSON")],
)
async def test_an_argument_that_cannot_be_sent_says_what_to_do(connect, api, ask, fields, hint):
    with pytest.raises(errors.ModelBadRequest, match=hint):
        await connect(api).generate(ask(extra=fields))


async def test_a_rate_limit_falls_back_to_the_next_model(connect, api, ask):
    spare = aa.CallableModel(lambda request: "Later, please.", model="spare")
    reply = await aa.FallbackModel([connect(api, Failure(429)), spare]).generate(ask())
    assert (reply.model, reply.text) == ("spare", "Later, please.")


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"api": "completions"}, "'responses' or 'chat'"),
        ({"client_kwargs": {"url": "x"}}, "base_url"),
        ({"client": object(), "client_kwargs": {"api_key": "k"}}, "not both"),
        ({"cache_plugin": True}, "OpenAIPromptCache"),
        ({"temperature": 0}, "temperature"),
    ],
)
def test_a_bad_setting_is_refused_at_once(options, hint):
    with pytest.raises(errors.ConfigError, match=hint):
        load_model("openai:gpt-test", **options)


def test_a_sync_client_is_refused(server):
    client = openai.OpenAI(base_url=server.openai_url, api_key="k")
    with client, pytest.raises(errors.ConfigError, match="AsyncOpenAI"):
        OpenAIModel("gpt-test", client=client)
