"""What every port for a provider's HTTP API must do."""

from __future__ import annotations

import asyncio
import json
import logging
import traceback
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.cache import MemoryCache
from agent_adapter.models import (
    Credentials,
    LLMPort,
    OutputSchema,
    PartialOutput,
    StreamDone,
    TextDelta,
    ToolCallDelta,
)
from agent_adapter.runtime import use_context

from .._script import Call, Failure, Hang, Reply
from .._server import ScriptedServer

_Connect = Callable[..., LLMPort]
_Send = Callable[[LLMPort, aa.LLMRequest], Awaitable[aa.LLMResponse]]
_KEY = "hunter2hunter2"
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_WEATHER = aa.ToolDef(name="weather", description="The forecast.", parameters=_CITY)
_PLACE = OutputSchema(name="Place", json_schema=_CITY)
_TOO_LONG = "prompt is too long: the maximum context length is 8192 tokens"


def _ask(*messages: aa.Message, **fields: Any) -> aa.LLMRequest:
    return aa.LLMRequest(messages=(aa.Message(role="user", content="hi"), *messages), **fields)


async def _whole(model: LLMPort, request: aa.LLMRequest) -> aa.LLMResponse:
    return await model.generate(request)


async def _streamed(model: LLMPort, request: aa.LLMRequest) -> aa.LLMResponse:
    last = [event async for event in model.stream(request)][-1]
    assert isinstance(last, StreamDone)
    return last.response


