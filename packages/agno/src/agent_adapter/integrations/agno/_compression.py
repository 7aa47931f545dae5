"""Compressing what an Agno model sends."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from agent_adapter import MissingDependency

from ._models import M, ProviderCall, intercepted
from ._pauses import TARGET

if TYPE_CHECKING:
    from agent_adapter.context import CompressionPolicy, Pinned


def agno_compressed_model(
    model: M,
    policy: CompressionPolicy,
    *,
    pinned: Pinned | None = None,
    model_max_tokens: int | None = None,
) -> M:
    """A copy of an Agno model that compresses each request; the run's own history stays whole.

    Args:
        model: The Agno model.
        policy: When and how to shorten the conversation.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """
    try:
        from agent_adapter.context import Compressor
    except ImportError as error:
        raise MissingDependency.for_extra("context", "agno_compressed_model") from error
    compressor = Compressor(policy, TARGET, pinned, model_max_tokens)

    @contextmanager
    def around(call: ProviderCall) -> Iterator[None]:
        call.options["messages"] = compressor.sync(call.options["messages"])
        yield

    @asynccontextmanager
    async def around_async(call: ProviderCall) -> AsyncIterator[None]:
        call.options["messages"] = await compressor(call.options["messages"])
        yield

    return intercepted(model, around, around_async)
