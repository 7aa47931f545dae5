import pytest
from pydantic import SecretStr

import agent_adapter as aa
from agent_adapter.cache import (
    Envelope,
    LLMResponseCache,
    PromptLayout,
    decode,
    encode,
    gcache_key,
    llm_key,
    tool_key,
)
from agent_adapter.errors import ConfigError

HELLO = aa.Message(role="user", content="hello")


def key_of_tool(args=(), **changes):
    ids = {"scope": "run", "run_id": "r", "thread_id": "t", "owner": "user:a"} | changes
    return tool_key("aa", "f", dict(args), **ids)


def key_of_request(*, owner="", fields=(), model="m", **changes):
    request = aa.LLMRequest(**{"messages": (HELLO,), **changes})
    return llm_key("aa", request, provider="p", model=model, fields=dict(fields), owner=owner)


@pytest.mark.parametrize(
    ("scope", "matter"),
    [("run", {"run_id", "owner"}), ("thread", {"thread_id", "owner"}), ("global", set())],
)
def test_a_tool_key_depends_on_exactly_the_ids_of_its_scope(scope, matter):
    base = key_of_tool(scope=scope)
    ids = ("run_id", "thread_id", "owner")
    assert {name for name in ids if key_of_tool(scope=scope, **{name: "x"}) != base} == matter


def test_a_scope_without_its_id_has_no_key():
    assert key_of_tool(run_id="") == key_of_tool(scope="thread", thread_id="") == ""
    with pytest.raises(ConfigError, match="'global'"):
        key_of_tool(scope="user")


def test_the_order_of_arguments_does_not_matter():
    assert key_of_tool({"a": 1, "b": 2}) == key_of_tool({"b": 2, "a": 1}) != key_of_tool({"a": 1})


def test_labels_and_streaming_do_not_change_a_request_key():
    labelled = key_of_request(stream=True, stage="s", metadata={"a": "b"}, response_cache=False)
    assert labelled == key_of_request()


def test_whatever_can_change_a_reply_changes_the_key():
    def with_image(data):
        return (aa.Message(role="user", parts=(aa.Image(data, "image/png"),)),)

    changes = [
        {},
        {"owner": "user:a"},
        {"model": "n"},
        {"temperature": 0},
        {"fields": {"api": "chat"}},
        {"extra": {"key": SecretStr("a")}},
        {"extra": {"key": SecretStr("b")}},
        {"compression": object()},
        {"compression": object()},
        {"messages": with_image(b"\xfe")},
        {"messages": with_image(b"\xff")},
    ]
    assert len({key_of_request(**change) for change in changes}) == len(changes)


def test_format_1_keys_and_envelopes_are_fixed():
    assert (
        key_of_tool({"a": 1})
        == "aa:v1:tool:f:run:ebdb72448fad0594245a8b69ad771bcc@06af6ac70d6e4bb1"
    )
    assert gcache_key("aa", "m", "abc") == "aa:v1:gcache:m:abc"
    golden = b'{"v":1,"kind":"tool","stored_at":5.0,"payload":[null]}'
    assert decode(golden, "tool") == Envelope("tool", 5.0, [None])
    assert decode(encode("llm", {"a": "å"}), "llm").payload == {"a": "å"}


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xff",
        b"[]",
        b'{"v":1,"kind":"tool"}',
        b'{"v":2,"kind":"tool","stored_at":5,"payload":1}',
        b'{"v":1,"kind":"llm","stored_at":5,"payload":1}',
    ],
)
def test_a_damaged_newer_or_foreign_envelope_is_a_miss(data):
    assert decode(data, "tool") is None


async def test_a_reply_comes_back_whole_and_marked_as_cached():
    calls = (aa.ToolCall(name="f", arguments={"$aa": 1}, id="c"),)
    parts = (aa.Image(b"\xff", "image/png"),)
    message = aa.Message(role="assistant", tool_calls=calls, parts=parts)
    reply = aa.LLMResponse(provider="p", model="m", tool_calls=calls, message=message, parsed=[1])
    cache = LLMResponseCache(aa.MemoryCache(), ttl=60)
    await cache.set("key", reply)
    assert await cache.get("key") == reply.model_copy(update={"cached": True})
    await cache.set("failed", reply.model_copy(update={"finish_reason": "error"}))
    assert await cache.get("failed") is None


async def test_a_format_1_reply_is_read():
    port = aa.MemoryCache()
    await port.set(
        "key",
        b'{"v":1,"kind":"llm","stored_at":5.0,"payload":{"provider":"p","model":"m","text":"hi",'
        b'"tool_calls":{"$aa":"tuple","v":[]},"message":{"role":"assistant","content":"hi"}}}',
    )
    assert (await LLMResponseCache(port).get("key")).message.content == "hi"


def test_a_layout_keeps_what_varies_after_the_breakpoint():
    sections = {"Examples": "2+2=4", "Empty": ""}
    first, second = (PromptLayout("Be brief.", text, sections) for text in ("one", "two"))
    system, earlier, question = first.messages([HELLO])
    assert system == second.messages()[0]
    assert (system.content, system.cache_breakpoint) == ("Be brief.\n\n## Examples\n\n2+2=4", True)
    assert (earlier, question.role, question.content) == (HELLO, "user", "one")
    assert first.prefix_digest == second.prefix_digest != PromptLayout("Be brief.").prefix_digest
    assert PromptLayout("").messages() == ()
