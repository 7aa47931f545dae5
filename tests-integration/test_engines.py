import asyncio
import base64
import os
import runpy
import signal
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError, FlowError
from agent_adapter.flow import DurableFlows, FlowStepReport, RunIdentity

WORKER = Path(__file__).with_name("engine_flows.py")
shared = SimpleNamespace(**runpy.run_path(WORKER))
ALL_EFFECTS = sorted(name for _, state in shared.EXPECTED.values() for name in state.done)
ORDER_STATE = shared.EXPECTED["order"][1]


@pytest.fixture
def site(tmp_path):
    return shared.Site(tmp_path)


def ending(report):
    return report.status, shared.State(**report.state)


async def test_the_flows_end_as_expected_on_the_runner(site):
    runner = aa.FlowRunner(site.executor)
    for name, expected in shared.EXPECTED.items():
        result = await runner.run(shared.FLOWS[name])
        while result.status == "paused":
            await site.review()
            result = await runner.resume(shared.FLOWS[name], result.checkpoint)
        assert (result.status, result.state) == expected
    assert site.effects() == ALL_EFFECTS


async def test_the_flows_end_the_same_on_temporal_whose_history_has_no_arguments(site, temporal):
    from temporalio.worker import Replayer

    from agent_adapter.integrations import temporal as engine

    async with engine.flow_worker(temporal, site.durable(), task_queue="q"):
        for name, expected in shared.EXPECTED.items():
            options = {"run_id": name, "task_queue": "q", "identity": RunIdentity(user_id="u1")}
            handle = await engine.start_flow(temporal, name, shared.State(), **options)
            if name == "order":
                while (waiting := await engine.pending(handle)) is None:
                    await asyncio.sleep(0)
                await engine.notify(handle, waiting.approval_id)  # a notice alone decides nothing
                assert (await engine.pending(handle), waiting.node, site.effects()) == (
                    waiting,
                    "open",
                    [],
                )
            report = await site.review_until(
                engine.result(handle), lambda id, h=handle: engine.notify(h, id)
            )
            assert ending(report) == expected
            await engine.notify(handle, "late", wait=False)
            history = await handle.fetch_history()
            assert b"acct-secret" not in b"".join(e.SerializeToString() for e in history.events)
            await Replayer(workflows=[engine.flow_workflow()]).replay_workflow(history)
        with pytest.raises(FlowError, match="flow-error"):
            await engine.result(
                await engine.start_flow(temporal, "broken", {}, run_id="b", task_queue="q")
            )
    assert site.effects() == ALL_EFFECTS


async def test_a_flow_survives_the_kill_of_a_temporal_worker(site, temporal, tmp_path):
    from agent_adapter.integrations import temporal as engine

    (wish := tmp_path / "kill").touch()
    command = (
        sys.executable,
        WORKER,
        "temporal",
        tmp_path,
        temporal.service_client.config.target_host,
    )
    exits = []

    async def supervise():
        while True:
            worker = await asyncio.create_subprocess_exec(
                *command, env=os.environ | {"KILL_FILE": str(wish)}
            )
            try:
                exits.append(await worker.wait())
            finally:
                with suppress(ProcessLookupError):
                    worker.kill()
                await worker.wait()

    supervisor = asyncio.create_task(supervise())
    try:
        handle = await engine.start_flow(
            temporal, "order", {}, run_id="r", task_queue="kill", heartbeat_s=3
        )
        report = await site.review_until(
            engine.result(handle), lambda id: engine.notify(handle, id, wait=False)
        )
    finally:
        supervisor.cancel()
        await asyncio.wait([supervisor])
    assert (exits, ending(report)) == ([-signal.SIGKILL], ("done", ORDER_STATE))
    assert site.effects() == sorted(ORDER_STATE.done)


async def test_a_state_too_large_for_temporal_fails_at_once(site, temporal):
    from agent_adapter.integrations import temporal as engine

    flow = aa.Flow("grow", state=shared.State)
    flow.node("n", lambda state: {"names": ["x" * state.count]}).end("n")
    flows = DurableFlows(aa.FlowRunner(site.executor, **site.kept()), [flow])

    async def grown(**state):
        run_id = f"grow-{state.get('count')}"
        handle = await engine.start_flow(temporal, "grow", state, run_id=run_id, task_queue="big")
        return (await engine.result(handle)).state["names"]

    async with engine.flow_worker(temporal, flows, task_queue="big"):
        assert await grown(count=2**21 - 2000) == ["x" * (2**21 - 2000)]
        with pytest.raises(FlowError, match=r"is done .* holds 2,097,152"):
            await grown(count=2**21)
        with pytest.raises(ConfigError, match=r"first state .* holds 2,097,152"):
            await grown(names=["x" * 2**21])


