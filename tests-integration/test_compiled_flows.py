import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_adapter.errors import FlowError
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.integrations.base import FlowCompiler

shared = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("engine_flows.py")))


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
    site, options = shared.Site(tmp_path), {}
    if durable:
        options = {
            "checkpoints": SQLiteCheckpointStore(site.database),
            "checkpoint_key": shared.KEY,
        }
    for name, expected in shared.EXPECTED.items():
        result = await run_on(site, shared.FLOWS[name], **options)
        assert (result.status, result.state) == expected
    with pytest.raises(FlowError) as failure:
        await run_on(site, shared.broken, **options)
    assert (failure.value.node, type(failure.value.__cause__)) == ("n", KeyError)
    assert "acct-secret" not in str(failure.value) + caplog.text
    assert site.effects() == sorted(n for _, state in shared.EXPECTED.values() for n in state.done)
