import asyncio
import json

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError
from agent_adapter.handlers import MAX_ENVELOPE_BYTES, Envelope, handle_envelope, parse_envelope

WEATHER = {"tool": "get_weather", "arguments": {"city": "Oslo"}}
REFUND = {"tool": "refund", "arguments": {"order": 7}}


@pytest.mark.parametrize(
    "body",
    [WEATHER, json.dumps(WEATHER), json.dumps(WEATHER).encode("utf-16"), Envelope(**WEATHER)],
)
async def test_a_message_runs_its_tool(shop, body):
    reply = await handle_envelope(shop.worker(), body, tools={"get_weather"}, message_id="m1")
    ids = parse_envelope(WEATHER, message_id="m1")
    assert reply == {
        "ok": True,
        "status": "ok",
        "tool": "get_weather",
        "run_id": ids.run_id,
        "call_id": ids.call_id,
        "replayed": False,
        "result": "Sun in Oslo",
    }


def test_ids_differ_by_message_and_source_and_given_ones_stay():
    origins = [{}, {}, {"message_id": "1"}, {"message_id": "2"}, {"message_id": "1", "source": "q"}]
    assert len({parse_envelope(WEATHER, **origin).run_id for origin in origins}) == 5
    given = parse_envelope({**WEATHER, "run_id": "r", "call_id": "c"}, message_id="1")
    assert (given.run_id, given.call_id) == ("r", "c")


async def test_a_redelivered_message_does_not_repeat_an_approved_call(shop):
    async def deliver(body, message_id):
        return await handle_envelope(shop.worker(), body, message_id=message_id)

    parked = await deliver(REFUND, "m1")
    resume = {"approval_id": parked["approval_id"]}
    for again in (await deliver(REFUND, "m1"), await deliver(resume, "m2")):
        assert (again["status"], again["approval_id"]) == ("pending", parked["approval_id"])
    await shop.worker().decide(parked["approval_id"], True)
    messages = [(REFUND, "m1"), (resume, "m2")]
    raced = await asyncio.gather(*(deliver(*message) for message in messages * 4))
    assert [reply["ok"] and not reply["replayed"] for reply in raced].count(True) == 1
    for message in messages:
        late = await deliver(*message)
        assert (late["result"], late["replayed"]) == ({"refunded": [7]}, True)
    assert shop.effects == [7]
    assert (await deliver(REFUND, "m3"))["status"] == "pending"


async def test_an_inline_approval_is_remembered_by_its_executor(shop):
    executor = aa.Executor(shop.registry, approval=aa.AutoApprove())
    replies = [await handle_envelope(executor, REFUND, message_id="m") for _ in range(2)]
    assert ([reply["replayed"] for reply in replies], shop.effects) == ([False, True], [7])


async def test_only_its_own_caller_and_tools_can_resume_a_call(shop):
    executor = shop.worker()
    resume = {
        "approval_id": (await handle_envelope(executor, REFUND, user_id="ann"))["approval_id"]
    }
    await executor.decide(resume["approval_id"], True)
    others = await handle_envelope(executor, resume, user_id="bob")
    assert (others["error"]["kind"], others["tool"]) == ("approval-not-found", "")
    unlisted = await handle_envelope(executor, resume, user_id="ann", tools=["get_weather"])
    assert (unlisted["error"]["kind"], shop.effects) == ("tool-not-found", [])
    assert (await handle_envelope(executor, resume, user_id="ann"))["ok"]


async def test_a_tool_that_is_not_offered_is_neither_run_nor_listed(shop):
    shop.registry.wrap(lambda: 1, name="mcp_only", description="One.", targets=["mcp"])
    shop.registry.wrap(lambda: 2, name="payroll", description="Two.", requires=["hr"])
    executor, tools = shop.worker(), {"hang", "mcp_only", "payroll"}
    for body in (WEATHER, {"tool": "mcp_only"}):
        reply = await handle_envelope(executor, body, tools=tools)
        assert reply["error"]["message"].endswith("known: ['hang']")
    clerk = aa.Principal("clerk", frozenset({"hr"}))
    assert (await handle_envelope(executor, {"tool": "payroll"}))["status"] == "denied"
    assert (await handle_envelope(executor, {"tool": "payroll"}, principal=clerk))["result"] == 2
    with pytest.raises(ConfigError, match="collection of names"):
        await handle_envelope(executor, WEATHER, tools="get_weather")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("", "not valid JSON"),
        (b"\xff", "not UTF-8"),
        ([], "is a JSON object"),
        ({}, "needs 'tool'"),
        ({"tool": 1}, "'tool' must be"),
        ({"tool": "x", "args": {}}, "no key 'args'"),
        ({**REFUND, "approved": True}, "no key 'approved'"),
        ({**REFUND, "approval_id": "a"}, "only 'approval_id'"),
        ({"tool": "x", "arguments": []}, "must be an object"),
        ({"tool": "x", "arguments": {"a": object()}}, "only JSON values"),
        pytest.param("[" * 100_000, "nested deeper", id="deep"),
        pytest.param(" " * (MAX_ENVELOPE_BYTES + 1), "larger than the limit", id="large"),
        ({"tool": "get_weather", "arguments": {"city": "Atlantis"}}, "RuntimeError"),
    ],
)
async def test_a_bad_message_gets_a_reply_that_says_why(shop, body, said):
    reply = await handle_envelope(aa.Executor(shop.registry), body)
    assert reply["status"] == "error"
    assert said in reply["error"]["message"]
    assert "hunter2" not in json.dumps(reply)


@pytest.mark.parametrize("effects", ["write", None])
async def test_a_write_that_is_delivered_again_to_another_worker_runs_once(shop, link, effects):
    shop.registry.wrap(
        lambda: shop.effects.append("sent"), name="send", description="Send.", effects=effects
    )
    down, workers = link(), [link(), link()]
    down.is_cut = True
    replies = [
        await handle_envelope(
            aa.Executor(shop.registry, state=state), {"tool": "send"}, message_id="m"
        )
        for state in (down, *workers)
    ]
    assert (replies[0]["status"], replies[0]["error"]["retryable"]) == ("error", True)
    assert [reply["replayed"] for reply in replies[1:]] == [False, True] and shop.effects == [
        "sent"
    ]


async def test_a_reply_says_what_a_reviewer_changed(shop):
    parked = await handle_envelope(shop.worker(), {"tool": "refund", "arguments": {"order": 1}})
    edit = aa.Decision(approved=True, edited_args={"order": 2})
    await shop.worker().decide(parked["approval_id"], edit)
    for _ in range(2):
        reply = await handle_envelope(shop.worker(), {"approval_id": parked["approval_id"]})
        assert reply["edited_args"] == {"order": 2}


async def test_a_call_that_failed_is_tried_again_when_its_message_comes_back(shop):
    body = {"tool": "get_weather", "arguments": {"city": "Atlantis"}}
    for _ in range(2):
        assert not (await handle_envelope(shop.worker(), body, message_id="m"))["ok"]
    assert shop.effects == ["Atlantis"] * 2
