"""A sync caller's call starts in the caller's thread, and moves to the loop when it must wait."""

import asyncio
import os
import signal
import threading
from contextvars import ContextVar

import pytest

import agent_adapter as aa
from agent_adapter.errors import ApprovalDenied, ToolCancelled, ToolFailed, ToolTimeout
from agent_adapter.exec import PolicyBase
from agent_adapter.runtime import current_context
from agent_adapter.tracing import EventLog, RequiredSink

REQUEST = ContextVar("request", default="")


def where() -> int:
    """Say which thread this is."""
    return threading.get_ident()


def executor_of(func=where, options=None, **settings):
    tools = aa.Registry()
    tools.wrap(func, name="tool", **options or {})
    return aa.Executor(tools, **settings)


class Rule(PolicyBase):
    needs_loop = False

    def __init__(self, check):
        self.check = check


class Slow(RequiredSink):
    def emit(self, event, /):
        pass

    async def ready(self):
        await asyncio.sleep(0.001)


class Waiting(aa.Hook):
    async def after_tool(self, inv, value):
        await asyncio.sleep(0.001)


def test_a_call_with_nothing_to_wait_for_stays_in_the_callers_thread():
    executor = executor_of(policy=Rule(lambda inv: None), sink=(log := EventLog()))
    assert executor.run_sync("tool") == threading.get_ident()
    assert executor.run_call_sync(aa.ToolCall(name="tool")).value == threading.get_ident()
    assert [event.type for event in log] == ["tool.start", "tool.finish"] * 2


def asks(inv):
    inv.require_approval("it is large")


def approving():
    async def approve(request):
        await asyncio.sleep(0.001)
        return True

    return aa.CallbackApproval(approve)


@pytest.mark.parametrize(
    "make",
    [
        lambda: executor_of(options={"timeout": 5}),
        lambda: executor_of(options={"result": int}),
        lambda: executor_of(options={"confirm": True}, approval=approving()),
        lambda: executor_of(policy=Rule(asks), approval=approving()),
        lambda: executor_of(policy=Rule(lambda inv: asyncio.sleep(0.001))),
        lambda: executor_of(hooks=[Waiting()]),
        lambda: executor_of(sink=Slow()),
        lambda: executor_of(state="memory://"),
    ],
    ids=["timeout", "result", "confirm", "asked", "async policy", "hook", "audit log", "store"],
)
def test_a_call_that_waits_moves_to_the_loop(make):
    executor = make()
    for _ in range(2):
        assert executor.run_sync("tool") not in (None, threading.get_ident())


def test_a_policy_finds_a_loop_unless_it_says_that_it_needs_none():
    class Own(PolicyBase):
        def check(self, inv, /):
            loops.append(asyncio.get_running_loop())

    loops = []
    executor_of(policy=Own()).run_sync("tool")
    assert len(loops) == 1


def test_a_call_that_a_policy_holds_does_not_run_without_a_port():
    ran = []
    executor = executor_of(lambda: ran.append(1), {"description": "Note it."}, policy=Rule(asks))
    with pytest.raises(ApprovalDenied):
        executor.run_sync("tool")
    assert ran == []


def test_what_a_sync_tool_returns_is_awaited_on_the_loop_inside_the_same_call():
    async def later(ctx):
        await asyncio.sleep(0.001)
        return current_context() is ctx, REQUEST.get()

    def wrapper(ctx: aa.ToolContext):
        """Hand back a coroutine."""
        return later(ctx)

    token = REQUEST.set("r1")
    try:
        assert executor_of(wrapper).run_sync("tool") == (True, "r1")
    finally:
        REQUEST.reset(token)


def test_a_tools_context_variables_do_not_reach_its_caller():
    executor_of(lambda: bool(REQUEST.set("r1")), {"description": "Set it."}).run_sync("tool")
    assert (REQUEST.get(), current_context()) == ("", None)


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (StopIteration, ToolFailed),
        (SystemExit, ToolFailed),
        (asyncio.CancelledError, ToolCancelled),
        (KeyboardInterrupt, KeyboardInterrupt),
        (ToolTimeout, ToolTimeout),
    ],
)
def test_a_call_that_raises_in_the_callers_thread_still_gets_an_outcome(raised, seen):
    def failing():
        """Fail."""
        raise raised

    with pytest.raises(seen):
        executor_of(failing, sink=(log := EventLog())).run_sync("tool")
    assert [event.type for event in log] == ["tool.start", "tool.error"]


def test_a_tool_can_run_a_loop_of_its_own_whether_or_not_its_caller_has_one():
    def own_loop():
        """Run a loop."""
        return asyncio.run(asyncio.sleep(0, "done"))

    async def in_a_notebook():
        return executor.run_sync("tool")

    executor = executor_of(own_loop)
    assert executor.run_sync("tool") == asyncio.run(in_a_notebook()) == "done"


def test_ctrl_c_cancels_a_call_that_has_moved_to_the_loop():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")
    cancelled = threading.Event()

    async def endless():
        """Never end."""
        try:
            while True:
                await asyncio.sleep(0.05)
                os.kill(os.getpid(), signal.SIGUSR1)
        finally:
            cancelled.set()

    def interrupt(*_):
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            executor_of(endless).run_sync("tool")
        assert cancelled.wait(10)
    finally:
        signal.signal(signal.SIGUSR1, before)


class TimeLimit(Exception):
    pass


@pytest.mark.parametrize("raised", [SystemExit, TimeLimit])
@pytest.mark.parametrize("named", [True, False])
def test_what_a_signal_handler_raises_is_the_callers_and_not_a_failure_of_the_tool(raised, named):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")

    def stop(*_):
        raise raised

    def slow():
        """Be running when the signal comes."""
        signal.raise_signal(signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, (lambda number, frame: stop()) if named else stop)
    try:
        with pytest.raises(raised):
            executor_of(slow, sink=(log := EventLog())).run_call_sync(aa.ToolCall(name="tool"))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert [event.data.get("status") for event in log] == [None, "cancelled"]
