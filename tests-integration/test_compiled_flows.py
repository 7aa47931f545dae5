import runpy
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter.errors import FlowError
from agent_adapter.integrations.base import FlowCompiler

WORKER = Path(__file__).with_name("engine_flows.py")
shared = SimpleNamespace(**runpy.run_path(WORKER))
ORDER_STATE = shared.EXPECTED["order"][1]


async def on_langgraph(site, flow, **options):
    from langgraph.checkpoint.memory import InMemorySaver

    from agent_adapter.integrations.langgraph import INTEGRATION, run_compiled

    assert isinstance(INTEGRATION, FlowCompiler)
    graph = INTEGRATION.compile_flow(flow, executor=site.executor, **options)
    app, config = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "t"}}
    result = await run_compiled(app, {}, config)
    while result.status == "paused":
        assert await site.review()
        result = await run_compiled(app, None, config)
    return result


async def on_adk(site, flow, **options):
    from agent_adapter.integrations.adk import INTEGRATION, resume_message, run_workflow

    assert isinstance(INTEGRATION, FlowCompiler)
    workflow = INTEGRATION.compile_flow(flow, executor=site.executor, **options)
    result = await run_workflow(workflow, {})
    while result.status == "paused":
        assert await site.review()
        result = await run_workflow(workflow, resume_message(result.pending.approval_id, None))
    return result


@pytest.mark.parametrize("durable", [False, True], ids=["in-the-framework", "durable"])
@pytest.mark.parametrize("run_on", [on_langgraph, on_adk])
async def test_the_flows_end_as_expected_with_each_effect_once(run_on, durable, tmp_path, caplog):
    site = shared.Site(tmp_path)
    options = site.kept() if durable else {}
    for name, expected in shared.EXPECTED.items():
        result = await run_on(site, shared.FLOWS[name], **options)
        assert (result.status, result.state) == expected
    with pytest.raises(FlowError) as failure:
        await run_on(site, shared.broken, **options)
    assert (failure.value.node, type(failure.value.__cause__)) == ("n", KeyError)
    assert "acct-secret" not in str(failure.value) + caplog.text
    assert site.effects() == sorted(n for _, state in shared.EXPECTED.values() for n in state.done)


@pytest.fixture
def killed(run, tmp_path, monkeypatch):
    """`killed(engine)` is a site whose worker died just after an approved call had run."""

    def kill(engine, *arguments):
        (tmp_path / "kill").touch()
        monkeypatch.setenv("KILL_FILE", str(tmp_path / "kill"))
        run(sys.executable, WORKER, engine, tmp_path, *arguments, expect=-signal.SIGKILL)
        site = shared.Site(tmp_path)
        assert "pay" in site.effects() and "close" not in site.effects()
        return site

    return kill


async def test_langgraph_goes_on_after_a_kill_once_the_lease_ends(killed, run, eventually):
    site = killed("langgraph", "new")
    (head,) = await site.kept()["checkpoints"].list()
    await eventually(lambda: time.time() > head.lease_until)
    printed = run(sys.executable, WORKER, "langgraph", site.file.parent)
    assert shared.State.model_validate_json(printed) == ORDER_STATE
    assert site.effects() == sorted(ORDER_STATE.done)


async def test_the_runner_recovers_a_run_that_was_killed_in_adk(killed):
    site = killed("adk")
    (head,) = await site.kept()["checkpoints"].list()
    runner = aa.FlowRunner(site.executor, **site.kept())
    result = await runner.recover(shared.order, head.run_id)
    assert (result.state, site.effects()) == (ORDER_STATE, sorted(ORDER_STATE.done))
