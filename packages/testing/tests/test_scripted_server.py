import http.client
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import agent_adapter as aa
from agent_adapter.models import normalise_usage
from agent_adapter.testing import Call, Failure, Hang, Reply, ScriptedServer, ScriptError

PNG = aa.Image(b"\xff\xfe\xfd", "image/png")
SCHEMA = {"type": "object", "properties": {}}
TOOL = {"name": "f", "description": "Does."}
CALL = {"name": "f", "arguments": '{"n": 1}'}
BLOB = {"type": "base64", "media_type": "image/png", "data": PNG.base64}
ONE_CONVERSATION = {
    "chat": {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            {
                "role": "user",
                "content": [{"type": "image_url", "image_url": {"url": PNG.data_url}}],
            },
            {"role": "assistant", "tool_calls": [{"id": "c", "function": CALL}]},
            {"role": "tool", "tool_call_id": "c", "content": "done"},
        ],
        "tools": [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}],
        "tool_choice": {"type": "function", "function": {"name": "f"}},
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_image", "image_url": PNG.data_url}]},
            {"type": "function_call", "call_id": "c", **CALL},
            {"type": "function_call_output", "call_id": "c", "output": "done"},
        ],
        "tools": [{"type": "function", **TOOL, "parameters": SCHEMA}, {"type": "web_search"}],
        "tool_choice": {"type": "function", "name": "f"},
    },
    "anthropic": {
        "model": "claude-sonnet-4-5",
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"type": "image", "source": BLOB}]},
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {"n": 1}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c", "content": "done"}],
            },
        ],
        "tools": [{**TOOL, "input_schema": SCHEMA}, {"type": "bash_20250124", "name": "bash"}],
        "tool_choice": {"type": "tool", "name": "f"},
    },
    "gemini": {
        "system_instruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"parts": [{"inlineData": {"mimeType": "image/png", "data": PNG.base64}}]},
            {
                "role": "model",
                "parts": [
                    {
                        "functionCall": {"id": "c", "name": "f", "args": {"n": 1}},
                        "thoughtSignature": "skip_thought_signature_validator",
                    }
                ],
            },
            {
                "parts": [
                    {"functionResponse": {"id": "c", "name": "f", "response": {"output": "done"}}}
                ]
            },
        ],
        "tools": [{"functionDeclarations": [{**TOOL, "parameters_json_schema": SCHEMA}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}},
    },
}


def test_one_conversation_reads_the_same_on_every_wire(server, post, api):
    assert post(api, **ONE_CONVERSATION[api]).status == 200
    (seen,) = server.requests
    call = aa.ToolCall(name="f", arguments={"n": 1}, id="c")
    assert seen.messages == (
        aa.Message(role="system", content="Be brief."),
        aa.Message(role="user", parts=(PNG,)),
        aa.Message(role="assistant", tool_calls=(call,)),
        aa.Message(role="tool", content="done", tool_call_id="c", name="f"),
    )
    assert seen.tools == (aa.ToolDef(**TOOL, parameters=SCHEMA, strict=False),)
    assert (seen.api, seen.tool_choice) == (api, "f")
    assert seen.body["tools"] == ONE_CONVERSATION[api]["tools"]


def test_usage_is_reported_in_the_providers_own_terms(server, post, api):
    usage = aa.Usage(input_tokens=3, cached_input_tokens=90, output_tokens=8, reasoning_tokens=5)
    server.play([Reply("ok", usage=usage)])
    assert normalise_usage(api, post(api).json) == usage


def test_an_anthropic_stream_adds_up_to_its_blocks(server, post):
    server.play([Reply("Let me look.", [Call("f", {"city": "Oslo"})], reasoning="")])
    events = post("anthropic", stream=True).events
    starts = [event["content_block"]["type"] for event in events if "content_block" in event]
    deltas = [event["delta"] for event in events if "delta" in event]
    assert starts == ["thinking", "text", "tool_use"]
    assert deltas[0]["signature"]
    assert "".join(delta.get("text", "") for delta in deltas) == "Let me look."
    assert json.loads("".join(d.get("partial_json", "") for d in deltas)) == {"city": "Oslo"}
    assert (deltas[-1]["stop_reason"], events[-1]["type"]) == ("tool_use", "message_stop")


