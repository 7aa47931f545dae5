"""Each argument of each callable in the manual, given a value of a type that it does not take."""

import importlib
import inspect
import re
from functools import cache
from pathlib import Path
from unittest import mock

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.agents import Agent, MemoryThreadStore
from agent_adapter.context import CompressionPolicy
from agent_adapter.errors import ConfigError
from agent_adapter.review import Grants, Pauses
from agent_adapter.state import MemoryStateStore

ROOT = Path(__file__).parent.parent
MODEL = aa.CallableModel(lambda request: "done")
EXECUTOR = aa.Executor(aa.Registry())
AGENT = Agent("helper", model=MODEL)
METHODS = [EXECUTOR.derive, EXECUTOR.context, EXECUTOR.model, EXECUTOR.resume, AGENT.run]
STORED = aa.Executor(aa.Registry(), state=MemoryStateStore())
METHODS += [aa.Registry().subset, aa.Ledger().summary, MemoryThreadStore().delete]
METHODS += [Grants(STORED).revoke, Pauses(STORED).unpause, aa.FlowRunner(EXECUTOR).status]
APART = {"camel", "crewai", "semantic-kernel"}  # each needs an environment of its own
TAKE_NUMBERS = {"int", "float", "bool", "ConfirmRule", "Estimate"}
OUTWARD = ("socket.socket.connect", "socket.socket.bind", "subprocess.Popen.__init__")

# The parts of plug-ins rely on a type checker, and so does what runs for every call or request.
KITS = re.compile(r"\.(authoring|base|cli|files|state|testing)\b")
UNCHECKED = {
    *("AGUIRun", "AuditEntry", "AutoGenCall", "Continued", "Credentials", "Event", "FlowResult"),
    *("GuardVerdict", "HandoffModel", "LLMInvocation", "NodeNotes", "PolicyChain", "PromptLayout"),
    *("StreamAssembler", "ToolContext", "ToolInvocation", "ToolNode", "ToolResult", "Verdict"),
    *("WireSchema", "admit", "anthropic_schema", "arguments_text", "build_chat_request"),
    *("build_responses_request", "compress_for", "compress_for_sync", "convert", "emit"),
    *("ended_early", "exit_loop", "finalise_output", "find_injections", "handle_envelope"),
    *("make_event", "make_response", "model_error", "node_executor", "node_model", "node_prompt"),
    *("normalise_usage", "openai_schema", "parse_chat_completion", "parse_response"),
    *("portability_problems", "redact", "run_function_calls", "run_sync", "safe_name"),
    *("thread_scope", "to_messages", "tool_message", "use_context"),
}
# A flow checks its nodes and routes, and reports all of their faults at once.
UNCHECKED |= {"Call", "Join", "Map", "Route"}


def double(n: int) -> int:
    """Double a number."""
    return n * 2


class Count(BaseModel):
    n: int = 0


BY_NAME = {
    "agents": [AGENT],
    "folder": ".",
    "messages": [aa.Message(role="user", content="Hi")],
    "models": [MODEL],
    "url": "https://tools.invalid",
}
BY_TYPE = {
    "ApprovalPort": aa.AutoDeny(),
    "ApprovalStore": aa.MemoryApprovalStore(),
    "CachePort": aa.MemoryCache(),
    "Callable": double,
    "CompressionPolicy": CompressionPolicy(model_max_tokens=1000),
    "Executor": EXECUTOR,
    "Flow": aa.Flow("count", state=Count).node("same", lambda state: {}).end("same"),
    "LLMPort": MODEL,
    "ToolSpec": aa.build_spec(double),
    "type": Count,
    "str": "x",
    "bytes": b"x",
    "int": 1,
    "float": 1.0,
    "Mapping": {},
    **dict.fromkeys(("Iterable", "Sequence"), ()),
}


def stand_in(parameter):
    kind = re.match(r"\w*", str(parameter.annotation))[0]
    other = aa.Registry() if kind == "Registry" else mock.MagicMock()
    return BY_NAME.get(parameter.name, BY_TYPE.get(kind, other))


def wrong_values(parameters):
    for parameter in parameters:
        members = set(str(parameter.annotation).split(" | "))
        is_open = any(member in ("Any", "object") or len(member) == 1 for member in members)
        if not is_open and not parameter.name.startswith("_"):
            yield parameter.name, object() if members & TAKE_NUMBERS else 7


async def error_of(target, parameters, /, **changed):
    given = {p.name: stand_in(p) for p in parameters if p.default is p.empty} | changed
    by_place = [given.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]
    try:
        if inspect.iscoroutine(made := target(*by_place, **given)):
            await made
    except Exception as error:
        return error


async def faults_of(target):
    every = inspect.signature(target).parameters.values()
    parameters = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    is_decorated = hasattr(target.__init__ if isinstance(target, type) else target, "__wrapped__")
    for name, wrong in wrong_values(parameters):
        error = await error_of(target, parameters, **{name: wrong})
        is_named = re.search(name.replace("_", "."), str(error)) or name == parameters[0].name
        if isinstance(error, aa.AdapterError) and not is_named and is_decorated:
            # It may refuse a stand-in before `checks_types` has its turn.
            is_named = isinstance(await error_of(target, parameters), aa.AdapterError)
        if not (isinstance(error, aa.AdapterError) and is_named):
            yield f"{target.__qualname__}({name}={wrong}) gives {error!r}"


@cache
def names_in_the_manual():
    pages = [*ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/examples/**/*.py")]
    return set(re.findall(r"(\w+)[(`]", "".join(page.read_text("utf-8") for page in pages)))


def callables_of(distribution):
    listed = (ROOT / f"packages/{distribution}/public_api.txt").read_text("utf-8")
    for module, name in re.findall(r"^([a-z0-9_.]+)\.(\w+)\(", listed, re.MULTILINE):
        if name in names_in_the_manual() - UNCHECKED and not KITS.search(module):
            target = getattr(importlib.import_module(module), name)
            is_data = isinstance(target, type) and issubclass(target, (Exception, BaseModel, tuple))
            if not is_data and not inspect.isabstract(target):
                yield target
    yield from METHODS if distribution == "core" else ()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from importing Graphiti
@pytest.mark.parametrize(
    "distribution", sorted({file.parent.name for file in ROOT.glob("*/*/public_api.txt")} - APART)
)
async def test_the_error_is_ours_and_names_the_argument(distribution, tmp_path, monkeypatch):
    targets = set(callables_of(distribution))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AA_AUDIT_KEY", "k" * 32)
    for outward in OUTWARD:
        monkeypatch.setattr(outward, mock.Mock(side_effect=PermissionError(outward)))
    faults = [fault for target in targets async for fault in faults_of(target)]
    assert not faults, "\n".join(faults)


def test_it_says_what_was_wanted_and_what_was_given():
    with pytest.raises(ConfigError, match="Executor: clock must be a function, got str"):
        aa.Executor(clock="monotonic")


def test_an_object_of_the_users_may_stand_in_for_a_class():
    class Tools:
        def __iter__(self):
            return iter([aa.build_spec(double)])

    assert aa.Registry(Tools()).names == ["double"]
