import random
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_adapter import Message, ToolCall
from agent_adapter import context as c
from agent_adapter.models import ProviderRaw
from agent_adapter.testing import ScriptedModel

THINKING = ProviderRaw(provider="anthropic", items=({"type": "thinking", "signature": "s"},))
DENIED = '{"error": {"kind": "approval-denied", "message": "no"}}'
texts = st.sampled_from(["ok", "same " * 10, "long é " * 60, "other " * 90])
rarely = st.sampled_from([False] * 7 + [True])


@st.composite
def histories(draw):
    messages = []
    for n in range(draw(st.integers(1, 12))):
        role = draw(st.sampled_from(["system", "user", "user", "assistant", "calls", "calls"]))
        raw = THINKING if role in ("assistant", "calls") and draw(st.booleans()) else None
        fields = {"content": draw(texts), "pinned": draw(rarely), "raw": raw}
        if role != "calls":
            messages.append(Message(role=role, **fields))
            continue
        ids = [f"c{n}_{k}" for k in range(draw(st.integers(1, 3)))]
        calls = tuple(ToolCall(name="f", arguments={"a": [1]}, id=id) for id in ids)
        messages.append(Message(role="assistant", tool_calls=calls, **fields))
        for id in draw(st.permutations(ids)):
            text = DENIED if draw(rarely) else draw(texts)
            messages.append(Message(role="tool", content=text, tool_call_id=id))
    return messages


def vandal(seed):
    def step(messages):
        rng, result = random.Random(seed), []
        for message in messages:
            for call in message.tool_calls:
                call.arguments["a"].append("changed in place")
            if message.raw:
                message.raw.items[0]["signature"] = "forged"
            result += rng.choice(
                [
                    [],
                    [],
                    [message],
                    [message, message],
                    [message.model_copy(update={"content": "rewritten"})],
                    [message.model_copy(update={"content": "", "tool_calls": (), "pinned": False})],
                    [message.model_copy(update={"role": "user", "tool_call_id": "other"})],
                    [Message(**dict(message))],
                    [message, Message(role="user", content="inserted")],
                    [Message(role="tool", content="orphan", tool_call_id="none")],
                    [Message(role="assistant", tool_calls=(ToolCall(name="g", id="new"),))],
                ]
            )
        if rng.random() < 0.3:
            rng.shuffle(result)
        messages.clear()
        return result

    return c.MyOwnStep(step)


model = ScriptedModel(lambda _: "In short.")
scorer = c.MyScorer(lambda query, texts: [len(text) % 10 / 9 for text in texts])
few = st.integers(0, 5)
steps = st.one_of(
    st.builds(c.RemoveOldMessages, keep_first=few, keep_last=few),
    st.builds(c.RemoveDuplicates),
    st.just(c.RemoveDuplicates(match="similar", scorer=scorer, same_if_score_above=0.5)),
    st.builds(c.KeepMostRelevant, st.just(scorer), keep_count=few),
    st.builds(c.CutLongMessages, max_tokens_per_message=st.integers(1, 60)),
    st.builds(c.ShrinkToolResults, older_than_turns=few, bigger_than_tokens=st.integers(1, 60)),
    st.builds(
        c.Summarize,
        st.just(model),
        keep_recent_messages=few,
        every_turns=st.none() | st.integers(1, 2),
        overlap_turns=few,
    ),
    st.builds(c.SummarizeLongMessage, st.just(model), bigger_than_tokens=st.just(30)),
    st.builds(vandal, st.integers(0, 1000)),
    st.builds(vandal, st.integers(1000, 2000)),
    st.just(c.MyOwnStep(lambda messages: [])),
)


def assert_paired(messages):
    waiting = set()
    for message in messages:
        if message.role == "tool":
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting
            waiting = {call.id for call in message.tool_calls}
    assert not waiting