def test_a_gemini_stream_signs_only_the_first_call(server, post):
    server.play([Reply("Let me look.", [Call("f"), Call("g")]), Call("f", "{oops")])
    candidates = [event["candidates"][0] for event in post("gemini", stream=True).events]
    parts = [part for candidate in candidates for part in candidate["content"]["parts"]]
    assert "".join(part.get("text", "") for part in parts) == "Let me look."
    assert ["thoughtSignature" in part for part in parts] == [False, False, True, False]
    assert [candidate.get("finishReason") for candidate in candidates[-2:]] == [None, "STOP"]
    assert post("gemini").json["candidates"][0]["finishReason"] == "MALFORMED_FUNCTION_CALL"


def test_a_failure_has_the_providers_shape(server, post, api):
    server.play([Failure(429, "slow down", retry_after=2)])
    reply = post(api, stream=True)
    label = {"anthropic": "rate_limit_error", "gemini": "RESOURCE_EXHAUSTED"}
    assert (reply.status, reply.headers["retry-after"]) == (429, "2")
    assert reply.json["error"]["message"] == "slow down"
    assert label.get(api, "rate_limit_exceeded") in reply.json["error"].values()


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_loses_the_connection(server, post, api, stream):
    server.play([Reply("A sentence of several pieces.", cut_after=2)])
    with pytest.raises(http.client.IncompleteRead):
        post(api, stream=stream)


def test_only_the_given_key_is_accepted(post, api):
    with ScriptedServer(["ok"], api_key="right") as server:
        wrong = post(api, to=server, headers={"x-api-key": "wrong"})
        assert wrong.status == (400 if api == "gemini" else 401)
        assert post(api, to=server, headers={"Authorization": "Bearer right"}).status == 200


def test_concurrent_requests_each_get_one_step(server, post):
    server.play([str(number) for number in range(40)])
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(post, ["anthropic"] * 40))
    assert sorted(int(reply.json["content"][0]["text"]) for reply in replies) == list(range(40))
    server.assert_finished()


def test_a_hang_blocks_only_its_request_and_ends_with_the_server(server, post):
    first, second = Hang("late"), Hang()
    server.play([first, "quick", second])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(post, "chat")
        assert first.reached.wait(30)
        assert "quick" in post("chat").text
        assert not waiting.done()
        first.release()
        assert "late" in waiting.result().text
        abandoned = pool.submit(post, "chat")
        assert second.reached.wait(30)
        server.stop()
        assert isinstance(abandoned.exception(), ConnectionError)


@pytest.mark.parametrize(("script", "hint"), [([], "ran out"), ([3], "got int")])
def test_a_broken_script_fails_the_test_even_if_the_client_shrugs(post, script, hint):
    with pytest.raises(ScriptError, match=hint), ScriptedServer(script) as server:
        post("chat", to=server)


def test_side_requests_and_malformed_ones_use_no_step(server, post):
    server.play(["kept"])
    assert post("/v1/messages/count_tokens", messages=["word " * 40]).json["input_tokens"] > 40
    assert post("/api/hello").status == 404
    assert post("chat", messages=3).status == 400
    assert server.unused == ["kept"]
    with pytest.raises(ScriptError, match="malformed"):
        server.assert_finished()


def test_a_previous_response_continues_its_conversation(server, post):
    server.play([Call("f", id="c"), "ok"])
    output = {"type": "function_call_output", "call_id": "c", "output": "done"}
    post("responses", previous_response_id=post("responses").json["id"], input=[output])
    assert [m.role for m in server.requests[1].messages] == ["user", "assistant", "tool"]
    assert post("responses", previous_response_id="resp_unknown").status == 400


def test_importing_it_loads_no_vendor_sdk():
    code = "import sys, agent_adapter.testing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openai", "anthropic", "google", "pytest"} & set(loaded)
