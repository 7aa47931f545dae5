"""A call under an idempotency key, from its first request to its outcome."""

from __future__ import annotations

from dataclasses import dataclass, replace

from agent_adapter import Executor, ToolCall, ToolContext, ToolResult, ToolSpec
from agent_adapter.errors import RecoveryNeedsDecision, Unavailable
from agent_adapter.integrations.base import may_come_back

from ._approvals import Desk
from ._callers import derived_run_id, mint_run_id
from ._keys import REPLAYED, Ending, Keys, digest
from ._messages import ServiceResponse
from ._ports._idempotency import Claim
from ._problems import in_progress, problem_response
from ._results import result_response


@dataclass(slots=True)
class KeyedCall:
    keys: Keys
    executor: Executor
    spec: ToolSpec
    call: ToolCall
    ctx: ToolContext
    key: str
    fingerprint: str

    async def answer(self, desk: Desk) -> ServiceResponse:
        keys, key, owner = self.keys, f"call:{self.key}", self.ctx.owner
        response = await keys.once(key, self.fingerprint, owner, self._first)
        if response.status != 202 or REPLAYED not in response.headers:
            return response
        parked, ending = response.body, "final"
        if await desk.is_waiting(approval_id := parked["approval_id"]):
            return response

        async def again(_: Claim) -> tuple[ServiceResponse, Ending]:
            nonlocal ending
            # Made again under its ids, the call gets its stored outcome, or runs on the decision.
            response, ending = await self._make(parked["run_id"], parked["call_id"])
            return response, ending

        response = await keys.once(f"{key}:{approval_id}", self.fingerprint, owner, again)
        is_in_doubt = response.body.get("kind") == RecoveryNeedsDecision.kind
        if is_in_doubt and not await desk.is_stranded(approval_id):
            raise in_progress()  # the reviewer's request is running it
        if ending == "final":
            await keys.update(key, self.fingerprint, response)
        return response

    async def _first(self, claim: Claim) -> tuple[ServiceResponse, Ending]:
        # The same ids on each try, and so the same `ctx.idempotency_key` for the tool.
        principal, own = (
            self.ctx.principal,
            digest(self.key, self.fingerprint, *filter(None, [claim.seed])),
        )
        assert principal is not None
        minted = (
            mint_run_id(principal, claim.seed) if claim.seed else derived_run_id(principal, own)
        )
        run_id, call_id = self.ctx.run_id or minted, f"call_{own[32:]}"
        is_shared = self.keys.are_in(self.executor.state) and bool(claim.seed)
        if claim.state == "taken_over" and not may_come_back(self.spec, shares_records=is_shared):
            doubt = RecoveryNeedsDecision(
                "the first request with this key was cut short, and its call may have had its "
                "effect: check the system that it changes, and then use a new key"
            )
            ids = {"tool": self.spec.name, "run_id": run_id, "call_id": call_id}
            return problem_response(doubt, **ids), "unknown"
        response, ending = await self._make(run_id, call_id)
        # The earlier request may have started the call, even if this one could not.
        return response, "unknown" if ending == "free" and claim.state == "taken_over" else ending

    async def _make(self, run_id: str, call_id: str) -> tuple[ServiceResponse, Ending]:
        call = self.call.model_copy(update={"id": call_id})
        result = await self.executor.run_call(call, replace(self.ctx, run_id=run_id))
        return result_response(result, run_id), self._ending(result)

    def _ending(self, result: ToolResult) -> Ending:
        error, has_started = result.exception, result.attempts > 0
        if isinstance(error, RecoveryNeedsDecision) or (
            isinstance(error, Unavailable) and has_started
        ):
            return "unknown"
        if result.error is None or result.replayed or result.approval_id:
            return "final"
        # Free when trying again cannot repeat an effect, and may end differently.
        may_retry = not has_started or (self.spec.idempotent and result.error.retryable)
        return "free" if may_retry else "final"
