"""A flow as a `StateGraph`."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command
from pydantic import BaseModel
from typing_extensions import TypedDict

from agent_adapter import DeferredApproval, Executor
from agent_adapter.authoring import checks_types, checks_types_except
from agent_adapter.errors import ConfigError, FlowCompileError, FlowError, ToolUsageError
from agent_adapter.exec import default_executor
from agent_adapter.exec.checkpoints import CheckpointStore
from agent_adapter.flow import Flow, FlowGraph, FlowResult, RunnerOptions
from agent_adapter.integrations.base.flows import CompiledFlow

from ._approval import LangGraphApproval
from ._calls import sync_loop
from ._execution import TARGET
from ._flow_nodes import ASKS_AGAIN, BEGIN, SAVED, STATUS, STEP, WAIT, FlowNodes, State, next_node

if TYPE_CHECKING:
    from agent_adapter.models import LLMPort

_OURS = (SAVED, STATUS, ASKS_AGAIN, BEGIN, STEP, WAIT)
_LANGGRAPHS = ("checkpoint_id", "checkpoint_map", "checkpoint_ns", "configurable")
_SPARE_STEPS = 25


class FlowStateGraph(StateGraph[Any, Any, Any, Any]):
    flow: CompiledFlow
    max_steps: int


@checks_types_except("flow")
def compile_flow(
    flow: Flow[Any],
    *,
    executor: Executor | None = None,
    checkpoint_key: bytes | None = None,
    checkpoints: CheckpointStore | None = None,
    max_steps: int = 100,
    model: LLMPort | None = None,
    **options: Unpack[RunnerOptions],
) -> StateGraph[Any, Any, Any, Any]:
    """`flow` as a graph whose state has the flow's fields. To pause, it needs a checkpointer.

    Args:
        flow: What to run.
        executor: Runs its calls, and its port decides them.
        checkpoint_key: Signs what LangGraph saves; without it, only this process can resume. An
            answer from `LangGraphApproval(checkpoint_key)` counts like one from the port.
        checkpoints: Makes runs durable, and resumes one-use across processes.
        max_steps: The most supersteps of a run.
        model: What `node_model` gives to nodes.
        **options: Other arguments of `FlowRunner`.

    Raises:
        FlowCompileError: The framework cannot run this flow, or nothing could answer its pauses.
    """
    executor = default_executor() if executor is None else executor
    port = options.get("approval") or getattr(executor, "approval", None)
    keys = [] if checkpoint_key is None else [checkpoint_key]
    if isinstance(port, LangGraphApproval):
        keys.append(port.signing_key)
        # It parks instead: an interrupt from inside a superstep would lose the step's other work.
        options["approval"] = DeferredApproval(port.store)
    compiled = CompiledFlow(
        flow,
        TARGET,
        executor,
        reserved=_OURS + _LANGGRAPHS,
        checkpoint_key=checkpoint_key,
        checkpoints=checkpoints,
        max_steps=max_steps,
        model=model,
        **options,
    )
    if port is None and not keys and _pauses(compiled.graph):
        raise FlowCompileError(
            f"flow {flow.name!r} pauses, and nothing could answer it: give the executor a port, "
            "such as approval=LangGraphApproval()",
            target=TARGET,
        )
    graph = _graph(FlowNodes(compiled, keys))
    graph.flow, graph.max_steps = compiled, max_steps
    return graph


def _pauses(graph: FlowGraph) -> bool:
    return any(node.pause or (node.child and _pauses(node.child)) for node in graph.nodes.values())


def _graph(nodes: FlowNodes) -> FlowStateGraph:
    typed_dict: Any = TypedDict
    # Plain channels, with no reducers: the runner has merged and validated the values.
    fields: dict[str, Any] = dict.fromkeys(nodes.compiled.graph.rules, Any)
    shown = fields | {STATUS: dict[str, Any]}
    graph = FlowStateGraph(
        typed_dict("FlowState", shown | {SAVED: str, ASKS_AGAIN: bool}, total=False),
        input_schema=typed_dict("FlowInput", fields, total=False),
        output_schema=typed_dict("FlowOutput", shown, total=False),
    )
    for name, node in {BEGIN: nodes.begin, STEP: nodes.step, WAIT: nodes.wait}.items():
        graph.add_node(name, _sync_and_async(name, node))
        graph.add_conditional_edges(name, next_node, [STEP, WAIT, END])
    graph.add_edge(START, BEGIN)
    return graph


def _sync_and_async(
    name: str, node: Callable[[State, RunnableConfig], Coroutine[Any, Any, State]]
) -> RunnableLambda[Any, State]:
    def run(state: State, config: RunnableConfig) -> State:
        return sync_loop.run(lambda: node(state, config))

    return RunnableLambda(run, node, name=name)


@checks_types
async def run_compiled(app: Any, state: Any, config: Mapping[str, Any]) -> FlowResult[Any]:
    """Run `compile_flow(...).compile(...)` until the flow is done, paused or denied.

    Args:
        app: The compiled graph.
        state: The first state, a `Command(resume=...)`, or None to go on from the last checkpoint.
        config: LangGraph's. Its recursion limit is raised to what the flow's `max_steps` needs.

    Raises:
        ToolUsageError: The answer was refused, and the run still waits for one.
        ConfigError: `app` is not a compiled flow.
        FlowError: A node failed, or the state has the wrong type.
    """
    if not isinstance(graph := getattr(app, "builder", None), FlowStateGraph):
        raise ConfigError("run_compiled takes compile_flow(flow).compile(...)")
    if isinstance(state, BaseModel | Mapping):
        state = dict(state)
        if unknown := [name for name in state if name not in graph.flow.graph.rules]:
            message = f"{graph.flow.graph.state_model.__name__} has no fields {unknown}"
            raise FlowError(message, flow=graph.flow.graph.name)
    elif not isinstance(state, Command | None):
        raise FlowError(f"the state must be a model or a dict, got {type(state).__name__}")
    # Twice, for the steps that pause and are then finished by a second task.
    limit = max(config.get("recursion_limit", 0), 2 * graph.max_steps + _SPARE_STEPS)
    output = await app.ainvoke(
        state,
        {**config, "recursion_limit": limit},
        output_keys=[SAVED],
        durability="sync" if app.checkpointer else None,
    )
    if not output or SAVED not in output:
        raise ToolUsageError("this thread has no run to go on with: check the config's thread_id")
    for pause in output.get("__interrupt__", ()) if isinstance(state, Command) else ():
        if refusal := pause.value.get("error"):
            raise ToolUsageError(f"the run still waits: {refusal}")
    return graph.flow.load(output[SAVED])
