"""Taking an agent's tool call through the executor: admit before it, and record after it."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from agent_adapter import ApprovalPending, ApprovalRequest, Decision, Executor, Registry, ToolCall
from agent_adapter.approval import DeferredApproval, StateApprovalStore
from agent_adapter.authoring import to_jsonable, to_text
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalExpired,
    GuardrailBlocked,
    RunLimitExceeded,
    ToolError,
    ToolFailed,
)
from agent_adapter.exec import Admission
from agent_adapter.policy import Policy, Verdict, load_policy
from agent_adapter.state import StateStore, open_state, wait_for

from ._agents import Answer, denial, failure, question, replacement
from ._events import ToolEvent
from ._logs import AT_THE_PROMPT, Logs, folder_beside
from ._parts import Arguments, parts_of
from ._running import Running
from ._tools import check_against_the_tools

_STRICTNESS = ("allow", "confirm", "deny")
_REFUSALS = (GuardrailBlocked, RunLimitExceeded)
_SHAPE = ("type", "mode", "status")
_GRACE_S = 60.0
_NO_ANSWER = (
    "nobody answered in time. Ask the user to watch `agent-adapter ui --state "
    ".agent_adapter/state.db`, and then make the call again"
)
_NOT_RUN = "another part of the same call was refused"


def checked_policy(file: Path) -> Policy:
    policy = load_policy(file)
    check_against_the_tools(policy)
    return policy


async def govern(
    event: ToolEvent, file: Path, state: str | None, inbox_only: bool, deadline: float
) -> Answer:
    """The answer to `event`. Nobody is waited for past `deadline`, a `time.monotonic()`."""
    policy, folder = checked_policy(file), folder_beside(file)
    store, logs = open_state(state or folder / "state.db"), Logs(folder, event.agent)
    call = _AgentsCall(event, policy, store, logs, deadline)
    answer = await (call.before(inbox_only) if event.is_before else call.after())
    logs.close()
    return answer


class _AgentsPrompt:
    """A port that leaves the question to the agent, which runs the tool only on a yes."""

    def __init__(self) -> None:
        self.reasons: dict[str, None] = {}

    async def request(self, request: ApprovalRequest, /) -> Decision:
        self.reasons[request.hint or "the policy asks for approval"] = None
        return Decision(approved=True, decided_by=AT_THE_PROMPT)


class _AgentsCall:
    def __init__(
        self, event: ToolEvent, policy: Policy, state: StateStore, logs: Logs, deadline: float
    ) -> None:
        self._event, self._policy, self._logs, self._deadline = event, policy, logs, deadline
        self._parts = parts_of(event)
        self._running = Running(state, event, self._parts)
        # The expiry is for the requests of a hook that is killed while it waits.
        wait_s = max(deadline - time.monotonic(), 0) + _GRACE_S
        self._inbox = DeferredApproval(StateApprovalStore(state), expires_after_s=wait_s)
        self._executor = Executor(
            Registry(), policy=policy, state=state, approval=self._inbox, sink=logs
        )
        self._ctx = partial(self._executor.context, event.session, thread_id=event.session)

    async def before(self, inbox_only: bool) -> Answer:
        with suppress(FileNotFoundError):  # the agent's shell may be in a folder that is gone
            os.chdir(self._parts.folder)  # the relative paths in a command start there
        calls, needs_named_reviewer = await self._foreseen()
        prompt, agent = _AgentsPrompt(), self._event.agent
        if self._event.can_ask and not (inbox_only or needs_named_reviewer):
            self._executor = self._executor.derive(approval=prompt)
        admissions = []
        for arguments in calls:
            admissions.append(await self._admit(arguments))
            if not (admissions[-1].may_run or _request_of(admissions[-1])):
                break
        refusal = self._refusal(admissions, calls)
        for index, admission in enumerate(admissions):
            if refusal is None and (request := _request_of(admission)):
                await self._wait_for(request)
                admissions[index] = await self._admit(calls[index], admission.call.id)
                refusal = self._refusal([admissions[index]], [calls[index]])
        if refusal is None and not all(admission.may_run for admission in admissions):
            refusal = denial(agent, "the call still waits for approval")
        if refusal is not None:
            await self._give_up(admissions)
            return refusal
        await self._running.add(admissions)
        for admission in admissions:
            self._logs.admitted(admission)
        return question(agent, "; ".join(prompt.reasons)) if prompt.reasons else Answer()

    async def after(self) -> Answer:
        event, answer = self._event, Answer()
        result = event.result
        # A tool that failed may have had its effect, as a command does that fails halfway.
        error = ToolFailed("the agent reports that it failed") if event.has_failed else None
        for admission in await self._running.take():
            if admission.decision and admission.decision.decided_by == AT_THE_PROMPT:
                self._logs.approved_at_the_prompt(admission)
            ended = await self._executor.record(
                admission, result, error=error, spec=self._parts.spec
            )
            if ended.ok and ended.value != result:
                result = to_jsonable(ended.value)
                answer = replacement(event.agent, result, to_text(result))
            elif ended.error is not None and ended.exception is not error:
                why = ended.error.message
                answer = replacement(event.agent, _withheld(result, why), why)
        return answer

    async def _foreseen(self) -> tuple[list[Arguments], bool]:
        """The strictest reading of each call, and whether a rule names who approves it.

        One that would be denied comes first, so that the others use up no limit.
        """
        calls = self._parts.calls
        has_approvers = any(rule.approvers for rule in self._policy.spec.rules)
        if sum(map(len, calls)) == 1 and not has_approvers:
            return calls[0], False
        chosen = []
        for readings in calls:
            judged = [(await self._decide(arguments), arguments) for arguments in readings]
            chosen.append(max(judged, key=lambda one: _STRICTNESS.index(one[0].decision)))
        chosen.sort(key=lambda one: one[0].decision != "deny")
        is_named = any(ask.approvers for verdict, _ in chosen for ask in verdict.asks)
        return [arguments for _, arguments in chosen], is_named

    async def _decide(self, arguments: Arguments) -> Verdict:
        return await self._policy.decide(self._parts.spec, arguments, self._ctx(), validate=False)

    async def _admit(self, arguments: Arguments, id: str = "") -> Admission:
        # Not under the agent's id: each write whose end is never reported would stay in doubt.
        call = ToolCall(name=self._parts.spec.name, arguments=arguments, id=id)
        return await self._executor.admit(call, self._ctx(), spec=self._parts.spec)

    def _refusal(self, admissions: list[Admission], calls: list[Arguments]) -> Answer | None:
        for admission, asked in zip(admissions, calls, strict=False):
            if admission.may_run and admission.call.arguments != asked:
                changed = json.dumps(self._parts.spec.shown(admission.call.arguments))
                reason = f"A reviewer or a guard changed this call. Make it again with {changed}"
                return denial(self._event.agent, reason)
            if not (admission.may_run or _request_of(admission)):
                result = admission.result
                if result.status == "denied" or isinstance(result.exception, _REFUSALS):
                    return denial(self._event.agent, result.error.message)
                return failure(result.error.message)
        return None

    async def _wait_for(self, request: ApprovalRequest) -> None:
        """Until the request is decided, which at the deadline it is by a denial."""

        async def is_decided() -> bool | None:
            record = await self._inbox.store.get(request.approval_id)
            if record.decision is None and time.monotonic() > self._deadline:
                await self._close(request, _NO_ANSWER)
            return (record.decision is not None) or None

        await wait_for(is_decided, every_s=0.25)

    async def _give_up(self, admissions: list[Admission]) -> None:
        for admission in admissions:
            if admission.may_run:
                await self._executor.record(admission, error=ToolError(_NOT_RUN))
            elif request := _request_of(admission):
                await self._close(request, _NOT_RUN)

    async def _close(self, request: ApprovalRequest, reason: str) -> None:
        with suppress(ApprovalAlreadyDecided, ApprovalExpired):
            decision = Decision(approved=False, reason=reason)
            await self._executor.decide(request.approval_id, decision, decided_by="the hook")


def _request_of(admission: Admission) -> ApprovalRequest | None:
    error = None if admission.may_run else admission.result.exception
    return error.request if isinstance(error, ApprovalPending) else None


def _withheld(value: Any, text: str) -> Any:
    """`value` with `text` for its texts: Claude Code takes only a result of the same shape."""
    if isinstance(value, dict):
        return {k: item if k in _SHAPE else _withheld(item, text) for k, item in value.items()}
    if isinstance(value, list):
        return [_withheld(item, text) for item in value[:1]]
    return text if value and isinstance(value, str) else value
