import json

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import ModelCaps
from agent_adapter.models.openai import OpenAIPromptCache, build_chat_request
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Reply

PNG = aa.Image(b"\x89PNG-pixels", "image/png")
PDF = aa.File(b"%PDF-pages", "application/pdf", "bill.pdf")
LABELS = {"type": "object", "additionalProperties": {"type": "string"}}


def calling(*ids):
    return aa.Message(role="assistant", tool_calls=[aa.ToolCall(name="f", id=id) for id in ids])


def result(id, content="done", **fields):
    return aa.Message(role="tool", tool_call_id=id, content=content, **fields)


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties}
    return aa.ToolDef(name=name, description="A tool.", parameters=parameters)


@pytest.mark.parametrize("strict_tools", [True, False])
async def test_the_strict_flag_is_always_sent(connect, server, api, ask, strict_tools):
    tools = (tool("plain", n={"type": "integer"}), tool("open_map", labels=LABELS))
    await connect(api, "ok", strict_tools=strict_tools).generate(ask(tools=tools))
    sent = [item.get("function", item) for item in server.requests[0].body["tools"]]
    assert [item["strict"] for item in sent] == [strict_tools, False]


def test_a_tools_schema_is_converted_once(ask):
    request = ask(tools=(tool("plain", n={"type": "integer"}),))
    first, again = (build_chat_request(request, model="m")["tools"][0] for _ in range(2))
    assert first["function"]["parameters"] is again["function"]["parameters"]


async def test_a_name_that_openai_refuses_goes_out_safe_and_comes_back(connect, api, send, ask):
    model = connect(api, lambda seen: Call(seen.tool_choice))
    reply = await send(model, ask(tools=(tool("crm/list.v2"),), tool_choice="crm/list.v2"))
    assert reply.tool_calls[0].name == "crm/list.v2"


async def test_foreign_call_ids_are_made_short_unique_and_stable(connect, server, api, ask):
    ids = ["x" * 70 + "a", "x" * 70 + "b", "same", "same", ""]
    history = [calling(*ids), *(result(id, str(n)) for n, id in enumerate(ids))]
    model = connect(api, "ok", "ok")
    await model.generate(ask(*history))
    await model.generate(ask(*history, calling("same"), result("same")))
    first, second = server.requests
    sent = [call.id for call in first.messages[1].tool_calls]
    assert len(set(sent)) == len(ids)
    assert [message.tool_call_id for message in first.tool_results] == sent
    assert second.messages[: len(first.messages)] == first.messages


async def test_media_goes_as_parts_and_never_as_text(connect, server, api, ask):
    history = [
        aa.Message(role="user", content="See this", parts=(PDF,)),
        calling("a", "b"),
        result("a", PNG.placeholder, parts=(PNG,)),
        result("b"),
    ]
    await connect(api, "ok").generate(ask(*history))
    seen = server.requests[0].messages
    carriers = [(message.role, message.parts) for message in seen if message.parts]
    assert carriers == [("user", (PDF,)), ("user" if api == "chat" else "tool", (PNG,))]
    assert not any(part.base64 in message.content for message in seen for part in (PNG, PDF))


async def test_media_that_cannot_be_sent_becomes_text_or_a_placeholder(connect, server, api, ask):
    archive, table = aa.File(b"PK", "application/zip"), aa.File(b"a,b", "text/csv")
    message = aa.Message(role="user", parts=(archive, table, PNG))
    await connect(api, "ok", send_media=False).generate(ask(message))
    lines = [archive.placeholder, table.placeholder, "a,b", PNG.placeholder]
    assert server.requests[0].messages[1] == aa.Message(role="user", content="\n".join(lines))


async def test_reasoning_is_replayed_with_the_messages_own_text_ids_and_arguments(
    connect, server, send, ask
):
    step = Reply("card 4111", [Call("f", {"n": 4111})], reasoning="plan")
    model = connect("responses", step, "ok", defaults={"store": False})
    stored = (await send(model, ask())).message.model_dump_json()
    call = aa.ToolCall(name="f", arguments={"n": 0}, id="minted")
    edits = {"content": "card ****", "tool_calls": (call,)}
    edited = aa.Message.model_validate_json(stored).model_copy(update=edits)
    await send(model, ask(edited, result("minted")))
    _, reasoning, said, called, _ = server.requests[1].body["input"]
    assert reasoning["encrypted_content"]
    assert said["content"][0]["text"] == "card ****"
    assert (called["id"][:3], called["call_id"]) == ("fc_", "minted")
    assert json.loads(called["arguments"]) == {"n": 0}


