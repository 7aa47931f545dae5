import asyncio
import json
import logging
import pickle
import sys
import threading
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.exec import (
    Backoff,
    default_executor,
    register_control_flow,
    reset_default_executor,
)
from agent_adapter.runtime import current_context, use_context
from agent_adapter.tracing import REQUIRED_DATA, EventLog


def alone(func, executor_options=None, **options):
    """An executor whose only tool, `t`, is `func`."""
    registry = aa.Registry()
    registry.wrap(func, name="t", description="A tool.", **options)
    return aa.Executor(registry, **(executor_options or {}))


CALL = aa.ToolCall(name="t")


async def test_a_tool_answers_async_and_sync_code_alike(shop):
    executor = aa.Executor(shop.registry)
    assert await executor.run("status", {"order": "A"}) == "A has shipped"
    assert executor.run_sync("status", '{"order": "A"}', timeout=30) == "A has shipped"


def test_the_default_executor_runs_a_function_a_spec_or_a_name(shop):
    spec = shop.registry.get("status")
    try:
        assert aa.configure(shop.registry, limits=aa.RunLimits(max_calls=5)) is default_executor()
        assert {aa.call(tool, order="A") for tool in (spec.func, spec, "status")} == {
            "A has shipped"
        }
        with pytest.raises(aa.ApprovalDenied):
            aa.call(shop.registry.get("refund").func, order="A")
    finally:
        reset_default_executor()
    with pytest.raises(errors.ToolNotFound, match=r"aa\.configure"):
        aa.call(shop.registry.get("refund").func, order="A")
    assert shop.done == []


async def test_bad_arguments_list_each_field_and_never_reach_the_function(shop):
    executor = aa.Executor(shop.registry, approval=aa.AutoApprove())
    with pytest.raises(errors.ToolArgsInvalid) as invalid:
        await executor.run("refund", {"amount": "hunter2"})
    assert {error["field"] for error in invalid.value.errors} == {"order", "amount"}
    assert ("hunter2" in str(invalid.value), shop.done) == (False, [])


async def test_a_foreign_exception_shows_its_text_only_at_debug(caplog):
    def connect(key: str):
        raise OSError(f"refused for {key}")

    events, ledger = EventLog(), aa.Ledger()
    options = {"sink": events, "ledger": ledger, "hooks": [aa.LoggingHook()]}
    caplog.set_level(logging.DEBUG, "agent_adapter")
    result = await alone(connect, options, fixed={"key": "hunter2"}).run_call(CALL)
    assert (result.error.kind, result.exception.cause_type) == ("tool-failed", "OSError")
    assert isinstance(result.exception.__cause__, OSError)
    loud = [caplog.handler.format(r) for r in caplog.records if r.levelno > logging.DEBUG]
    assert "OSError" in str(loud)
    assert "hunter2" not in repr([result, result.text, events.events, ledger.entries(), loud])
    assert "refused for hunter2" in caplog.text


async def test_a_tool_error_speaks_to_the_model():
    def find():
        raise aa.ToolError("no such order")

    result = await alone(find, retries=2).run_call(CALL)
    assert json.loads(result.text) == {"error": {"kind": "tool-error", "message": "no such order"}}
    assert result.attempts == 1


@pytest.mark.parametrize("func", [lambda: sys.exit(1), lambda: next(iter(()))])
def test_a_tool_that_exits_or_stops_iterating_only_fails(func):
    assert alone(func).run_call_sync(CALL, timeout=30).error.kind == "tool-failed"


class Photo(BaseModel):
    raw: bytes


@dataclass
class Point:
    x: float


class Unprintable:
    def __str__(self):
        raise ValueError


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (
            {"d": date(2026, 1, 2), "b": b"\xff"},
            '{"d": "2026-01-02", "b": "[binary data: 1 bytes]"}',
        ),
        (Photo(raw=b"\xff\xfe"), '{"raw": "[binary data: 2 bytes]"}'),
        (Point(float("nan")), '{"x": "nan"}'),
        ({(1, 2): {3}}, '{"[1, 2]": [3]}'),
        (circular(), '["[circular reference]"]'),
        (Unprintable(), "[Unprintable object]"),
        ([OSError("hunter2")], '["[OSError]"]'),
        ("bad \udc80 name", "bad ? name"),
        (None, "null"),
        (["a chart", aa.Image(b"png", "image/png")], "a chart\n[image: image/png, 3 bytes]"),
        (aa.File(b"%PDF", "application/pdf", "a.pdf"), "[file a.pdf: application/pdf, 4 bytes]"),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_any_value_has_a_text_and_a_json_event(value, text):
    events = EventLog()
    result = await alone(lambda: value, {"sink": events}).run_call(CALL)
    assert (result.value is value, result.text) == (True, text)
    json.dumps([event.data for event in events], allow_nan=False, ensure_ascii=False).encode()


async def test_retries_back_off_and_keep_the_idempotency_key():
    waits, keys = [], []

    async def sleep(seconds):
        waits.append(seconds)

    async def flaky(items: list[int], ctx: aa.ToolContext):
        keys.append(ctx.idempotency_key)
        if len(keys) < 4:
            items.clear()
            raise ConnectionError
        return items

    options = {"sleep": sleep, "rng": lambda: 0.5, "backoff": Backoff(base_s=1, max_s=3)}
    assert await alone(flaky, options, retries=3).run("t", {"items": [1]}) == [1]
    assert (waits, len(set(keys))) == ([1, 2, 3], 1)


class Busy(aa.ToolError):
    retryable = True


