"""A host that calls an OpenAI-shaped SDK itself."""

import openai
import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.integrations.openai import chat_tools, responses_tools
from agent_adapter.models.openai import (
    build_chat_request,
    build_responses_request,
    parse_chat_completion,
    parse_response,
)
from agent_adapter.testing import Call, Failure, Reply


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=server.openai_url, api_key="k", max_retries=0) as client:
        yield client


async def test_a_vendors_sdk_becomes_a_model_with_the_same_error_kinds(server, client, ask):
    def vendor(request):
        completion = client.chat.completions.create(
            **build_chat_request(request, model="llama", strict_tools=False)
        )
        read = parse_chat_completion(completion)
        return {"text": read.text, "tool_calls": read.tool_calls, "usage": read.usage}

    server.play([Reply("Sure", [Call("f", {"n": 1})]), Failure(429, "hunter2", retry_after=2)])
    model = aa.CallableModel(vendor, provider="groq", model="llama")
    reply = await model.generate(ask())
    assert (reply.provider, reply.text, reply.usage.input_tokens) == ("groq", "Sure", 10)
    assert reply.tool_calls[0].arguments == {"n": 1}
    with pytest.raises(errors.ModelRateLimited) as caught:
        await model.generate(ask())
    assert caught.value.retry_after == 2
    assert "hunter2" not in str(caught.value)


def test_the_responses_helpers_keep_reasoning_between_turns(server, client, ask):
    server.play([Reply(calls=[Call("f", id="c")], reasoning="plan"), "ok"])
    first = parse_response(client.responses.create(**build_responses_request(ask(), model="m")))
    follow_up = ask(first.message, aa.Message(role="tool", tool_call_id="c"))
    client.responses.create(**build_responses_request(follow_up, model="m"))
    assert server.requests[1].body["input"][1]["type"] == "reasoning"


def test_the_quirks_of_compatible_servers_are_read(ask):
    call = {"function": {"name": "f", "arguments": {"n": 1}}}
    content = [{"type": "thinking"}, {"type": "text", "text": "Hi"}]
    message = {"content": content, "reasoning_content": "plan", "tool_calls": [call, call]}
    reply = parse_chat_completion({"model": "m", "choices": [{"message": message}]})
    assert (reply.text, reply.finish_reason) == ("Hi", "tool_calls")
    assert [call.arguments for call in reply.tool_calls] == [{"n": 1}, {"n": 1}]
    replayed = build_chat_request(ask(reply.message), model="m")["messages"][1]
    assert replayed["reasoning_content"] == "plan"
    with pytest.raises(errors.ModelUnavailable, match="upstream"):
        parse_chat_completion({"error": {"code": 502, "message": "upstream"}})


def test_each_message_of_a_turn_keeps_its_phase(ask):
    said = [("commentary", "Looking. "), ("final_answer", "Found.")]
    output = [
        {"type": "message", "id": phase, "phase": phase, "content": [{"text": text}]}
        for phase, text in said
    ]
    reply = parse_response({"model": "m-2026-01-01", "output": output})
    items = build_responses_request(ask(reply.message), model="m")["input"][1:]
    assert reply.text == "Looking. Found."
    assert [(item["phase"], item["content"][0]["text"]) for item in items] == said


def test_exported_tools_are_accepted_by_both_apis(server, client, registry):
    server.play(["ok", "ok"])
    messages = [{"role": "user", "content": "hi"}]
    client.chat.completions.create(model="m", messages=messages, tools=chat_tools(registry))
    client.responses.create(model="m", input="hi", tools=responses_tools(registry))
    chat, responses = server.requests
    assert chat.tools == responses.tools
    assert [(tool.name, tool.strict) for tool in chat.tools] == [("weather", True), ("chart", True)]


def test_attach_takes_the_api_and_strictness_and_respects_targets(registry):
    registry.wrap(lambda: 1, name="hidden", description="Elsewhere.", targets=["mcp"])
    assert aa.attach("openai", registry) == chat_tools(registry)
    loose = aa.attach("openai", registry, api="responses", strict=False)
    assert [(t["name"], t["strict"]) for t in loose] == [("weather", False), ("chart", False)]
    with pytest.raises(errors.ConfigError, match="'chat' or 'responses'"):
        aa.attach("openai", registry, api="assistants")


def test_editing_an_exported_tool_changes_no_other(registry):
    chat_tools(registry)[0]["function"]["parameters"]["properties"].clear()
    assert "city" in chat_tools(registry)[0]["function"]["parameters"]["properties"]
