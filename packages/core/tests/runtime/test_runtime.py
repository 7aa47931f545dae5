import asyncio
import logging
import stat
import subprocess
import sys
import threading
from contextvars import ContextVar

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError, ToolUsageError
from agent_adapter.hooks import redact
from agent_adapter.runtime import LoopLocal, LoopRunner, current_context, use_context
from agent_adapter.tracing import CallbackEventSink, EventLog, LoggingSink, make_event


async def running_loop():
    return asyncio.get_running_loop()


async def test_run_sync_works_where_a_loop_already_runs():
    tenant = ContextVar("tenant")
    tenant.set("a")

    async def read():
        return tenant.get()

    assert aa.run_sync(read) == "a"
    assert aa.run_sync(running_loop()) is not asyncio.get_running_loop()


def test_a_timeout_cancels_the_work_and_does_not_wait_for_a_stuck_tool():
    registry, release = aa.Registry(), threading.Event()
    registry.wrap(lambda: release.wait(600), name="stuck", description="Block.")
    executor = aa.Executor(registry)
    try:
        with pytest.raises(TimeoutError, match=r"0\.01 s"):
            aa.run_sync(executor.run("stuck"), timeout=0.01)
        with pytest.raises(TimeoutError):
            executor.run_sync("stuck", timeout=0.01)
    finally:
        release.set()


def test_work_that_is_not_async_is_refused():
    with pytest.raises(ToolUsageError, match="awaitable"):
        aa.run_sync(lambda: 5)


def test_a_runner_keeps_one_loop_even_after_work_that_exits():
    async def leave():
        raise SystemExit

    with LoopRunner() as runner:
        loop = runner.run(running_loop)
        with pytest.raises(SystemExit):
            runner.run(leave)
        assert runner.run(running_loop) is loop
    assert loop.is_closed()


def test_each_loop_has_its_own_value_which_is_closed_with_it():
    closed = []

    async def close(value):
        closed.append(value)

    local = LoopLocal(object, close=close)

    async def twice():
        assert local.get() is local.get()
        return local.get()

    first, second = aa.run_sync(twice), asyncio.run(twice())
    assert (first is second, closed) == (False, [first, second])


async def test_a_context_reaches_child_tasks_and_ends_with_its_block():
    async def read():
        return current_context()

    with use_context(aa.ToolContext("r")) as ctx:
        assert await asyncio.create_task(read()) is ctx
    assert current_context() is None


def test_secret_names_are_masked_at_any_depth_in_any_spelling():
    value = {"X-Api-Key": 1, "in": [{"accessToken": 2, "max_tokens": 3}], "author": 4}
    assert redact(value) == {
        "X-Api-Key": "***",
        "in": [{"accessToken": "***", "max_tokens": 3}],
        "author": 4,
    }
    assert value["X-Api-Key"] == 1
    assert redact({"ssn": 1, "token": 2}, ["SSN"]) == {"ssn": "***", "token": 2}


def test_an_event_takes_its_ids_from_the_context():
    event = make_event("custom.step", aa.ToolContext("r", "outer"), call_id="inner", n=1)
    assert (event.run_id, event.call_id, event.parent_id, event.data) == (
        "r",
        "inner",
        "outer",
        {"n": 1},
    )
    with pytest.raises(ConfigError, match=r"custom\.step"):
        make_event("step")


def test_sinks_are_bounded_and_never_raise():
    log = EventLog(max_events=2)
    for n in range(3):
        log.emit(make_event("custom.n", n=n))
        CallbackEventSink(lambda event: 1 / 0).emit(make_event("custom.n"))
    assert [event.data["n"] for event in log] == [1, 2]


@pytest.mark.parametrize(
    ("level", "capture", "shown"),
    [(logging.DEBUG, True, True), (logging.DEBUG, False, False), (logging.INFO, True, False)],
)
def test_content_is_logged_only_on_request_and_at_debug(level, capture, shown, caplog):
    caplog.set_level(logging.DEBUG)
    LoggingSink(level=level, capture_content=capture).emit(make_event("custom.x", result="diary"))
    assert ("custom.x" in caplog.text, "diary" in caplog.text) == (True, shown)


def test_one_call_sends_the_logs_to_stderr_or_a_private_file(python, tmp_path):
    process = python("""
        import sys
        import agent_adapter as aa
        sys.stderr = sys.stdout
        aa.wrap(lambda: 1, name="one", description="One.")
        executor = aa.Executor(hooks=[aa.LoggingHook()])
        for path in (None, None, "tools.log"):
            aa.enable_logging(path)
            executor.run_sync("one")
    """)
    assert process.communicate()[0].count("tool.finish") == 2
    assert (tmp_path / "tools.log").read_text().count("tool.finish") == 1
    assert stat.S_IMODE((tmp_path / "tools.log").stat().st_mode) == 0o600


def test_a_process_whose_sync_calls_used_threads_exits_quietly():
    program = """
import asyncio
from agent_adapter.runtime import LoopRunner
LoopRunner().run(lambda: asyncio.to_thread(int))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