@pytest.mark.parametrize(
    ("options", "error", "attempts"),
    [
        ({}, OSError(), 3),
        ({"effects": "write"}, OSError(), 1),
        ({"effects": "write", "idempotent": True}, OSError(), 3),
        ({"effects": "destructive"}, Busy("not started"), 3),
    ],
)
async def test_a_write_is_never_retried_blindly(options, error, attempts):
    def act():
        raise error

    executor = alone(act, {"backoff": Backoff(base_s=0)}, retries=2, **options)
    assert (await executor.run_call(CALL)).attempts == attempts


async def test_a_failing_result_function_does_not_repeat_the_tool():
    result = await alone(lambda: 0, retries=2, result=lambda value: 1 / value).run_call(CALL)
    assert (result.attempts, "result= function failed" in result.text) == (1, True)


async def test_a_sync_tool_times_out_while_it_still_blocks():
    release = threading.Event()
    try:
        result = await alone(lambda: release.wait(60), timeout=0.01).run_call(CALL)
    finally:
        release.set()
    assert (result.error.kind, "may still finish" in result.text) == ("tool-timeout", True)


async def test_a_tools_own_timeout_error_is_a_failure_and_not_its_timeout():
    async def call_out():
        raise TimeoutError

    assert (await alone(call_out, timeout=60).run_call(CALL)).error.kind == "tool-failed"


async def test_sync_tools_hooks_and_rules_leave_the_loop_free_and_keep_context_variables():
    tenant, loop, seen = ContextVar("tenant"), asyncio.get_running_loop(), []

    def needs_the_loop(*_):
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(30)
        seen.append(tenant.get())

    class Slow(aa.Hook):
        before_tool = needs_the_loop

    tenant.set("a")
    rule = lambda call, ctx: bool(needs_the_loop())  # noqa: E731
    await alone(lambda: needs_the_loop(), {"hooks": [Slow()]}, confirm=rule).run("t")
    assert seen == ["a", "a", "a"]
    assert alone(lambda: tenant.get()).run_sync("t") == "a"


async def test_progress_and_inner_calls_are_traced_under_their_call(shop):
    @shop.registry.tool
    def outer(ctx: aa.ToolContext) -> str:
        """Report, then call another tool."""
        assert current_context() is ctx
        ctx.progress(1, 2, "half")
        return executor.run_sync("status", {"order": "A"})

    events = EventLog()
    executor = aa.Executor(shop.registry, sink=events)
    result = await executor.run_call(aa.ToolCall(name="outer"))
    start, progress, inner, _, finish = events.events
    assert progress.data == {"done": 1, "total": 2, "message": "half"}
    assert start.call_id == progress.call_id == inner.parent_id == finish.call_id == result.call_id
    assert len({event.run_id for event in events}) == 1
    assert all(REQUIRED_DATA[event.type] <= set(event.data) for event in events)


async def test_a_broken_sink_or_ledger_does_not_fail_the_call(caplog):
    class Broken:
        def emit(self, *_):
            raise OSError("hunter2")

        record = entries = total_usd = emit

    events = EventLog()
    executor = alone(lambda: 1, {"sink": Broken(), "ledger": Broken()})
    executor.add_sink(events)
    assert (await executor.run("t"), len(events.events)) == (1, 2)
    assert ("OSError" in caplog.text, "hunter2" in caplog.text) == (True, False)


async def test_a_contexts_own_sink_hears_the_call_beside_the_executors(shop):
    own, everyone = EventLog(), EventLog()
    with use_context(aa.ToolContext("r", sink=own)):
        await aa.Executor(shop.registry, sink=everyone).run("status", {"order": "A"})
    assert [event.run_id for event in own] == ["r", "r"]
    assert own.events == everyone.events


async def test_a_frameworks_control_flow_passes_through_untouched():
    class GraphBubbleUp(Exception): ...

    class Interrupt(GraphBubbleUp): ...

    class Pause(Exception): ...

    register_control_flow(Pause)
    for signal in (Interrupt(), Pause(), ExceptionGroup("", [Pause()])):

        def steer(signal=signal):
            raise signal

        with pytest.raises(type(signal)) as raised:
            await alone(lambda: steer(), retries=3).run_call(CALL)
        assert raised.value is signal


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"hooks": [print]}, "subclass Hook"),
        ({"hooks": [aa.LoggingHook]}, r"write LoggingHook\(\)"),
        ({"sink": print}, "CallbackEventSink"),
        ({"cache": {}}, "get, set, delete"),
        ({"ledger": aa.Ledger}, r"write Ledger\("),
        ({"limits": 5}, "RunLimits"),
        ({"policy": "policy.yaml"}, "check"),
        ({"registry": [print]}, "Registry"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_fix(options, fix):
    with pytest.raises(errors.ConfigError, match=fix):
        aa.Executor(**options)


def test_errors_survive_a_task_queues_pickling(shop):
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
    for name, arguments in [("refund", {"order": "A"}), ("refund", {}), ("nothing", {})]:
        error = executor.run_call_sync(aa.ToolCall(name=name, arguments=arguments)).exception
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


async def test_a_write_is_not_retried_because_a_tool_that_it_called_was_busy(shop):
    def notify():
        raise Busy("try later")

    async def pay():
        shop.done.append("paid")
        await executor.run("notify")

    executor = alone(pay, {"backoff": Backoff(base_s=0)}, effects="write", retries=2)
    executor.registry.wrap(notify, description="Notify.")
    assert (not (await executor.run_call(CALL)).ok, shop.done) == (True, ["paid"])


async def test_different_calls_under_one_id_have_different_idempotency_keys():
    def key(n: int, ctx: aa.ToolContext) -> str:
        return ctx.idempotency_key

    keys = [await alone(key).run("t", {"n": n}, aa.ToolContext("r", "c0")) for n in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]
