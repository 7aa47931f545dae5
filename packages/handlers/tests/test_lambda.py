import json
from types import SimpleNamespace

import pytest

from agent_adapter.errors import ConfigError, IntegrationError
from agent_adapter.handlers import RunSync, tool_handler

REFUND = {"tool": "refund", "arguments": {"order": 7}}


def weather(city):
    return {"tool": "get_weather", "arguments": {"city": city}}


def sqs(*bodies, groups="", first_id=0):
    queue = "arn:aws:sqs:eu-north-1:1:calls" + ".fifo" * bool(groups)
    records = [
        {
            "messageId": str(first_id + n),
            "body": json.dumps(body),
            "eventSource": "aws:sqs",
            "eventSourceARN": queue,
            "attributes": {"MessageGroupId": groups[n]} if groups else {},
        }
        for n, body in enumerate(bodies)
    ]
    return {"Records": records}


def eventbridge(detail):
    return {"id": "e1", "source": "shop", "detail-type": "call", "detail": detail}


def context(left_ms=30_000):
    return SimpleNamespace(aws_request_id="r1", get_remaining_time_in_millis=lambda: left_ms)


def failed(answer):
    return [int(item["itemIdentifier"]) for item in answer["batchItemFailures"]]


@pytest.mark.parametrize("runner", [None, RunSync()])
def test_a_direct_call_gets_its_reply(shop, runner):
    handler = tool_handler(shop.worker(), tools={"get_weather"}, timeout=30, runner=runner)
    assert handler(weather("Oslo"))["result"] == "Sun in Oslo"
    assert handler(REFUND)["error"]["kind"] == "tool-not-found"
    assert handler(None)["error"]["kind"] == "bad-request"


def test_a_batch_reports_only_the_messages_that_must_come_back(shop):
    batch = sqs(weather("Oslo"), weather("Atlantis"), "junk", REFUND, weather("Rome"))
    assert failed(tool_handler(shop.worker())(batch, context())) == [1, 2]


def test_a_failure_holds_back_the_rest_of_its_fifo_group(shop):
    batch = sqs(*map(weather, ["Oslo", "Atlantis", "Rome", "Bern"]), groups="aaab")
    assert failed(tool_handler(shop.worker())(batch)) == [1, 2]
    assert sorted(shop.effects) == ["Atlantis", "Bern", "Oslo"]


def test_the_handler_answers_before_lambdas_deadline(shop):
    handler = tool_handler(shop.worker(), synchronous=True)
    assert failed(handler(sqs({"tool": "hang"}, REFUND), context(1500))) == [0]
    assert failed(handler(sqs(weather("Rome")), context(900))) == [0]
    assert handler({"tool": "hang"}, context(1020))["error"]["kind"] == "tool-timeout"
    assert shop.effects == []


@pytest.mark.parametrize(
    "event",
    [
        lambda n: REFUND,
        lambda n: sqs(REFUND),
        lambda n: eventbridge(REFUND),
        lambda n: sqs(eventbridge(REFUND), first_id=n),
        lambda n: sqs(
            {"Message": json.dumps(REFUND), "MessageId": "s", "TopicArn": "t"}, first_id=n
        ),
    ],
    ids=["direct", "sqs", "eventbridge", "eventbridge-to-sqs", "sns-to-sqs"],
)
def test_a_redelivery_to_a_new_instance_does_not_repeat_an_approved_call(shop, event):
    tool_handler(reviewer := shop.worker())(event(0), context())
    (record,) = reviewer.pending_sync()
    reviewer.decide_sync(record.approval_id, True)
    for n in (1, 2, 3):
        tool_handler(shop.worker())(event(n), context())
    assert (shop.effects, reviewer.pending_sync()) == ([7], [])


def test_an_approved_call_that_was_cut_short_is_not_run_again(shop):
    handler = tool_handler(executor := shop.worker())
    batch = sqs({"tool": "refund", "arguments": {"order": 0}})
    handler(batch)
    executor.decide_sync(executor.pending_sync()[0].approval_id, True)
    assert failed(handler(batch, context(1500))) == failed(handler(batch)) == [0]
    assert (shop.effects, len(executor.in_doubt_sync())) == ([0], 1)


def test_a_resume_comes_back_until_there_is_a_decision(shop):
    handler = tool_handler(executor := shop.worker())
    resume = sqs({"approval_id": (approval_id := handler(REFUND)["approval_id"])})
    assert failed(handler(resume)) == [0]
    executor.decide_sync(approval_id, False)
    assert failed(handler(resume)) == failed(handler(resume)) == shop.effects == []


def test_sources_that_read_no_reply_get_an_error(shop):
    handler = tool_handler(shop.worker())
    with pytest.raises(IntegrationError, match=r"message e1 failed \(tool-failed\)"):
        handler(eventbridge(weather("Atlantis")))
    with pytest.raises(IntegrationError, match="not from SQS"):
        handler({"Records": [{"eventSource": "aws:kinesis"}]})


def test_a_misspelt_tool_fails_at_start_up(shop):
    with pytest.raises(ConfigError, match="get_wether"):
        tool_handler(shop.worker(), tools={"get_wether"})


def test_a_list_from_pipes_is_a_batch(shop):
    batch = sqs(weather("Oslo"), "junk")["Records"]
    assert failed(tool_handler(shop.worker())(batch)) == [1]
    assert shop.effects == ["Oslo"]


@pytest.mark.parametrize(
    "event",
    [
        [{"eventSource": "aws:kinesis", "data": "e30="}],
        [weather("Oslo")],
        {"eventSource": "aws:kafka", "records": {"calls-0": [{"value": "e30="}]}},
        {"eventSource": "aws:mq", "messages": [{"data": "e30="}]},
        {"awslogs": {"data": "e30="}},
    ],
)
def test_an_event_of_an_unknown_shape_is_not_acknowledged(shop, event):
    with pytest.raises(IntegrationError, match="handle_envelope"):
        tool_handler(shop.worker())(event)


@pytest.mark.parametrize(
    ("event", "left_ms", "kind"),
    [
        (weather("Atlantis"), 30_000, "tool-failed"),
        (weather("Oslo"), 900, "tool-timeout"),
        ({"tool": "nothing"}, 30_000, "tool-not-found"),
        ({}, 30_000, "bad-request"),
    ],
)
def test_a_failed_invocation_that_may_be_asynchronous_is_not_acknowledged(
    shop, event, left_ms, kind
):
    handler, given = tool_handler(shop.worker()), context(left_ms)
    with pytest.raises(IntegrationError) as raised:
        handler(event, given)
    assert json.loads(str(raised.value))["error"]["kind"] == kind
    assert tool_handler(shop.worker(), synchronous=True)(event, given)["error"]["kind"] == kind
    given.client_context = SimpleNamespace(custom={})
    assert handler(event, given)["error"]["kind"] == kind


def test_an_invocation_that_parks_is_done_and_an_early_resume_is_not(shop):
    handler = tool_handler(shop.worker())
    resume = {"approval_id": handler(REFUND, context())["approval_id"]}
    with pytest.raises(IntegrationError, match='"status": "pending"'):
        handler(resume, context())
