"""Replies in the shapes that other servers, and OpenAI's rarer features, give them."""

import json

import httpx2
import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import OpenAIModel
from agent_adapter.models.openai import build_responses_request, parse_response

COUNTS = {"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 130}
CACHED = {**COUNTS, "prompt_tokens_details": {"cached_tokens": 60}}
DONE = "[DONE]"


def chunk(finish=None, usage=None, more=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "choices": [choice], "usage": usage, **(more or {})}


@pytest.fixture
async def stream(ask):
    """Streams `frames` from a mock server, and gives the reply."""

    def answer(request):
        stream.sent = json.loads(request.content)
        lines = (frame if frame == DONE else json.dumps(frame) for frame in stream.frames)
        if stream.status != 200:
            return httpx2.Response(stream.status, json=stream.frames[0])
        return httpx2.Response(200, text="".join(f"data: {line}\n\n" for line in lines))

    async def stream(*frames, provider="openai", status=200, history=(), **fields):
        stream.frames, stream.status = frames, status
        client = {"api_key": "k", "base_url": "http://127.0.0.1/v1", "http_client": http}
        model = OpenAIModel(
            "m", api="chat", provider=provider, client_kwargs=client | {"max_retries": 0}
        )
        return [event async for event in model.stream(ask(*history, **fields))][-1].response

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        yield stream


async def test_groqs_reasoning_tools_and_counts_are_read(stream):
    tool = {"index": 0, "type": "search", "arguments": '{"query": "oslo"}'}
    usage = {**CACHED, "completion_tokens_details": {"reasoning_tokens": 20}}
    reply = await stream(
        chunk(reasoning="Hm.", executed_tools=[tool]),
        chunk(content="Sun.", executed_tools=[{**tool, "output": "sunny"}]),
        chunk("stop", more={"x_groq": {"usage": usage}}),
    )
    counts = {"input_tokens": 40, "cached_input_tokens": 60, "output_tokens": 30}
    assert reply.usage == aa.Usage(**counts, reasoning_tokens=20, surcharges={"executed_tool": 1})
    assert (reply.reasoning, reply.text) == ("Hm.", "Sun.")
    assert [(c.arguments, c.result) for c in reply.server_tool_calls] == [
        ({"query": "oslo"}, "sunny")
    ]


async def test_groqs_errors_have_their_kinds(stream):
    with pytest.raises(errors.ModelUnavailable, match="over_capacity"):
        await stream(
            chunk(content="Su"), chunk("stop", more={"x_groq": {"error": "over_capacity"}})
        )
    with pytest.raises(errors.ModelOutputInvalid):
        await stream({"error": {"message": "Failed.", "code": "tool_use_failed"}}, status=400)
    with pytest.raises(errors.ModelUnavailable):
        await stream({"error": {"message": "Full.", "code": "capacity_exceeded"}}, status=498)


@pytest.mark.parametrize("usage", [CACHED, {**COUNTS, "num_cached_tokens": 60}])
async def test_mistrals_thinking_calls_and_counts_are_read(stream, usage):
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    calls = [{"id": n * 9, "index": 0, "function": {"name": "f", "arguments": "{}"}} for n in "ab"]
    reply = await stream(
        chunk(content=[thinking("Two ")]),
        chunk(content=[thinking("calls."), {"type": "text", "text": "On it."}]),
        chunk("tool_calls", usage, content="", tool_calls=calls),
    )
    assert (reply.reasoning, reply.text, len(reply.tool_calls)) == ("Two calls.", "On it.", 2)
    assert reply.usage == aa.Usage(input_tokens=40, cached_input_tokens=60, output_tokens=30)
    await stream(chunk("stop", content="ok"), history=[reply.message])
    said = stream.sent["messages"][1]["content"]
    assert said == [thinking("Two calls."), {"type": "text", "text": "On it."}]


async def test_mistral_gets_only_the_fields_that_it_knows(stream):
    await stream(chunk("stop", content="ok"), provider="mistral", seed=0, max_output_tokens=9)
    del stream.sent["messages"]
    assert stream.sent == {"model": "m", "stream": True, "random_seed": 0, "max_tokens": 9}


async def test_geminis_thoughts_and_running_counts_are_read(stream):
    thought = {"google": {"thought": True}}
    reply = await stream(
        chunk(usage={"prompt_tokens": 100}, content="<thought>Hm.", extra_content=thought),
        chunk("stop", {**CACHED, "total_tokens": 630}, content="</thought>Sun."),
        {"choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 0}},
    )
    assert (reply.reasoning, reply.text, reply.message.raw) == ("Hm.", "Sun.", None)
    counts = {"input_tokens": 40, "cached_input_tokens": 60, "output_tokens": 530}
    assert reply.usage == aa.Usage(**counts, reasoning_tokens=500)


async def test_geminis_error_in_a_list_is_read(stream):
    error = [{"error": {"code": 400, "message": "API key not valid."}}]
    with pytest.raises(errors.ModelAuthError, match=r"400: API key not valid\.$"):
        await stream(error, status=400)


async def test_a_stream_without_a_finish_reason_is_whole_only_with_its_last_line(stream):
    assert (await stream(chunk(content="Sun."), DONE)).finish_reason == "stop"
    for frames in ([chunk(content="Sun.")], [chunk(content="\ndata: [DONE]")], [DONE]):
        with pytest.raises(errors.ModelUnavailable):
            await stream(*frames)


async def test_a_think_block_streams_as_reasoning(stream):
    reply = await stream(*(chunk(content=c) for c in "<think>Is it so?</think>Yes."), chunk("stop"))
    assert (reply.reasoning, reply.text) == ("Is it so?", "Yes.")


@pytest.mark.parametrize("kind", ["mcp_approval_request", "computer_call", "shell_call"])
def test_an_item_that_waits_for_the_client_is_no_normal_stop(kind):
    reply = parse_response({"status": "completed", "output": [{"type": kind, "call_id": "c"}]})
    assert (reply.finish_reason, reply.raw_finish_reason) == ("other", kind)


def test_hosted_tools_and_citations_in_several_messages_are_read(ask):
    cited = {"type": "file_citation", "file_id": "f1", "filename": "a.pdf", "index": 2}
    output = [
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}, "created_by": "x"},
        {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "a.pdf"}]},
        {"type": "message", "content": [{"text": "One. "}]},
        {"type": "message", "content": [{"text": "Two.", "annotations": [cited]}]},
    ]
    reply = parse_response({"model": "m", "status": "completed", "output": output})
    (call,), (citation,) = reply.server_tool_calls, reply.citations
    assert (call.name, call.arguments, call.result) == (
        "shell",
        {"commands": ["ls"]},
        output[1]["output"],
    )
    assert (reply.finish_reason, citation.source, citation.start) == ("stop", "f1", 7)
    assert "created_by" not in str(build_responses_request(ask(reply.message), model="m"))