class ModelPortContract:
    """Subclass it as `TestMyModel`, with a `port` fixture.

    The fixture gives a function `port(url, *, api_key=None, timeout=60, credentials=None)` that
    makes a model which never retries, for the `ScriptedServer` whose `url` it is given.

    Attributes:
        base_path: What follows the server's `url` in the port's base URL, such as `/v1`. The
            function gets the two joined.
        key_variable: The environment variable from which the port reads its key.
    """

    pytestmark = pytest.mark.asyncio
    base_path = ""
    key_variable = "API_KEY"

    @pytest.fixture
    def scripted(self) -> Iterator[ScriptedServer]:
        with ScriptedServer() as server:
            yield server

    @pytest.fixture
    def playing(self, port: _Connect, scripted: ScriptedServer) -> _Connect:
        """A fixture: connects the port to a server that plays some steps.

        Args:
            port: Your fixture, which connects to a server.
            scripted: That server.
        """

        def playing(*script: Any, **options: Any) -> LLMPort:
            scripted.play(script)
            key = {} if "credentials" in options else {"api_key": _KEY}
            return port(scripted.url + self.base_path, **key, **options)

        return playing

    @pytest.fixture(params=[_whole, _streamed], ids=["whole", "streamed"])
    def send(self, request: pytest.FixtureRequest) -> Any:
        """A fixture: runs a test once with `generate` and once with `stream`.

        Args:
            request: pytest's request for the fixture.
        """
        return request.param

    async def test_text_arrives_under_the_ports_name(self, playing: _Connect, send: _Send) -> None:
        model: Any = playing("Blåbær for everyone")
        reply = await send(model, _ask())
        assert (reply.provider, reply.model) == (model.provider, model.model)
        assert (reply.message.role, reply.finish_reason) == ("assistant", "stop")
        assert reply.text == reply.message.content == "Blåbær for everyone"
        assert reply.id
        assert reply.latency_ms > 0

    async def test_parallel_calls_and_their_results_make_a_round_trip(
        self, playing: _Connect, scripted: ScriptedServer, send: _Send
    ) -> None:
        calls = [Call("weather", {"city": "Oslo"}), Call("weather", {"city": "Rome"})]
        model = playing(Reply(calls=calls, reasoning="two cities"), "Sunny.")
        reply = await send(model, _ask(tools=(_WEATHER,)))
        assert reply.finish_reason == "tool_calls"
        assert [call.arguments for call in reply.tool_calls] == [call.arguments for call in calls]
        results = [
            aa.Message(role="tool", tool_call_id=call.id, content=call.arguments["city"])
            for call in reply.tool_calls
        ]
        await send(model, _ask(reply.message, *results, tools=(_WEATHER,)))
        seen = scripted.requests[-1]
        assert [tool.name for tool in seen.tools] == ["weather"]
        assert [call.arguments["city"] for call in seen.messages[1].tool_calls] == ["Oslo", "Rome"]
        assert [result.content for result in seen.tool_results] == ["Oslo", "Rome"]

    async def test_a_stream_adds_up_to_its_reply(self, playing: _Connect) -> None:
        calls = [Call("weather", {"city": "Oslo"}, "a"), Call("weather", {"city": "Rome"}, "b")]
        stream = playing(Reply("Looking both of them up", calls)).stream(_ask(tools=(_WEATHER,)))
        events = [event async for event in stream]
        texts = [event.text for event in events if isinstance(event, TextDelta)]
        assert len(texts) > 1
        assert "".join(texts) == "Looking both of them up"
        for index, call in enumerate(calls):
            deltas = [e for e in events if isinstance(e, ToolCallDelta) and e.index == index]
            assert (deltas[0].id, deltas[0].name) == (call.id, "weather")
            assert json.loads("".join(d.arguments_delta for d in deltas)) == call.arguments

    async def test_structured_output_is_asked_for_and_checked(
        self, playing: _Connect, scripted: ScriptedServer, send: _Send
    ) -> None:
        model = playing('{"city": "Oslo"}', '{"city": 3}')
        assert (await send(model, _ask(output_schema=_PLACE))).parsed == {"city": "Oslo"}
        assert scripted.requests[0].output_schema is not None
        with pytest.raises(errors.ModelOutputInvalid, match="city") as caught:
            await send(model, _ask(output_schema=_PLACE))
        assert caught.value.usage == Reply().usage

    async def test_structured_output_streams_as_it_grows(self, playing: _Connect) -> None:
        stream = playing('{"city": "Llanfairpwll"}').stream(_ask(output_schema=_PLACE))
        values = [event.value async for event in stream if isinstance(event, PartialOutput)]
        assert values == [{}, {"city": "Llanfa"}, {"city": "Llanfairpwll"}]

    async def test_cached_and_thinking_tokens_are_counted_once_and_priced(
        self, playing: _Connect, send: _Send
    ) -> None:
        usage = aa.Usage(
            input_tokens=10, cached_input_tokens=900, output_tokens=305, reasoning_tokens=300
        )
        model: Any = playing(Reply("A longer answer", usage=usage))
        rates = {"input": 10, "cached_input": 1, "output": 100}
        ledger = aa.Ledger(prices=aa.Prices.empty().merged({"models": {model.model: rates}}))
        reply = await send(aa.Executor(aa.Registry(), ledger=ledger).model(model), _ask())
        assert (reply.usage.input_tokens, reply.usage.cached_input_tokens) == (10, 900)
        assert reply.usage.output_tokens == 305
        assert ledger.total_usd() == pytest.approx((10 * 10 + 900 + 305 * 100) / 1e6)

    async def test_text_that_reaches_the_limit_says_so(
        self, playing: _Connect, send: _Send
    ) -> None:
        reply = await send(playing(Reply("Once upon", finish="length")), _ask())
        assert (reply.text, reply.finish_reason) == ("Once upon", "length")

    async def test_a_cut_off_call_cannot_run(self, playing: _Connect, send: _Send) -> None:
        cut = Reply(calls=[Call("weather", '{"city": "Oslo", "day": "Mo')], finish="length")
        reply = await send(playing(cut), _ask(tools=(_WEATHER,)))
        assert all(call.malformed for call in reply.tool_calls)

    async def test_a_filtered_reply_is_an_error(self, playing: _Connect, send: _Send) -> None:
        with pytest.raises(errors.ModelContentFiltered):
            await send(playing(Reply(finish="content_filter")), _ask())

    @pytest.mark.parametrize(
        ("status", "message", "kind"),
        [
            (400, "no such field", "model-bad-request"),
            (400, _TOO_LONG, "model-context-overflow"),
            (401, "wrong key", "model-auth-failed"),
            (429, "slow down", "model-rate-limited"),
            (500, "our fault", "model-unavailable"),
            (503, "come back later", "model-unavailable"),
        ],
        ids=["400", "overflow", "401", "429", "500", "503"],
    )
    async def test_an_http_error_has_its_kind_and_never_the_key(
        self,
        playing: _Connect,
        send: _Send,
        caplog: pytest.LogCaptureFixture,
        status: int,
        message: str,
        kind: str,
    ) -> None:
        wait = 7 if status == 429 else None
        model: Any = playing(Failure(status, f"{message}, {_KEY}", retry_after=wait))
        caplog.set_level(logging.INFO)
        caplog.set_level(logging.DEBUG, "agent_adapter")
        with pytest.raises(errors.ModelError, match=message) as caught:
            await send(model, _ask())
        error = caught.value
        assert (error.kind, error.status, error.retry_after) == (kind, status, wait)
        assert (error.provider, error.model) == (model.provider, model.model)
        assert _KEY not in "".join(traceback.format_exception(error)) + caplog.text

    async def test_a_silent_server_is_a_timeout(self, playing: _Connect, send: _Send) -> None:
        with pytest.raises(errors.ModelTimeout) as caught:
            await send(playing(Hang(), timeout=0.05), _ask())
        assert _KEY not in str(caught.value)

    async def test_a_lost_connection_is_an_outage(self, playing: _Connect, send: _Send) -> None:
        with pytest.raises(errors.ModelUnavailable):
            await send(playing(Reply("A long answer, in pieces", cut_after=1)), _ask())

    @pytest.mark.parametrize("cut_by", ["drop", "end", "error"])
    async def test_a_stream_cut_halfway_never_gives_a_reply(
        self, playing: _Connect, cut_by: Any
    ) -> None:
        step = Reply("word " * 30, [Call("weather", {"city": "Oslo"})], cut_after=8, cut_by=cut_by)
        kinds = set()
        with pytest.raises(errors.ModelUnavailable) as caught:
            async for event in playing(step).stream(_ask(tools=(_WEATHER,))):
                kinds.add(event.type)
        assert kinds == {"text"}
        assert _KEY not in str(caught.value)

    async def test_a_cancelled_or_abandoned_call_leaves_the_model_usable(
        self, playing: _Connect, send: _Send
    ) -> None:
        hang = Hang()
        model = playing(hang, "a long first answer", "second")
        task = asyncio.ensure_future(send(model, _ask()))
        await asyncio.to_thread(hang.reached.wait, 30)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        stream: Any = model.stream(_ask())
        await anext(stream)
        await stream.aclose()
        assert (await send(model, _ask())).text == "second"

    async def test_one_model_serves_several_event_loops(self, playing: _Connect) -> None:
        model = playing("one", "two")
        for text in ("one", "two"):
            assert (await asyncio.to_thread(asyncio.run, model.generate(_ask()))).text == text

    async def test_each_tenant_has_its_own_key_server_and_replies(
        self, playing: _Connect, scripted: ScriptedServer, send: _Send
    ) -> None:
        async def credentials(ctx: aa.ToolContext) -> Credentials:
            url = other.url + self.base_path if ctx.state["tenant"] == "b" else None
            return Credentials(f"key-{ctx.state['tenant']}", url)

        executor = aa.Executor(aa.Registry(), cache=MemoryCache())
        model = executor.model(playing("for a", "for c", credentials=credentials), cache_ttl=60)
        with ScriptedServer(["for b"], api_key="key-b") as other:
            for tenant in "abc":
                with use_context(aa.ToolContext(state={"tenant": tenant})):
                    assert (await send(model, _ask())).text == f"for {tenant}"
        assert [request.api_key for request in scripted.requests] == ["key-a", "key-c"]

    @pytest.mark.parametrize("found", [None, Credentials("")], ids=["none", "empty"])
    async def test_a_tenant_without_a_key_never_gets_the_environments(
        self,
        playing: _Connect,
        scripted: ScriptedServer,
        monkeypatch: pytest.MonkeyPatch,
        found: Credentials | None,
    ) -> None:
        monkeypatch.setenv(self.key_variable, _KEY)
        with pytest.raises(errors.ModelAuthError):
            await playing("ok", credentials=lambda ctx: found).generate(_ask())
        assert not scripted.requests
        await playing("ok", credentials=lambda ctx: "its-own").generate(_ask())
        assert _KEY not in str(scripted.requests[0].headers)

    async def test_the_cache_key_holds_no_api_key(self, playing: _Connect) -> None:
        assert _KEY not in repr(playing().cache_key_fields(_ask()))

    async def test_a_requests_compression_is_applied(
        self, playing: _Connect, scripted: ScriptedServer, send: _Send
    ) -> None:
        class Policy:
            def generate(self, model: LLMPort, request: aa.LLMRequest) -> Any:
                return model.generate(_ask())

            def stream(self, model: LLMPort, request: aa.LLMRequest) -> Any:
                return model.stream(_ask())

        request = _ask(aa.Message(role="user", content="more"), compression=Policy())
        assert (await send(playing("ok"), request)).text == "ok"
        assert [message.content for message in scripted.requests[0].messages] == ["hi"]
