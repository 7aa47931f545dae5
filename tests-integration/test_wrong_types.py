"""Each argument of the main callables, given a value of a type that it does not take."""

import inspect

import pytest

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.errors import ConfigError
from agent_adapter.policy import load_policy

MODEL = aa.CallableModel(lambda request: "done")
ASKED = [aa.Message(role="user", content="Hi")]
EXECUTOR = aa.Executor(aa.Registry())


def double(n: int) -> int:
    """Double a number."""
    return n * 2


VALID = [
    (aa.Executor, {}),
    (EXECUTOR.derive, {}),
    (EXECUTOR.context, {}),
    (EXECUTOR.model, {"model": MODEL}),
    (EXECUTOR.resume, {"approval_id": "a"}),
    (aa.Registry, {}),
    (aa.Registry().subset, {}),
    (aa.build_spec, {"func": double}),
    (aa.wrap, {"func": double, "registry": aa.Registry()}),
    (aa.run_tool_loop, {"model": MODEL, "registry": aa.Registry(), "messages": ASKED}),
    (aa.govern, {"target": []}),
    (aa.Principal, {"id": "ana"}),
    (aa.RunLimits, {}),
    (aa.DeferredApproval, {"store": aa.MemoryApprovalStore()}),
    (aa.SQLiteApprovalStore, {"path": "approvals.db"}),
    (aa.MemoryCache, {}),
    (aa.Ledger, {}),
    (aa.BudgetHook, {"max_usd": 1}),
    (aa.FlowRunner, {"executor": EXECUTOR}),
    (Agent, {"name": "helper", "model": MODEL}),
    (Agent("helper", model=MODEL).run, {"input": "Hi"}),
    (load_policy, {"source": {}}),
]
NUMBERS_ARE_FINE = ("int", "float", "bool", "Estimate")


def wrong_arguments():
    for target, valid in VALID:
        for name, parameter in inspect.signature(target).parameters.items():
            members = str(parameter.annotation).split(" | ")
            if parameter.kind is not parameter.VAR_KEYWORD and not {"Any", "T"} & {*members}:
                wrong = ["x"] if set(NUMBERS_ARE_FINE) & {*members} else 7
                yield pytest.param(target, valid, name, wrong, id=f"{target.__qualname__}-{name}")


@pytest.mark.parametrize(("target", "valid", "name", "wrong"), [*wrong_arguments()])
async def test_the_error_is_ours_and_names_the_argument(
    target, valid, name, wrong, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(aa.AdapterError, match=name):
        if inspect.isawaitable(made := target(**valid | {name: wrong})):
            await made


def test_it_says_what_was_wanted_and_what_was_given():
    with pytest.raises(ConfigError, match="Executor: clock must be a function, got str"):
        aa.Executor(clock="monotonic")


def test_an_object_of_the_users_may_stand_in_for_a_class():
    class Tools:
        def __iter__(self):
            return iter([aa.build_spec(double)])

    assert aa.Registry(Tools()).names == ["double"]
