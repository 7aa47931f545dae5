"""The nodes of a compiled flow. Each runs one superstep, and LangGraph saves what it gives."""

from __future__ import annotations

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.graph import END
from langgraph.types import interrupt

from agent_adapter import ApprovalDecision, ApprovalRequest
from agent_adapter.approval import ApprovalRecord, request_digest
from agent_adapter.errors import AdapterError
from agent_adapter.flow import FlowResult
from agent_adapter.integrations.base.flows import CompiledFlow

from ._answers import decision_in, is_signed, question
from ._execution import bind_context, current_task

BEGIN, STEP, WAIT = "aa_begin", "aa_step", "aa_wait"
SAVED, STATUS = "aa_checkpoint", "flow_status"
ASKS_AGAIN = "aa_asks_again"
"""The last step ended on the requests that it began with, so only a resume may retry it."""
State = dict[str, Any]


class FlowNodes:
    def __init__(self, compiled: CompiledFlow, answer_keys: list[bytes]) -> None:
        self.compiled, self._answer_keys = compiled, answer_keys

    async def begin(self, state: State, config: RunnableConfig) -> State:
        fields = {name: state[name] for name in self.compiled.graph.rules if name in state}
        return self._update(await self.compiled.begin(fields, bind_context(config), current_task()))

    async def step(self, state: State, config: RunnableConfig) -> State:
        at = self.compiled.load(state[SAVED])
        return self._update(await self.compiled.go_on(at, bind_context(config)))

    async def wait(self, state: State, config: RunnableConfig) -> State:
        """Interrupt for the first open request, until it or another has a decision.

        LangGraph gives the task all of its resume values again at each start, so a refused one
        must not raise: no later one would be reached.
        """
        at, native = self.compiled.load(state[SAVED]), bind_context(config)
        assert at.pending is not None
        record = ApprovalRecord(
            request=at.pending, status="pending", args_digest=request_digest(at.pending)
        )
        is_repeat, refusal = False, dict[str, str]()
        while True:
            record = record.copy_with(request=await self.compiled.latest(at.pending))
            asked = question(record, is_repeat=is_repeat and not refusal)
            try:
                value = interrupt({**asked, "kind": at.pending.kind, **refusal})
            except GraphInterrupt:
                if state[ASKS_AGAIN] and not is_repeat:
                    raise
                if (result := await self.compiled.go_on(at, native)) is at:
                    raise
                break
            is_repeat, refusal = True, {}
            if (decision := self._decision(value, at.pending)) is not None:
                try:
                    result = await self.compiled.go_on(at, native, decision, record.approval_id)
                    break
                except AdapterError as error:
                    if not self.compiled.is_refusal(error):
                        raise
                    refusal = {"error": str(error)}
        return self._update(result) | {ASKS_AGAIN: _waiting(result) == _waiting(at)}

    def _decision(self, value: Any, request: ApprovalRequest) -> ApprovalDecision | None:
        if not any(is_signed(key, value) for key in self._answer_keys):
            return None
        if (value["approval_id"], value["digest"]) != (
            request.approval_id,
            request_digest(request),
        ):
            return None
        return decision_in(value)

    def _update(self, at: FlowResult[Any]) -> State:
        status = {"status": at.status, "denied_at": at.denied_at, "run_id": at.run_id}
        return {**dict(at.state), STATUS: status, SAVED: self.compiled.dump(at), ASKS_AGAIN: False}


def next_node(state: State) -> str:
    return {"running": STEP, "paused": WAIT}.get(state[STATUS]["status"], END)


def _waiting(at: FlowResult[Any]) -> list[str]:
    return [request.approval_id for request in at.checkpoint.waiting] if at.checkpoint else []
