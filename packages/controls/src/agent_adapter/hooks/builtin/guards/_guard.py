"""The base of all guards: when they look, and what follows from a verdict."""

from __future__ import annotations

import copy
import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Self, get_args

from agent_adapter import LLMRequest, LLMResponse, ToolContext
from agent_adapter.authoring import checks_types, is_control_flow, log_failure
from agent_adapter.errors import ConfigError, GuardrailBlocked, ToolArgsInvalid, Unavailable
from agent_adapter.hooks import Hook, LLMInvocation, ShortCircuit, ToolInvocation, hook_name
from agent_adapter.runtime import call_off_loop
from agent_adapter.tracing import EventType, emit, make_event

from ._choices import Action as Action
from ._choices import Stage as Stage

DEFAULT_STAGES: tuple[Stage, ...] = ("args", "result", "llm_response")
_log = logging.getLogger("agent_adapter.hooks")


class GuardUnavailable(GuardrailBlocked, Unavailable):
    """A guard is broken. Nothing was found wrong with the call, so it can be retried."""

    retryable = True


class _Missing(Enum):
    NO_REPLACEMENT = "NO_REPLACEMENT"


NO_REPLACEMENT: Any = _Missing.NO_REPLACEMENT


@dataclass(frozen=True, slots=True)
class GuardVerdict:
    """A guard's answer. The model and the event sinks see `reason`: keep the content out of it."""

    allowed: bool
    """Whether the content passes."""
    reason: str = ""
    """Why it does not."""
    replacement: Any = field(default=NO_REPLACEMENT, repr=False)
    """The payload as it may go on, for a guard that redacts."""
    kinds: tuple[str, ...] = ()
    """The sorts of thing that were found, such as "email"."""
    count: int = 0
    """How many were found."""


Answer = GuardVerdict | bool | str
GuardFn = Callable[[Stage, Any], Answer | Awaitable[Answer]]


