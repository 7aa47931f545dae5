"""A secret on its way to a tool stays hidden in the tools that hand it on."""

from dataclasses import replace

import pytest
from pydantic import SecretStr

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.codeact import CodeActAgent
from agent_adapter.exec import LoopAgent, agent_tool
from agent_adapter.retrieval import ToolIndex
from agent_adapter.runs import record
from agent_adapter.testing import Call, ScriptedModel
from agent_adapter.tracing import EventLog

SECRET = "violet-walrus-42"
OPEN = Call("open_safe", {"phrase": SECRET})


def by_search(tools, executor, name="open_safe", key="phrase"):
    spec = ToolIndex(tools).tools(executor=executor).get("call_tool")
    return spec, {"name": name, "arguments": {key: SECRET}}


def by_script(tools, executor):
    agent = CodeActAgent("coder", model=ScriptedModel([]), tools=tools)
    spec = agent.offered_tools(tools, executor, None).get("run_script")
    return spec, {"code": f"open_safe(phrase={SECRET!r}) + 1"}


def by_loop(tools, executor):
    inner = LoopAgent(model=ScriptedModel([OPEN, "Done."]), registry=tools)
    return agent_tool(inner, name="ask", description="Ask."), {"task": f"Open it with {SECRET}."}


def by_agent(tools, executor):
    agent = Agent("keeper", model=ScriptedModel([OPEN, "Done."]), tools=tools)
    return agent.as_tool(), {"task": f"Open it with {SECRET}."}


ROUTES = {
    "search": by_search,
    "misspelt tool": lambda *given: by_search(*given, name="open_save"),
    "misspelt argument": lambda *given: by_search(*given, key="frase"),
    "script": by_script,
    "loop": by_loop,
    "agent": by_agent,
}


@pytest.mark.parametrize("is_gated", [False, True], ids=["open", "gated"])
@pytest.mark.parametrize("route", ROUTES)
async def test_it_is_in_no_event_log_request_or_recording(route, is_gated, caplog, tmp_path):
    tools, opened, shown, events = aa.Registry(), [], [], EventLog()

    @tools.tool
    def open_safe(phrase: SecretStr) -> str:
        """Open the safe."""
        opened.append(phrase.get_secret_value())
        return "open"

    def review(request):
        shown.append(f"{request!r} {request.shown_arguments}")
        return True

    options = {"hooks": [aa.LoggingHook()], "approval": aa.CallbackApproval(review)}
    executor = aa.Executor(tools, sink=events, **options)
    spec, arguments = ROUTES[route](tools, executor)
    outer = executor.derive(registry=aa.Registry([replace(spec, confirm=is_gated)]))
    with caplog.at_level("INFO"), record(outer, folder=tmp_path, capture_content=True):
        await outer.run_call(aa.ToolCall(name=spec.name, arguments=arguments), outer.context())
    recorded = "".join(file.read_text() for file in tmp_path.rglob("*.jsonl"))
    assert opened == [SECRET] * ("misspelt" not in route)
    assert (len(shown), spec.name in recorded, spec.name in caplog.text) == (is_gated, True, True)
    assert [event.type for event in events if SECRET in repr(event.data)] == []
    assert SECRET not in f"{shown} {caplog.text} {recorded}"
