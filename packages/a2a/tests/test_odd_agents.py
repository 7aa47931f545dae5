import json

import httpx
import pytest

from agent_adapter.authoring import to_text
from agent_adapter.errors import ToolError, ToolTimeout
from agent_adapter.integrations.a2a import call_remote, connect_a2a

HOME = "http://127.0.0.1"
CARD = {
    "name": "cut \ud83c",
    "supportedInterfaces": [{"url": HOME, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
}
RESULT = b'{"jsonrpc": "2.0", "id": 1, "result": %s}'
SAID = RESULT % b'{"message": {"messageId": "m", "parts": [%s]}}'
FAULT = b'{"jsonrpc": "2.0", "id": 1, "error": {"code": %d, "message": "no"}}'


async def answer_of(*replies, card=CARD):
    waiting = [json.dumps(card).encode(), *replies]

    def reply(request):
        if isinstance(given := waiting.pop(0), httpx.Response):
            return given
        return httpx.Response(given) if type(given) is int else httpx.Response(200, content=given)

    transport = httpx.MockTransport(reply)
    async with await connect_a2a(HOME, allow_private=True, http_transport=transport) as agent:
        return await call_remote(agent, "say", ["hi"], timeout_s=30, poll_interval_s=0.001)


@pytest.mark.parametrize(
    ("part", "value"),
    [
        (b'{"text": "cr\xe8me"}', "cr\ufffdme"),
        (b'{"text": "stars \\ud83c"}', to_text("stars \ud83c")),
        (b'{"text": "\\ud83c\\udf1f\t"}', "\U0001f31f\t"),
        (b'{"data": {"a\\udf1f": 1}}', {to_text("a\udf1f"): 1}),
    ],
)
async def test_bad_bytes_and_lone_surrogates_are_mended(part, value):
    assert await answer_of(SAID % part) == value


@pytest.mark.parametrize(
    "reply",
    [b"\xff<html>", b"[]", RESULT % b"{}", RESULT % b"7", RESULT % b'{"task": 7}', FAULT % -32603],
)
async def test_a_reply_that_does_not_say_what_happened_leaves_the_call_in_doubt(reply):
    with pytest.raises(ToolTimeout, match="may have had its effect"):
        await answer_of(reply)


@pytest.mark.parametrize(
    ("reply", "retryable"), [(429, True), (403, False), (FAULT % -32602, False), (FAULT % 9, False)]
)
async def test_a_refusal_is_not_a_doubt_and_only_a_rate_limit_passes(reply, retryable):
    with pytest.raises(ToolError) as raised:
        await answer_of(reply)
    assert (raised.value.retryable, "effect" in str(raised.value)) == (retryable, False)


async def test_polling_outlasts_a_server_that_stumbles():
    working = b'{"task": {"id": "t", "status": {"state": "TASK_STATE_WORKING"}}}'
    done = {"id": "t", "status": {"state": "TASK_STATE_COMPLETED"}}
    done["artifacts"] = [{"parts": [{"text": "done"}]}]
    stumbles = (FAULT % -32603, b"\xff", 503, 429)
    assert (
        await answer_of(RESULT % working, *stumbles, RESULT % json.dumps(done).encode()) == "done"
    )


async def test_an_agent_of_protocol_0_3_answers():
    card = {"name": "old", "url": HOME, "protocolVersion": "0.3.0", "preferredTransport": "JSONRPC"}
    said = {"kind": "message", "messageId": "m", "role": "agent"}
    said["parts"] = [{"kind": "text", "text": "hello"}]
    assert await answer_of(RESULT % json.dumps(said).encode(), card=card) == "hello"


@pytest.mark.parametrize(("status", "kind"), [(429, ToolError), (503, ToolTimeout)])
async def test_a_busy_agent_says_how_long_a_retry_waits(status, kind):
    with pytest.raises(kind) as raised:
        await answer_of(httpx.Response(status, headers={"Retry-After": "7"}))
    assert raised.value.retry_after == 7
