"""Compressing the requests that a model gets."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import replace

from agent_adapter import LLMRequest, LLMResponse, Message
from agent_adapter.authoring.models import closing_stream
from agent_adapter.errors import ConfigError, ModelContextOverflow
from agent_adapter.models import CapabilityLookup, LLMPort, StreamDone, StreamEvent

from ._caps import known_caps, port_name
from ._plan import CompressionLimits, Plan
from ._thinking import without_thinking
from ._tokens import json_text
from ._within import compress_within

_AFTER_OVERFLOW = 0.75


class CompressedCall:
    """One request, compressed once, and once more if the model finds it too long."""

    def __init__(
        self,
        policy: Plan,
        model: LLMPort,
        request: LLMRequest,
        caps: CapabilityLookup | None = None,
    ) -> None:
        self._policy, self._model, self._caps = policy, model, caps
        self._request = request.model_copy(update={"compression": None})
        self._is_edited = False

    async def generate(self) -> LLMResponse:
        await self._compress(self._policy)
        try:
            return self._for_history(await self._model.generate(self._request))
        except ModelContextOverflow:
            if not await self._compress_further():
                raise
        return self._for_history(await self._model.generate(self._request))

    async def stream(self) -> AsyncIterator[StreamEvent]:
        await self._compress(self._policy)
        may_retry = True
        while True:
            try:
                async with closing_stream(self._model.stream(self._request)) as events:
                    async for event in events:
                        may_retry = False
                        if isinstance(event, StreamDone):
                            event = StreamDone(response=self._for_history(event.response))
                        yield event
                return
            except ModelContextOverflow:
                if not (may_retry and await self._compress_further()):
                    raise
                may_retry = False

    async def _compress_further(self) -> bool:
        further = self._policy.if_still_too_long
        return further is not None and await self._compress(further, overflowed=True)

    async def _compress(self, policy: Plan, *, overflowed: bool = False) -> bool:
        request, limits = self._request, self._limits(policy)
        definitions = [*request.tools, *filter(None, [request.output_schema])]
        as_text = [Message(role="user", content=json_text(definitions))] if definitions else []
        other = policy.meter.count(as_text)
        if overflowed:
            # The provider has shown the count to be too low, so meeting the target is not enough.
            most = int((policy.meter.count(request.messages) + other) * _AFTER_OVERFLOW)
            limits = replace(limits, shrink_to_tokens=min(limits.shrink_to_tokens, most))
        messages, report = await compress_within(
            request.messages, policy, limits, "messages", force=overflowed, other_tokens=other
        )
        if report.steps_used:
            self._request = request.model_copy(update={"messages": tuple(messages)})
            self._is_edited = True
        return bool(report.steps_used)

    def _limits(self, policy: Plan) -> CompressionLimits:
        window = policy.model_max_tokens or self._policy.model_max_tokens
        name = self._request.model or port_name(self._model)[1]
        if window is None and not policy.is_in_tokens:
            caps = self._caps(name) if self._caps else known_caps(self._model, name)
            window = caps.prompt_window()
            if caps.context_window and (reply := self._request.max_output_tokens):
                window = max(window or 0, caps.context_window - reply)
        try:
            return policy.limits(window)
        except ConfigError as error:
            raise ConfigError(f"model {name!r}: {error}") from None

    def _for_history(self, reply: LLMResponse) -> LLMResponse:
        """Thinking about an edited history is refused beside the caller's own, which is whole."""
        if not self._is_edited or (message := without_thinking(reply.message)) is reply.message:
            return reply
        return reply.model_copy(update={"message": message})
