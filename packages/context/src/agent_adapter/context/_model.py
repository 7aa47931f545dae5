"""A model whose requests are all compressed."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.models import CapabilityLookup, LLMPort, StreamEvent

from . import _checks
from ._caps import port_name
from ._compress import checked_policy
from ._policy import CompressionPolicy
from ._requests import CompressedCall

When = Callable[[LLMRequest], bool]


class CompressingModel:
    """`model`, with `policy` applied to each request that has no policy of its own.

    Args:
        model: The port that gets the compressed requests.
        policy: How to compress them.
        when: Chooses the requests to compress; all by default.
        caps: Gives a model's window by its name, in place of the price table.
    """

    def __init__(
        self,
        model: LLMPort,
        policy: CompressionPolicy,
        when: When | None = None,
        *,
        caps: CapabilityLookup | None = None,
    ) -> None:
        self._port = _checks.model("model", model)
        self.policy = checked_policy(policy)
        self._when = when and _checks.function("when", when)
        self._caps = caps and _checks.function("caps", caps)
        self.provider, self.model = port_name(model)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply to the compressed request."""
        call = self._call(request)
        return await (call.generate() if call else self._port.generate(request))

    def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The reply to the compressed request, in pieces."""
        call = self._call(request)
        return call.stream() if call else self._port.stream(request)

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """Those of the wrapped model, and the policy."""
        return {**self._port.cache_key_fields(request), "compression": repr(self.policy)}

    def _call(self, request: LLMRequest) -> CompressedCall | None:
        if request.compression is None and self._when is not None and not self._when(request):
            return None
        return CompressedCall(request.compression or self.policy, self._port, request, self._caps)
