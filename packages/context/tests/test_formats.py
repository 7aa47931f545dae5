import pytest

import agent_adapter as aa
from agent_adapter import context as c
from agent_adapter.errors import ConfigError

LONG = "word " * 200
ASK = {"role": "user", "content": "Now?"}


def test_chat_dicts_stay_chat_dicts(policy):
    chat = [{"role": ("user", "assistant")[n % 2], "content": f"{n} {LONG}"} for n in range(41)]
    smaller, report = c.compress_for_sync(chat, policy(to=6000), format="openai")
    assert report.tokens_after <= 6000 < report.tokens_before
    assert smaller == [chat[0], *chat[1 - len(smaller) :]]


def test_pinned_takes_a_test_or_positions(policy):
    chat = [{"role": "user", "content": str(n)} for n in range(5)]
    rules = policy(c.RemoveOldMessages(keep_first=0, keep_last=0))
    for pinned in ([1], {-4, 99}, lambda message: message["content"] == "1"):
        assert c.compress_for_sync(chat, rules, pinned=pinned)[0] == [chat[1], chat[4]]


def test_one_of_several_results_is_edited_and_its_other_fields_stay(policy):
    calls = [{"type": "tool_use", "id": id, "name": "f", "input": {}} for id in "ab"]
    small = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
    big = {"type": "tool_result", "tool_use_id": "b", "content": LONG, "cache_control": {"a": 1}}
    history = [{"role": "assistant", "content": calls}, {"role": "user", "content": [small, big]}]
    result, _ = c.compress_for_sync(history, policy(c.CutLongMessages(max_tokens_per_message=30)))
    kept, cut = result[1]["content"]
    assert kept is small
    assert cut["content"].endswith("characters cut]")
    assert cut | {"content": LONG} == big


def test_an_approval_request_stays_with_its_answer(policy):
    request = {"type": "mcp_approval_request", "id": "a", "name": "f", "arguments": "{}"}
    answer = {"type": "mcp_approval_response", "approval_request_id": "a", "approve": False}
    items = [request, answer, {"role": "assistant", "content": LONG}, ASK]
    assert c.compress_for_sync(items, policy(c.MyOwnStep(lambda _: [])))[0] == [
        request,
        answer,
        ASK,
    ]


def test_calls_without_ids_are_paired_by_name():
    def results(*names):
        return [{"functionResponse": {"name": n, "response": {"output": n}}} for n in names]

    contents = [
        {"role": "model", "parts": [{"functionCall": {"name": name}} for name in "ab"]},
        {"role": "user", "parts": results("b", "a")},
    ]
    converted = c.convert(contents * 2, to="messages")
    names = {call.id: call.name for message in converted for call in message.tool_calls}
    assert len(names) == 4
    assert [names[m.tool_call_id] for m in converted if m.role == "tool"] == list("baba")


@pytest.mark.parametrize("format", ["openai", "openai_responses", "anthropic", "gemini"])
def test_inline_media_carries_over(format):
    parts = (aa.Image(b"\xff\xfe\xfb", "image/png"), aa.File(b"%PDF", "application/pdf"))
    there = c.convert([aa.Message(role="user", content="Look", parts=parts)], to=format)
    (back,) = c.convert(there, to="messages")
    assert [(p.data, p.media_type) for p in back.parts] == [(p.data, p.media_type) for p in parts]


@pytest.mark.parametrize(
    ("messages", "format", "hint"),
    [
        ([ASK], "opnai", "did you mean 'openai'"),
        ([ASK], "gemini", "message 0"),
        ([ASK, 7], "auto", "no installed format"),
        (ASK, "auto", "list of messages"),
        ([ASK, {"role": "assistant", "tool_calls": [{}]}], "openai", "message 1 is malformed"),
    ],
)
def test_what_cannot_be_read_is_named(policy, messages, format, hint):
    with pytest.raises(ConfigError, match=hint):
        c.compress_for_sync(messages, policy(), format=format)
