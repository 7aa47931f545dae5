"""One compression: the steps in order, each followed by the invariants."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from agent_adapter import Message, ToolContext
from agent_adapter.errors import ErrorInfo
from agent_adapter.runtime import current_context, use_context
from agent_adapter.tracing import EventType, emit, make_event

from ._invariants import enforce_invariants, log
from ._plan import CompressionLimits, Plan
from ._step import CompressionStep, StepContext
from ._units import Protection

SkipReason = Literal["", "under_threshold", "under_target", "nothing_to_compress"]


@dataclass(frozen=True, slots=True)
class StepFailure:
    """A step that raised, and was passed over."""

    step: str
    """The step's name."""
    error_kind: str
    """The `kind` of its error."""
    latency_ms: float
    """How long it ran."""


@dataclass(frozen=True, slots=True)
class CompressionReport:
    """The figures of one compression; it holds nothing that the messages say."""

    tokens_before: int
    """The size of the conversation as it was given."""
    tokens_after: int
    """Above `target_tokens` when the steps could not remove enough."""
    steps_used: tuple[str, ...]
    """The steps that changed something."""
    summary_cost_usd: float
    """What its summaries cost."""
    skipped_reason: SkipReason
    """Why nothing changed; empty when something did."""
    target_tokens: int
    """The size that it aimed for."""
    messages_before: int
    """How many messages it was given."""
    messages_after: int
    """How many are left."""
    steps_failed: tuple[StepFailure, ...] = ()
    """The steps that raised."""


Traced = list[tuple[int | None, Message]]
"""Messages, each with its position in the input; None for one that a step added."""


async def run_steps(
    messages: Sequence[Message],
    policy: Plan,
    limits: CompressionLimits,
    *,
    force: bool,
    ctx: ToolContext | None,
    other_tokens: int = 0,
    pinned: Iterable[int] = (),
    joined: Iterable[int] = (),
) -> tuple[Traced | None, CompressionReport]:
    """The smaller conversation, or None when nothing changed."""
    meter, target = policy.meter, limits.shrink_to_tokens
    before = tokens = meter.count(messages) + other_tokens
    skipped: SkipReason = ""
    if not force and tokens <= limits.start_when_tokens_over:
        skipped = "under_threshold"
    elif tokens <= target:
        skipped = "under_target"
    if skipped and not any(map(is_periodic, policy.steps)):
        size = len(messages)
        return None, CompressionReport(tokens, tokens, (), 0.0, skipped, target, size, size)

    current = _distinct(messages)
    protection = Protection(current)
    protection.hold(pinned=pinned, joined=joined)
    goal = limits.start_when_tokens_over if skipped == "under_threshold" else target
    ctx = ctx or current_context()
    context = StepContext(max(0, goal - other_tokens), meter, protection, ctx, cache=policy.cache)
    used: list[str] = []
    failed: list[StepFailure] = []
    for step in policy.steps:
        if tokens > goal or is_periodic(step):
            began = time.perf_counter()
            try:
                result = await _apply(step, current, context)
            except Exception as error:
                if policy.on_step_error == "raise":
                    raise
                failed.append(_failure(step, error, began))
            else:
                if list(map(id, result)) != list(map(id, current)):
                    current, tokens = result, meter.count(result) + other_tokens
                    used.append(step.name)
        context.earlier_steps.append(describe(step))

    report = CompressionReport(
        tokens_before=before,
        tokens_after=tokens,
        steps_used=tuple(used),
        summary_cost_usd=context.summary_cost_usd,
        skipped_reason="" if used else skipped or "nothing_to_compress",
        target_tokens=target,
        messages_before=len(messages),
        messages_after=len(current),
        steps_failed=tuple(failed),
    )
    if ctx is not None and (used or failed):
        _announce(report, ctx)
    return (_traced(messages, current, protection) if used else None), report


def is_periodic(step: CompressionStep) -> bool:
    return bool(getattr(step, "periodic", False))


def describe(step: CompressionStep) -> str:
    return f"{step.name}{dict(getattr(step, 'config', dict)())}"


def _distinct(messages: Sequence[Message]) -> list[Message]:
    """Messages are known by identity, and a list may hold one object twice."""
    last = {id(message): index for index, message in enumerate(messages)}
    return [m if last[id(m)] == index else m.model_copy() for index, m in enumerate(messages)]


async def _apply(
    step: CompressionStep, messages: list[Message], context: StepContext
) -> list[Message]:
    protection, given = context.protection, list(messages)
    if not type(step).__module__.startswith(f"{__package__}._steps."):
        # A frozen message still holds dicts, which a user's code could change in place.
        given = [
            protection.follow(m, m.model_copy(deep=True)) if m.tool_calls or m.raw else m
            for m in messages
        ]
    if context.ctx is None:
        result = await step.apply(given, context)
    else:
        with use_context(context.ctx):
            result = await step.apply(given, context)
    return enforce_invariants(
        messages,
        result,
        protection,
        step=step.name,
        allow_system_prompt_shortening=getattr(step, "include_system_prompt", False),
    )


def _failure(step: CompressionStep, error: Exception, began: float) -> StepFailure:
    log.warning("compression step %s failed with %s", step.name, type(error).__name__)
    log.debug("compression step %s failed", step.name, exc_info=error)
    kind = ErrorInfo.from_exception(error).kind
    return StepFailure(step.name, kind, (time.perf_counter() - began) * 1000)


def _traced(given: Sequence[Message], result: list[Message], protection: Protection) -> Traced:
    traced: Traced = []
    for message in result:
        key = protection.key_of(message)
        if key >= len(given):
            traced.append((None, message))
        else:
            traced.append((key, given[key] if message == given[key] else message))
    return traced


def _announce(report: CompressionReport, ctx: ToolContext) -> None:
    event = make_event(
        EventType.CONTEXT_COMPRESSED,
        ctx,
        tokens_before=report.tokens_before,
        tokens_after=report.tokens_after,
        steps_used=list(report.steps_used),
        steps_failed=[failure.step for failure in report.steps_failed],
        target_tokens=report.target_tokens,
        summary_cost_usd=report.summary_cost_usd,
    )
    emit(ctx.sink, event)
