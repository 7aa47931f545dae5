"""Agents as the nodes of a flow."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field

from agent_adapter import Flow, Message, ToolContext
from agent_adapter.flow import Merge, node_executor

from ._artifacts import Artifacts
from ._core import AgentCore
from ._job import Job, changes
from ._setting import SETTING, setting
from ._stores import store_for

Updates = dict[str, Any]


class AgentFlowState(BaseModel):
    """The state of `agent.as_flow()`."""

    input: Any = None
    """What the agent is given."""
    output: Any = None
    """What it came to."""
    state: Annotated[dict[str, Any], Merge.update] = Field(default_factory=dict)
    """The data that its tools and callbacks share."""
    history: tuple[Message, ...] = ()
    """The conversation before this turn."""


class Work(AgentFlowState):
    answers: Annotated[list[list[Any]], Merge.append] = Field(default_factory=list)
    """Who answered what, in order."""
    route: str = ""
    rounds: int = 0


Node = Callable[[Work, ToolContext], Awaitable[Updates]]


def in_node(work: AgentFlowState, ctx: ToolContext) -> ToolContext:
    """`ctx` with a state of the node's own; its changes are merged when the step ends."""
    return replace(ctx, state=copy.deepcopy(work.state))


async def ask(agent: AgentCore, work: AgentFlowState, ctx: ToolContext) -> Any:
    """The answer of `agent` to the latest answer, or else to the input, as JSON."""
    earlier = [["", work.input], *getattr(work, "answers", ())]
    (_, latest), executor = earlier.pop(), node_executor(ctx)
    assert executor is not None
    job = Job(input=latest, executor=executor, ctx=ctx, history=work.history, earlier=earlier)
    outcome = await agent.perform(job)
    return agent.as_json(agent.output_form, outcome.answer(agent.name))


def member(agent: AgentCore) -> Node:
    async def node(work: Work, ctx: ToolContext) -> Updates:
        output = await ask(agent, work, own := in_node(work, ctx))
        state = changes(work.state, own.state)
        return {"output": output, "state": state, "answers": [[agent.name, output]]}

    return node


def outer_flow(agent: AgentCore) -> Flow[AgentFlowState]:
    async def node(work: AgentFlowState, ctx: ToolContext) -> Updates:
        executor = node_executor(ctx)
        assert executor is not None
        threads, name = store_for(agent.threads, executor), ctx.thread_id or ctx.run_id
        files = SETTING.get().artifacts or Artifacts(threads, name, owner=ctx.owner)
        own = replace(ctx, state=copy.deepcopy({**ctx.state, **work.state}))
        with setting(artifacts=files):
            output = await ask(agent, work, own)
        return {"output": output, "state": changes(work.state, own.state)}

    flow = Flow(agent.name, state=AgentFlowState, description=agent.description)
    return flow.node(agent.name, node).end(agent.name)
