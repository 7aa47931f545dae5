"""Putting an agent's input and output before guards."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal

from agent_adapter import LLMRequest, LLMResponse, Message, ToolContext
from agent_adapter.authoring import to_text
from agent_adapter.errors import ConfigError, GuardrailBlocked
from agent_adapter.hooks import CallableGuard, ContentGuard, LLMInvocation
from agent_adapter.models import make_response
from agent_adapter.runtime import call_off_loop
from agent_adapter.tracing import EventType, emit, make_event

Guard = ContentGuard | Callable[[str], bool | str | Awaitable[bool | str]]
Side = Literal["llm_request", "llm_response"]


class Screen:
    """The value stands before each guard as a request of one message, or as a reply."""

    def __init__(self, guards: Sequence[Guard], side: Side) -> None:
        if not isinstance(guards, Sequence):
            raise ConfigError("input_guards and output_guards must be lists")
        self._side = side
        self._guards = [self._as_guard(guard) for guard in guards]

    def _as_guard(self, guard: Guard) -> ContentGuard:
        if isinstance(guard, ContentGuard):
            return guard.with_options(on=self._side)
        if isinstance(guard, type) or not callable(guard):
            raise ConfigError(f"a guard is a ContentGuard or a function of the text, got {guard!r}")

        async def ask(stage: str, payload: Any) -> Any:
            text = payload.messages[0].content if stage == "llm_request" else payload.text
            return await call_off_loop(guard, text)

        return CallableGuard(ask, on=self._side)

    async def passed(self, value: Any, ctx: ToolContext) -> Any:
        """`value` itself, or what the guards made of it; a block is raised."""
        if not self._guards:
            return value
        original = text = to_text(value)
        try:
            for guard in self._guards:
                text = await self._ask(guard, text, ctx)
            if text == original:
                return value
            return text if isinstance(value, str) else self._parsed(text)
        except GuardrailBlocked as block:
            facts: dict[str, Any] = {"stage": self._side, "guard": block.guard}
            emit(
                ctx.sink, make_event(EventType.GUARDRAIL_BLOCKED, ctx, reason=block.reason, **facts)
            )
            raise

    async def _ask(self, guard: ContentGuard, text: str, ctx: ToolContext) -> str:
        request = LLMRequest(messages=(Message(role="user", content=text),))
        inv = LLMInvocation(request, "", "", ctx)
        if self._side == "llm_request":
            await guard.before_llm(inv)
            return inv.request.messages[0].content
        changed = await guard.after_llm(inv, make_response(provider="", model="", text=text))
        if changed is None:
            return text
        return to_text(
            changed.value.text if isinstance(changed.value, LLMResponse) else changed.value
        )

    def _parsed(self, text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError:
            raise GuardrailBlocked("the redacted value is not JSON", stage=self._side) from None
