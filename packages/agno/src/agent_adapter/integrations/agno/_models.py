"""Standing between an Agno model and its provider; Agno has no callback on model calls."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, aclosing
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

from agno.models.base import Model
from agno.models.response import ModelResponse

from agent_adapter.errors import ConfigError

M = TypeVar("M", bound=Model)


@dataclass
class ProviderCall:
    model: Model
    options: dict[str, Any]
    """The keyword arguments of the call, which may be changed before it is made."""
    replies: list[ModelResponse] = field(default_factory=list)
    """The reply, or the pieces of a stream so far."""


def intercepted(
    model: M,
    around: Callable[[ProviderCall], AbstractContextManager[None]],
    around_async: Callable[[ProviderCall], AbstractAsyncContextManager[None]],
) -> M:
    """A copy of `model` that makes each provider call inside one of the two context managers."""
    if not isinstance(model, Model):
        raise ConfigError(
            f"the model must be an Agno model, such as OpenAIChat(...), got {type(model).__name__}"
        )
    base: Any = type(model)

    def invoke(self: Model, **options: Any) -> ModelResponse:
        with around(call := ProviderCall(self, options)):
            call.replies.append(base.invoke(self, **call.options))
        return call.replies[0]

    async def ainvoke(self: Model, **options: Any) -> ModelResponse:
        async with around_async(call := ProviderCall(self, options)):
            call.replies.append(await base.ainvoke(self, **call.options))
        return call.replies[0]

    def invoke_stream(self: Model, **options: Any) -> Iterator[ModelResponse]:
        with around(call := ProviderCall(self, options)):
            for piece in base.invoke_stream(self, **call.options):
                call.replies.append(piece)
                yield piece

    async def ainvoke_stream(self: Model, **options: Any) -> AsyncIterator[ModelResponse]:
        async with (
            around_async(call := ProviderCall(self, options)),
            aclosing(base.ainvoke_stream(self, **call.options)) as pieces,
        ):
            async for piece in pieces:
                call.replies.append(piece)
                yield piece

    # A subclass, which survives Agno's copying, under the names by which Agno knows a provider.
    members = {way.__name__: way for way in (invoke, ainvoke, invoke_stream, ainvoke_stream)}
    changed = copy(model)
    changed.__class__ = type(base.__name__, (base,), {**members, "__module__": base.__module__})
    return changed
