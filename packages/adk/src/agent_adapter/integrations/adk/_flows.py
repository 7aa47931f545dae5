"""A flow as an ADK workflow."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Unpack

from google.adk.agents.context import Context
from google.adk.events import Event, EventActions
from google.adk.sessions import BaseSessionService, InMemorySessionService
from google.adk.workflow import START, BaseNode, Workflow
from google.genai import types
from pydantic import Field, InstanceOf
from pydantic_core import to_jsonable_python

from agent_adapter import Executor
from agent_adapter.authoring import checks_types_except
from agent_adapter.errors import AdapterError, FlowCompileError, FlowError
from agent_adapter.exec import default_executor
from agent_adapter.exec.checkpoints import CheckpointStore
from agent_adapter.flow import Flow, FlowResult, RunnerOptions
from agent_adapter.integrations.base.flows import CompiledFlow
from agent_adapter.models import LLMPort

from ._flow_answers import decision_in, question
from ._tools import TARGET, bind_context

DRIVER = "aa_driver"
SAVED_PREFIX = "aa_checkpoint_"
ASKED = "aa_asked"
"""The session's map from each interrupt id to the key under which its run is saved."""
STATUS = "flow_status"
HIDDEN_CAUSE = "_hidden_cause"
_IGNORED = "the last response did not decide this request: make one with resume_message()"


@dataclass(repr=False, eq=False)
class Shared:
    """What all copies of one driver have in common."""

    compiled: CompiledFlow
    key: bytes | None
    inputs: dict[str, Any] = field(default_factory=dict)
    """By session, the state from `run_workflow`: as JSON in a message it would lose its secrets."""
    sessions: BaseSessionService = field(default_factory=InMemorySessionService)
    open_sessions: set[str] = field(default_factory=set)


class Driver(BaseNode):
    """Runs supersteps until the flow ends or pauses, and saves each in the session."""

    shared: InstanceOf[Shared] = Field(exclude=True, repr=False)

    async def _run_impl(self, *, ctx: Context, node_input: Any) -> AsyncGenerator[Any, None]:
        try:
            async with aclosing(self._drive(ctx, node_input)) as events:
                async for event in events:
                    yield event
        except AdapterError as error:
            # ADK logs a node's error with its causes, whose text a tool may have written.
            vars(error)[HIDDEN_CAUSE] = error.__cause__
            raise error from None

    async def _drive(self, ctx: Context, node_input: Any) -> AsyncGenerator[Any, None]:
        compiled, native = self.shared.compiled, bind_context(ctx)
        task = f"{ctx.session.id}|{ctx.invocation_id}|{ctx.node_path}"
        key = SAVED_PREFIX + sha256(task.encode()).hexdigest()[:16]
        if key in ctx.state:
            at = compiled.load(ctx.state[key])
        else:
            given = self.shared.inputs.pop(ctx.session.id, node_input)
            at = await compiled.begin(_initial_state(given), native, task)
            yield self._saved(ctx, key, at)
        responses, errors = dict(ctx.resume_inputs), dict[str, str]()
        while at.checkpoint is not None:
            answered = [r.approval_id for r in at.checkpoint.waiting if r.approval_id in responses]
            if at.status == "running":
                following = await compiled.go_on(at, native)
            elif answered:
                id = answered[0]
                following, errors[id] = await self._answer(ctx, at, id, responses.pop(id))
            else:
                for request in at.checkpoint.waiting:
                    yield question(request, errors.get(request.approval_id, ""))
                return
            if following is not at:
                yield self._saved(ctx, key, at := following)
        yield Event(output={**_status(at), "state": _fields(at)})

    async def _answer(
        self, ctx: Context, at: FlowResult[Any], id: str, response: object
    ) -> tuple[FlowResult[Any], str]:
        """Where `response` takes the run, and why it decided nothing, if so."""
        compiled, native, why = self.shared.compiled, bind_context(ctx), _IGNORED
        if (decision := decision_in(response, id, self.shared.key)) is not None:
            try:
                return await compiled.go_on(at, native, decision, id), ""
            except AdapterError as error:
                if not compiled.is_refusal(error):
                    raise
                why = str(error)
        return await compiled.go_on(at, native), why

    def _saved(self, ctx: Context, key: str, at: FlowResult[Any]) -> Event:
        delta = {key: self.shared.compiled.dump(at), **_fields(at), STATUS: _status(at)}
        if at.checkpoint is not None and at.checkpoint.waiting:
            asked = {request.approval_id: key for request in at.checkpoint.waiting}
            delta[ASKED] = ctx.state.get(ASKED, {}) | asked
        return Event(actions=EventActions(state_delta=delta))


def _status(at: FlowResult[Any]) -> dict[str, Any]:
    return {"status": at.status, "denied_at": at.denied_at, "run_id": at.run_id}


def _fields(at: FlowResult[Any]) -> dict[str, Any]:
    return {
        name: to_jsonable_python(value, bytes_mode="base64", fallback=lambda v: type(v).__name__)
        for name, value in at.state
    }


def _initial_state(given: object) -> object:
    if isinstance(given, types.Content):
        given = "".join(part.text or "" for part in given.parts or ())
    if not isinstance(given, str):
        return given
    try:
        return json.loads(given.strip() or "{}")
    except ValueError:
        raise FlowError("the message that starts a flow is its state, as a JSON object") from None


@checks_types_except("flow")
def compile_flow(
    flow: Flow[Any],
    *,
    executor: Executor | None = None,
    name: str | None = None,
    max_steps: int = 100,
    model: LLMPort | None = None,
    checkpoint_key: bytes | None = None,
    checkpoints: CheckpointStore | None = None,
    **options: Unpack[RunnerOptions],
) -> Workflow:
    """`flow` as a `Workflow` of one node, for `run_workflow` or for a `Runner` of your own.

    Args:
        flow: What to run.
        executor: Runs its calls, and its port decides them.
        name: The workflow's name; by default the flow's, as an identifier.
        max_steps: The most supersteps of a run.
        model: What `node_model` gives to nodes.
        checkpoint_key: Signs what the session keeps; without it, only this process can resume.
        checkpoints: Makes runs durable, and resumes one-use across processes.
        **options: Other arguments of `FlowRunner`.

    Raises:
        FlowCompileError: The framework cannot run this flow, or nothing could answer its pauses.
    """
    compiled = CompiledFlow(
        flow,
        TARGET,
        default_executor() if executor is None else executor,
        reserved=(ASKED, STATUS),
        checkpoint_key=checkpoint_key,
        checkpoints=checkpoints,
        max_steps=max_steps,
        model=model,
        **options,
    )
    if name is None:
        name = re.sub(r"^(?![a-zA-Z])", "flow_", re.sub(r"\W", "_", flow.name, flags=re.ASCII))
    if not name.isidentifier():
        message = f"the name of an ADK workflow must be an identifier, and {name!r} is not"
        raise FlowCompileError(message, target=TARGET)
    driver = Driver(name=DRIVER, rerun_on_resume=True, shared=Shared(compiled, checkpoint_key))
    return Workflow(name=name, edges=[(START, driver)])
