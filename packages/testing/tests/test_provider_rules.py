"""The scripted server refuses what the providers refuse, and accepts the nearest valid request."""

import pytest

from agent_adapter.testing import Call, Reply, ScriptedServer

USER = {"role": "user", "content": "hi"}
TEXT = {"type": "string"}


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def nested(levels):
    return TEXT if levels == 0 else closed(inner=nested(levels - 1))


def declare(api, schema, *, names=("f",), strict=True):
    if api == "gemini":
        return [{"functionDeclarations": [{"name": n, "parameters": schema} for n in names]}]
    key = "input_schema" if api == "anthropic" else "parameters"
    tools = [{"name": name, key: schema, "strict": strict} for name in names]
    if api == "chat":
        return [{"type": "function", "function": tool} for tool in tools]
    return tools if api == "anthropic" else [{"type": "function", **tool} for tool in tools]


def refusal(reply):
    assert reply.status == 400
    return reply.json["error"]["message"]


def test_tool_names_follow_each_providers_pattern(post, api):
    def status(name):
        tools = declare(api, {"type": "object"}, names=[name], strict=False)
        return post(api, tools=tools).status

    limit = 64 if api in ("chat", "responses") else 128
    assert (status("a" * limit), status("a" * (limit + 1)), status("a/b")) == (200, 400, 400)
    assert status("a.b") == (200 if api == "gemini" else 400)


@pytest.mark.parametrize(
    ("schema", "openai_ok", "anthropic_ok"),
    [
        (closed(allOf=TEXT, minimum=TEXT), True, True),
        (closed(a={"type": "object"}), False, False),
        ({**closed(a=TEXT), "required": []}, False, True),
        (closed(a={"type": "integer", "minimum": 1}), True, False),
        (closed(a={"type": "array", "items": TEXT, "minItems": 2}), True, False),
        (closed(a={**TEXT, "format": "uri"}), False, True),
        (closed(a={**TEXT, "pattern": "a(?=b)"}), True, False),
        (closed(a={"allOf": [TEXT]}), False, True),
        (closed(a={"anyOf": [{"$ref": "#"}, {"type": "null"}]}), True, False),
        ({**closed(a={"$ref": "#/$defs/T"}, b={"$ref": "#/$defs/T"}), "$defs": {"T": TEXT}}, 1, 1),
        (closed(a={"$ref": "other.json"}), False, False),
        (nested(10), True, True),
        (nested(11), False, True),
        (closed(a={"enum": list(range(1001))}), False, True),
        (closed(**{f"p{n}": {"type": ["string", "null"]} for n in range(17)}), True, False),
        ({**closed(**{f"p{n}": TEXT for n in range(25)}), "required": []}, False, False),
    ],
)
def test_strict_schemas_follow_each_providers_rules(post, schema, openai_ok, anthropic_ok):
    for api, accepted in {
        "chat": openai_ok,
        "responses": openai_ok,
        "anthropic": anthropic_ok,
    }.items():
        assert post(api, tools=declare(api, schema)).status == (200 if accepted else 400), api
        assert post(api, tools=declare(api, schema, strict=False)).status == 200


@pytest.mark.parametrize(("api", "limit"), [("chat", 128), ("anthropic", 20), ("gemini", 512)])
def test_the_number_of_tools_is_limited(post, api, limit):
    schema = {"type": "object"} if api == "gemini" else closed()
    names = [f"t{number}" for number in range(limit + 1)]
    assert post(api, tools=declare(api, schema, names=names[1:])).status == 200
    assert str(limit) in refusal(post(api, tools=declare(api, schema, names=names)))


def test_anthropic_refuses_a_root_combinator_even_when_not_strict(post):
    tools = declare("anthropic", {"type": "object", "anyOf": [{}]}, strict=False)
    assert "top level" in refusal(post("anthropic", tools=tools))


@pytest.mark.parametrize(
    "field",
    [
        {"$ref": "#"},
        {"type": ["string", "null"]},
        {"type": "integer", "enum": [1]},
        {"type": "array"},
        {"type": "object", "anyOf": [TEXT]},
    ],
)
def test_gemini_takes_json_schema_only_in_its_own_field(post, field):
    schema = {"type": "object", "properties": {"a": field}}
    assert "#/properties/a" in refusal(post("gemini", tools=declare("gemini", schema)))
    tools = [{"functionDeclarations": [{"name": "f", "parametersJsonSchema": schema}]}]
    assert post("gemini", tools=tools).status == 200


def conversation(server, post, api, call_id="c"):
    """The field that holds the history, and a question, a reasoned call and its result."""
    server.play([Reply(calls=[Call("f", id=call_id)], reasoning="plan")])
    body = post(api).json
    server.play(lambda request: "ok")
    if api == "chat":
        result = {"role": "tool", "tool_call_id": call_id, "content": "done"}
        return "messages", USER, [body["choices"][0]["message"]], result
    if api == "responses":
        result = {"type": "function_call_output", "call_id": call_id, "output": "done"}
        return "input", USER, body["output"], result
    if api == "anthropic":
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id}]}
        return "messages", USER, [{"role": "assistant", "content": body["content"]}], result
    result = {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]}
    return "contents", {"parts": [{"text": "hi"}]}, [body["candidates"][0]["content"]], result


def test_a_call_and_its_result_come_together(server, post, api):
    field, user, turn, result = conversation(server, post, api)
    histories = [[user, *turn, result], [user, *turn, user], [user, *turn], [user, result]]
    assert [post(api, **{field: h}).status for h in histories] == [200, 400, 400, 400]