@settings(max_examples=300)
@given(histories(), st.lists(steps, min_size=1, max_size=3), st.integers(1, 600))
def test_no_steps_break_an_invariant(history, steps, target):
    snapshot = deepcopy(history)
    policy = c.CompressionPolicy(shrink_to_tokens=target, steps=steps, on_step_error="raise")
    result, report = c.compress_for_sync(history, policy)

    assert history == snapshot
    assert_paired(result)
    assert report.tokens_after == c.estimate_tokens(result)
    calls = [call for m in result for call in m.tool_calls]
    assert calls == [call for m in history for call in m.tool_calls if call in calls]

    latest = [m for m in history if m.role == "user"][-1:]
    protected = [
        m
        for m in history
        if m.role == "system" or m.pinned or m.content == DENIED or id(m) in map(id, latest)
    ]
    rest = iter(result)
    for message in protected:
        stripped = message.model_copy(update={"raw": None})
        assert any(m is message or (message.raw and m == stripped) for m in rest)

    pairs = zip(result, history, strict=False)
    first_edit = next((n for n, (new, old) in enumerate(pairs) if new is not old), len(result))
    assert not any(m.raw for m in result[first_edit:])
    assert bool(report.steps_used) == (list(map(id, result)) != list(map(id, history)))


@pytest.mark.parametrize("keep_last", range(10))
async def test_no_cut_point_parts_a_call_from_its_result(chat, policy, keep_last):
    history = chat(2)
    step = c.RemoveOldMessages(keep_first=0, keep_last=keep_last)
    result, _ = await c.compress(history, policy(step))
    assert_paired(result)
    assert list(map(id, result[len(result) - keep_last :])) == list(
        map(id, history[9 - keep_last :])
    )


async def test_a_call_is_never_left_without_the_question_before_it(chat, policy):
    history = chat(2)
    history[3] = history[3].model_copy(update={"error_kind": "approval-denied"})
    result, _ = await c.compress(history, policy(c.MyOwnStep(lambda _: [])))
    assert result == [*history[:4], history[5], history[8]]


async def test_a_call_that_waits_for_its_result_stays(chat, policy):
    history = chat(2)[:-2]
    result, _ = await c.compress(history, policy(c.RemoveOldMessages(keep_first=0, keep_last=0)))
    assert result == [history[0], *history[-2:]]


async def test_one_object_may_be_in_the_list_many_times(policy):
    again = Message(role="user", content="again")
    result, _ = await c.compress([again] * 9, policy(c.RemoveOldMessages(keep_last=2)))
    assert list(map(id, result)) == [id(again)] * 3


async def test_a_function_may_add_its_own_summary(chat, policy):
    history, note = chat(3), Message(role="user", content="They asked about two orders.")
    result, _ = await c.compress(history, policy(c.MyOwnStep(lambda m: [note, *m[-4:]])))
    assert result == [history[0], result[1], *history[-4:]]
    assert (result[1].content, result[1].written_from) == (note.content, ("find",))


def test_edits_are_matched_to_their_messages_and_only_the_allowed_ones_count(chat):
    before = chat(2)
    after = [m.model_copy(update={"content": m.content[:3]}) for m in before]
    protection = c.Protection(before)
    result = c.enforce_invariants(before, after, protection, step="mine")
    assert result == [before[0], *after[1:5], before[5], *after[6:]]
    result = c.enforce_invariants(
        before, after, protection, step="mine", allow_system_prompt_shortening=True
    )
    assert result[0].content == "Be "


def test_a_message_between_a_call_and_its_result_is_in_their_unit(chat):
    history = chat(2)
    history.insert(3, Message(role="user", content="Hurry"))
    units = [(u.start, u.stop, u.kind, u.protected) for u in c.split_units(history)]
    assert units[:3] == [(0, 1, "system", True), (1, 2, "user", False), (2, 5, "tool_round", False)]


class FunctionApprovalRequest:
    pass


@pytest.mark.parametrize(
    ("native", "expected"),
    [
        ({"type": "mcp_approval_request"}, True),
        ({"parts": [{"functionCall": {"name": "adk_request_confirmation"}}]}, True),
        ({"contents": [FunctionApprovalRequest()]}, True),
        (Message(role="tool", content=f"Error: {DENIED}"), True),
        (Message(role="tool", error_kind="tool-timeout"), False),
        ({"role": "user", "content": "I need approval"}, False),
        ({"content": [{"type": "tool_use", "input": {"type": "approval"}}]}, False),
    ],
)
def test_approvals_are_told_by_structure_and_not_by_words(native, expected):
    assert c.has_approval_marker(native) is expected