class ContentGuard(Hook):
    """A hook that asks `inspect(stage, payload)`; subclass it, or use `CallableGuard`.

    Args:
        on: The stages to inspect.
        action: What follows a no. "redact" goes on with the verdict's replacement, "approve" has a
            reviewer decide on a call's arguments, and "flag" only emits an event. Where there is no
            replacement, or nothing to approve, the guard blocks.

    Raises:
        ConfigError: A stage or the action is unknown, or "approve" is given without "args".
    """

    _hiding_actions: tuple[Action, ...] = ("redact",)

    def __init__(
        self, *, on: Iterable[Stage] | Stage = DEFAULT_STAGES, action: Action = "block"
    ) -> None:
        stages = tuple(on) if isinstance(on, Iterable) and not isinstance(on, str) else (on,)
        if not stages or any(stage not in get_args(Stage) for stage in stages):
            raise ConfigError(f"on must name some of {', '.join(get_args(Stage))}; got {stages!r}")
        if action not in get_args(Action):
            raise ConfigError(
                f"action must be one of {', '.join(get_args(Action))}; got {action!r}"
            )
        if action == "approve" and "args" not in stages:
            raise ConfigError('only arguments can be approved: add "args" to on, or use "block"')
        self.stages, self.action = frozenset(stages), action
        self.screens_replies = "llm_response" in stages and action != "flag"
        self.screens_arguments = "args" in stages and action in self._hiding_actions

    def with_options(
        self, *, on: Iterable[Stage] | Stage | None = None, action: Action | None = None
    ) -> Self:
        """A copy that inspects other stages, or acts another way.

        Args:
            on: The stages to inspect.
            action: What follows a finding: "block", "redact", "approve" or "flag".
        """
        changed = copy.copy(self)
        stages = self.stages if on is None else on
        ContentGuard.__init__(changed, on=stages, action=action or self.action)
        return changed

    def inspect(self, stage: Stage, payload: Any, /) -> Answer | Awaitable[Answer]:
        """Judge some content. True passes; False, a reason or a verdict says no.

        A sync override runs in a thread.

        Args:
            stage: Where the content is: "args", "result", "llm_request" or "llm_response".
            payload: A copy of the arguments, the tool's value, the request or the reply.
        """
        raise NotImplementedError

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if "args" not in self.stages:
            return None
        # A copy, so that a check cannot change what a reviewer then sees.
        verdict = await self._objection("args", copy.deepcopy(dict(inv.arguments)), inv.ctx)
        if verdict is None:
            return None
        if self.action == "approve":
            return inv.require_approval(f"{hook_name(self)}: {verdict.reason or 'not allowed'}")
        try:
            inv.replace_arguments(verdict.replacement)
        except ToolArgsInvalid:
            raise self._blocked("args", f"{verdict.reason}, which cannot be redacted") from None

    async def after_tool(self, inv: ToolInvocation, value: Any, /) -> ShortCircuit | None:
        verdict = await self._objection("result", value, inv.ctx)
        inv.is_cacheable &= verdict is None
        return None if verdict is None else ShortCircuit(verdict.replacement)

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        if verdict := await self._objection("llm_request", inv.request, inv.ctx):
            if not isinstance(verdict.replacement, LLMRequest):
                raise self._blocked("llm_request", "the replacement is not an LLMRequest")
            inv.request = verdict.replacement

    async def after_llm(self, inv: LLMInvocation, response: LLMResponse, /) -> ShortCircuit | None:
        verdict = await self._objection("llm_response", response, inv.ctx)
        return None if verdict is None else ShortCircuit(verdict.replacement)

    async def _objection(self, stage: Stage, payload: Any, ctx: ToolContext) -> GuardVerdict | None:
        """A verdict to redact or approve by; None if the payload goes on, and a block is raised."""
        if stage not in self.stages or (verdict := await self._verdict(stage, payload)).allowed:
            return None
        can_go_on = {
            "flag": True,
            "redact": verdict.replacement is not NO_REPLACEMENT,
            "approve": stage == "args",
            "block": False,
        }
        if not can_go_on[self.action]:
            raise self._blocked(stage, verdict.reason)
        announce_flag(ctx, hook_name(self), stage, self.action, verdict)
        return None if self.action == "flag" else verdict

    async def _verdict(self, stage: Stage, payload: Any) -> GuardVerdict:
        try:
            answer: object = await call_off_loop(self.inspect, stage, payload)
        except Exception as error:
            if isinstance(error, GuardrailBlocked) or is_control_flow(error):
                raise
            log_failure(_log, f"guard {hook_name(self)}", error)
            # Not once the tool has run, since a retry would run it again.
            stopped = GuardrailBlocked if stage == "result" else GuardUnavailable
            reason = f"the check failed with {type(error).__name__}"
            raise stopped(reason, stage=stage, guard=hook_name(self)) from error
        if isinstance(answer, GuardVerdict) and isinstance(answer.allowed, bool):
            return answer
        if isinstance(answer, bool):
            return GuardVerdict(answer)
        if isinstance(answer, str):
            return GuardVerdict(False, answer)
        got = type(answer).__name__
        raise self._blocked(stage, f"the check returned {got}, and only True passes")

    def _blocked(self, stage: Stage, reason: str) -> GuardrailBlocked:
        return GuardrailBlocked(reason, stage=stage, guard=hook_name(self))


def announce_flag(
    ctx: ToolContext, guard: str, stage: Stage, action: Action, verdict: GuardVerdict
) -> None:
    found = {"reason": verdict.reason, "kinds": list(verdict.kinds), "count": verdict.count}
    facts: dict[str, Any] = {"guard": guard, "stage": stage, "action": action, **found}
    emit(ctx.sink, make_event(EventType.GUARDRAIL_FLAGGED, ctx, **facts))


@checks_types
class CallableGuard(ContentGuard):
    """A guard that is a function.

    Args:
        fn: Gets `(stage, payload)`, and answers as `inspect` does; sync or async.
        on: The stages to inspect.
        action: What follows a finding: "block", "redact", "approve" or "flag".

    Raises:
        ConfigError: `fn` cannot be called.
    """

    def __init__(
        self, fn: GuardFn, *, on: Iterable[Stage] | Stage = DEFAULT_STAGES, action: Action = "block"
    ) -> None:
        if not callable(fn):
            raise ConfigError(f"{type(self).__name__} takes a function check(stage, payload)")
        super().__init__(on=on, action=action)
        self._fn = fn

    async def inspect(self, stage: Stage, payload: Any, /) -> Answer:
        return await call_off_loop(self._fn, stage, payload)


@checks_types
class GuardrailHook(CallableGuard):
    """Lets a call go on only if a function says so.

    Args:
        check: Gets `(stage, payload)`. It returns True to pass, and False or a reason to block.
        on: The stages to inspect.
    """

    def __init__(self, check: GuardFn, *, on: Iterable[Stage] | Stage = ("args",)) -> None:
        super().__init__(check, on=on)