@pytest.mark.parametrize("change", ["another model", "a call removed", "raw removed"])
async def test_item_ids_are_dropped_with_their_reasoning(connect, server, ask, change):
    model = connect("responses", Reply(calls=[Call("f"), Call("g")], reasoning=""), "ok")
    message = (await model.generate(ask())).message
    edits = {"a call removed": {"tool_calls": message.tool_calls[1:]}, "raw removed": {"raw": None}}
    message = message.model_copy(update=edits.get(change))
    results = [result(call.id) for call in message.tool_calls]
    name = "gpt-other" if change == "another model" else None
    await model.generate(ask(message, *results, model=name))
    assert not any("id" in item for item in server.requests[1].body["input"])


async def test_reasoning_that_led_to_nothing_is_not_replayed(connect, ask):
    model = connect("responses", Reply(reasoning="hm", finish="length"), "ok")
    cut = await model.generate(ask())
    again = await model.generate(ask(cut.message, aa.Message(role="user", content="Go on")))
    assert again.text == "ok"


async def test_settings_are_layered_extra_over_request_over_defaults(connect, server, ask):
    defaults = {"temperature": 1, "top_p": 1, "reasoning": {"summary": "auto"}}
    model = connect("responses", "ok", defaults=defaults | {"parallel_tool_calls": False})
    fields = {"temperature": 0, "top_p": 0.5, "reasoning": "low", "max_output_tokens": 99}
    await model.generate(ask(**fields, extra={"top_p": 0.1}))
    body = server.requests[0].body
    assert (body["temperature"], body["top_p"], body["max_output_tokens"]) == (0, 0.1, 99)
    assert body["reasoning"] == {"summary": "auto", "effort": "low"}
    assert "parallel_tool_calls" not in body


def test_the_token_limit_takes_the_name_that_the_defaults_use(ask):
    request = ask(max_output_tokens=9)
    assert build_chat_request(request, model="m")["max_completion_tokens"] == 9
    older = build_chat_request(request, model="m", defaults={"max_tokens": 500})
    assert (older["max_tokens"], "max_completion_tokens" in older) == (9, False)


async def test_stop_sequences_need_the_chat_api(connect, server, ask):
    with pytest.raises(errors.ModelBadRequest, match='api="chat"'):
        await connect("responses").generate(ask(stop=("END",)))
    await connect("chat", "ok").generate(ask(stop=("END",)))
    assert server.requests[0].body["stop"] == ["END"]


async def test_the_prompt_cache_key_follows_the_caller(connect, server, api, ask):
    plugin = OpenAIPromptCache()
    model = connect(api, "a", "b", "c", model="gpt-5.4", cache_plugin=plugin)
    for user, more in [("ann", []), ("ann", [aa.Message(role="user", content="and?")]), ("bo", [])]:
        with use_context(aa.ToolContext(user_id=user)):
            await model.generate(ask(*more))
    first, longer, other = (request.body["prompt_cache_key"] for request in server.requests)
    assert first == longer != other


async def test_retention_is_asked_of_a_model_that_has_it(connect, server, api, ask):
    plugin = OpenAIPromptCache(ttl="24h", caps=lambda _: ModelCaps(prompt_cache_retention_24h=True))
    await connect(api, "ok", cache_plugin=plugin).generate(ask())
    assert server.requests[0].body["prompt_cache_retention"] == "24h"


async def test_an_unknown_model_gets_no_cache_settings(connect, server, api, ask, caplog):
    marked = aa.Message(role="user", content="long", cache_breakpoint=True)
    await connect(api, "ok", cache_plugin=OpenAIPromptCache(ttl="12h")).generate(ask(marked))
    assert "prompt_cache" not in json.dumps(server.requests[0].body)
    assert "not known to keep a prompt for 12h" in caplog.text


async def test_a_breakpoint_lands_on_its_own_message(connect, server, api, ask):
    plugin = OpenAIPromptCache(ttl="12h", caps=lambda _: ModelCaps(prompt_cache_options=True))
    history = [
        calling("a"),
        result("a", parts=(PNG,)),
        aa.Message(role="user", content="manual", cache_breakpoint=True),
        aa.Message(role="user", content="question"),
    ]
    await connect(api, "ok", cache_plugin=plugin).generate(ask(*history))
    body = server.requests[0].body
    items = body.get("messages") or body["input"]
    marked = [item for item in items if "prompt_cache_breakpoint" in json.dumps(item)]
    assert [item["content"][0]["text"] for item in marked] == ["manual"]
    assert body["prompt_cache_options"] == {"ttl": "12h"}