async def test_a_notice_waits_its_turn_when_temporal_has_too_many_updates():
    from temporalio.service import RPCError, RPCStatusCode

    from agent_adapter.integrations import temporal as engine

    sent = []

    async def execute_update(name, notice):
        sent.append(notice)
        if len(sent) == 1:
            raise RPCError("too many in flight", RPCStatusCode.RESOURCE_EXHAUSTED, b"")

    await engine.notify(SimpleNamespace(execute_update=execute_update), "a")
    assert sent == [{"approval_id": "a"}] * 2


async def test_a_huge_question_and_endless_times_hang_no_temporal_run(temporal):
    from agent_adapter.integrations import temporal as engine

    async def advance(flow, run_id, state, identity):
        if state is None:
            return FlowStepReport(run_id=run_id, flow=flow, status="done")
        asked = engine.PendingApproval(approval_id="a", kind="question", tool="t", hint="x" * 2**21)
        return FlowStepReport(run_id=run_id, flow=flow, status="paused", pending=asked)

    times = {"step_timeout_s": 1e18, "poll_s": 1e18}
    async with (
        engine.flow_worker(temporal, SimpleNamespace(advance=advance), task_queue="ask"),
        asyncio.timeout(30),
    ):
        handle = await engine.start_flow(temporal, "f", {}, run_id="ask", task_queue="ask", **times)
        while (waiting := await engine.pending(handle)) is None:
            await asyncio.sleep(0)
        await engine.notify(handle, "a")
        assert (len(waiting.hint), (await engine.result(handle)).status) == (10_000, "done")


async def test_a_workflow_that_goes_on_as_new_still_says_what_it_waits_for(temporal):
    from temporalio.worker import Worker

    from agent_adapter.integrations import temporal as engine

    asked = engine.PendingApproval(approval_id="a", kind="tool", tool="t")
    request = {"paused": True, "pending": asked.model_dump(), "step_timeout_s": 9, "heartbeat_s": 9}
    async with Worker(temporal, task_queue="new", workflows=[engine.flow_workflow()]):
        handle = await temporal.start_workflow(engine.WORKFLOW, request, id="new", task_queue="new")
        assert await engine.pending(handle) == asked
        await handle.terminate()


@pytest.mark.parametrize("bad", [{"step_timeout_s": 0}, {"heartbeat_s": None}, {"poll_s": "60"}])
async def test_a_time_that_would_hang_a_temporal_workflow_is_refused(bad):
    from agent_adapter.integrations import temporal as engine

    with pytest.raises(ConfigError, match=next(iter(bad))):
        await engine.start_flow(SimpleNamespace(), "order", {}, run_id="r", task_queue="q", **bad)


@pytest.mark.parametrize("version", ["1", "2"], ids=["restart", "deploy"])
def test_the_flows_end_the_same_on_dbos_after_a_kill(site, run, tmp_path, monkeypatch, version):
    (wish := tmp_path / "kill").touch()
    monkeypatch.setenv("KILL_FILE", str(wish))
    command = (sys.executable, WORKER, "dbos", tmp_path, *shared.FLOWS)
    run(*command, expect=-signal.SIGKILL)
    assert "pay" in site.effects() and "close" not in site.effects()

    with closing(sqlite3.connect(tmp_path / "dbos.db")) as db, db:  # as after many restarts
        assert db.execute("UPDATE workflow_status SET recovery_attempts = 500").rowcount

    monkeypatch.setenv("VERSION", version)
    *reports, failure = run(*command).splitlines()
    assert [ending(FlowStepReport.model_validate_json(r)) for r in reports] == list(
        shared.EXPECTED.values()
    )
    assert ("flow-error" in failure, site.effects()) == (True, ALL_EFFECTS)

    history = b""
    with closing(sqlite3.connect(tmp_path / "dbos.db")) as db:
        for (table,) in db.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table'"
        ).fetchall():
            for cell in (str(cell) for row in db.execute(f"SELECT * FROM {table}") for cell in row):
                history += cell.encode()
                with suppress(ValueError):
                    history += base64.b64decode(cell)
    assert (b"gave-up" in history, b"acct-secret" in history) == (True, False)