@pytest.mark.parametrize(("api", "limit"), [("chat", 40), ("responses", 64)])
def test_openai_refuses_long_call_ids(server, post, api, limit):
    for length, status in [(limit, 200), (limit + 1, 400)]:
        field, user, turn, result = conversation(server, post, api, "c" * length)
        assert post(api, **{field: [user, *turn, result]}).status == status


def test_a_chat_tool_message_takes_only_text(server, post):
    _, user, turn, result = conversation(server, post, "chat")
    result["content"] = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}]
    assert "only text" in refusal(post("chat", messages=[user, *turn, result]))


def test_a_function_call_item_needs_its_reasoning(server, post):
    _, user, (reasoning, call), result = conversation(server, post, "responses")
    assert reasoning["id"] in refusal(post("responses", input=[user, call, result]))
    assert "following item" in refusal(post("responses", input=[user, reasoning, user]))
    del call["id"]
    assert post("responses", input=[user, call, result]).status == 200


def test_claudes_thinking_is_bound_to_what_came_before(server, post):
    _, user, (turn,), result = conversation(server, post, "anthropic")
    edited = [{"role": "user", "content": "edited"}, turn, result]
    for change in (
        {"messages": edited},
        {"messages": [user, turn, result], "system": "new"},
        {"messages": [user, turn, result], "tools": declare("anthropic", closed())},
    ):
        assert "different conversation" in refusal(post("anthropic", **change))
    cached = {"type": "text", "text": "hi", "cache_control": {"type": "ephemeral"}}
    drop = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    beta = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
    for remedy in (
        {"messages": [{"role": "user", "content": [cached]}, turn, result]},
        {"messages": edited, "model": "claude-sonnet-4-5"},
        {"messages": edited, "thinking": drop, "headers": beta},
        {"messages": [edited[0], {**turn, "content": turn["content"][1:]}, result]},
    ):
        assert post("anthropic", **remedy).status == 200
    del turn["content"][0]["signature"]
    assert "signature" in refusal(post("anthropic", messages=[user, turn, result]))


def test_newer_claude_models_refuse_a_forced_tool(post):
    forced = {"tools": declare("anthropic", closed()), "tool_choice": {"type": "any"}}
    assert "tool_choice" in refusal(post("anthropic", **forced))
    assert post("anthropic", **forced, model="claude-sonnet-4-5").status == 200


def test_gemini_needs_the_signature_of_the_current_turn(server, post):
    _, user, (turn,), result = conversation(server, post, "gemini")
    turn["parts"][-1]["thoughtSignature"] = "AAAA"
    assert "Corrupted" in refusal(post("gemini", contents=[user, turn, result]))
    del turn["parts"][-1]["thoughtSignature"]
    assert "thought_signature" in refusal(post("gemini", contents=[user, turn, result]))
    assert post("gemini", contents=[user, turn, result, user]).status == 200


def test_the_rules_can_be_switched_off(post):
    with ScriptedServer(["ok"], check=False) as server:
        assert post("chat", to=server, tools=declare("chat", {}, names=["a b"])).status == 200


@pytest.mark.parametrize(
    ("api", "fields", "words"),
    [
        ("chat", {"model": "gpt-5", "temperature": 0}, "temperature"),
        ("chat", {"model": "gpt-4o", "reasoning_effort": "low"}, "reasoning_effort"),
        ("responses", {"model": "gpt-5.4", "reasoning": {"effort": "minimal"}}, "minimal"),
        ("responses", {"model": "gpt-5.4", "reasoning": {"effort": "low"}, "top_p": 0}, "top_p"),
        ("anthropic", {"temperature": 0}, "deprecated"),
        ("anthropic", {"thinking": {"type": "disabled"}}, "disabled"),
        ("anthropic", {"model": "claude-haiku-4-5", "temperature": 0, "top_p": 0}, "both"),
        ("gemini", {"generationConfig": {"thinkingConfig": {"thinkingLevel": "MEDIUM"}}}, "MEDIUM"),
    ],
)
def test_a_setting_that_a_model_lacks_is_refused(post, api, fields, words):
    assert words in refusal(post(api, **fields))


def test_deferred_tools_follow_anthropics_rules(post):
    def loading(*content, tools):
        asked = {"type": "tool_use", "id": "t", "name": "f", "input": {}}
        result = {"type": "tool_result", "tool_use_id": "t", "content": content}
        turns = [{"role": "assistant", "content": [asked]}, {"role": "user", "content": [result]}]
        return post("anthropic", messages=[USER, *turns], tools=tools)

    search, found = declare("anthropic", closed(), names="fg")
    found["defer_loading"] = True
    reference = {"type": "tool_reference", "tool_name": "g"}
    assert loading(reference, tools=[search, found]).status == 200
    assert "not found" in refusal(loading(reference, tools=[search]))
    assert "At least one" in refusal(loading(reference, tools=[found]))
    assert "mixed" in refusal(
        loading(reference, {"type": "text", "text": "a"}, tools=[search, found])
    )


def test_a_call_of_an_added_tool_needs_its_namespace(post):
    added = {
        "type": "additional_tools",
        "role": "developer",
        "tools": declare("responses", closed()),
    }
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": ""}
    assert "namespace" in refusal(post("responses", input=[USER, added, call, result]))
    assert post("responses", input=[USER, added, call | {"namespace": "f"}, result]).status == 200
