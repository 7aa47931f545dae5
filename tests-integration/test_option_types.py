"""The `TypedDict` of a function's `**options` mirrors the callable that they are handed to."""

import inspect
from importlib import import_module

import pytest

# The function, what it hands on to, and the keywords that it supplies itself.
FORWARDERS = [
    ("server:create_app", "server:ToolService", ()),
    ("agents:BaseAgent.stream", "agents:BaseAgent.run", ("on_text",)),
    ("agents:Skills.load", "agents:Skills", ("skills",)),
    ("evals.advisor:advise", "evals:run_eval", ()),
    ("integrations.adk:compile_flow", "flow:FlowRunner", ()),
    ("integrations.langgraph:compile_flow", "flow:FlowRunner", ()),
    (
        "integrations.ag_ui:AGUIRun.loop",
        "exec:run_tool_loop",
        ("messages", "executor", "ctx", "run_id", "on_text", "on_event"),
    ),
]


def found(reference):
    module, names = reference.split(":")
    thing = import_module(f"agent_adapter.{module}")
    for name in names.split("."):
        thing = getattr(thing, name)
    return thing


@pytest.mark.parametrize(("function", "target", "supplied"), FORWARDERS)
def test_the_options_are_the_targets_other_keywords_with_their_types(function, target, supplied):
    function = inspect.unwrap(found(function))
    *own, options = inspect.signature(function).parameters.values()
    typed = function.__globals__[options.annotation.removeprefix("Unpack[").removesuffix("]")]
    taken = {*supplied, *(parameter.name for parameter in own)}
    assert {name: hint.__forward_arg__ for name, hint in typed.__annotations__.items()} == {
        name: parameter.annotation
        for name, parameter in inspect.signature(found(target)).parameters.items()
        if name not in taken and not name.startswith("_")
    }
