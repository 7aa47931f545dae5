"""Compressing an AG2 agent's history."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ag2 import Context
from ag2.events import BaseEvent

from agent_adapter import MissingDependency

from ._tools import TARGET

if TYPE_CHECKING:
    from agent_adapter.context import CompressionPolicy, Pinned


@dataclass
class CompressAssemblyPolicy:
    """An AG2 assembly policy that shortens what is sent; the stream keeps every event."""

    policy: CompressionPolicy
    """When and how to shorten the conversation."""
    pinned: Pinned | None = None
    """Says which further messages must stay as they are."""
    model_max_tokens: int | None = None
    """The model's context window, if the policy has none."""
    name: str = "agent_adapter_compression"
    """What AG2 calls this policy."""

    async def apply(
        self, prompts: list[str], events: list[BaseEvent], context: Context
    ) -> tuple[list[str], list[BaseEvent]]:
        """The prompts as they are, and the events compressed.

        Args:
            prompts: The system prompts.
            events: The conversation.
            context: AG2's context.
        """
        from agent_adapter.context import Compressor

        from ._format import SPEAKING

        # A silent event, such as a provider's reasoning, stays or goes with the next message.
        # An edited message is a copy, which is known by its time.
        before: defaultdict[object, list[BaseEvent]] = defaultdict(list)
        places: list[int] = []
        silent: list[BaseEvent] = []
        for place, event in enumerate(events):
            if isinstance(event, SPEAKING):
                before[type(event), event.created_at] += silent
                places.append(place)
                silent = []
            else:
                silent.append(event)
        pinned = self.pinned
        if pinned is not None and not callable(pinned):
            pinned = [n for n, place in enumerate(places) if place in pinned]
        compressor = Compressor(self.policy, TARGET, pinned, self.model_max_tokens)
        messages = await compressor([events[place] for place in places])
        kept = [e for m in messages for e in (*before.pop((type(m), m.created_at), ()), m)]
        return prompts, [*kept, *silent]


def ag2_compress_policy(
    policy: CompressionPolicy, *, pinned: Pinned | None = None, model_max_tokens: int | None = None
) -> CompressAssemblyPolicy:
    """For `Agent(assembly=[...])`: compresses the history before each model call.

    Args:
        policy: When and how to shorten the conversation.
        pinned: Says which further messages must stay as they are.
        model_max_tokens: The model's context window, if the policy has none.
    """
    try:
        from agent_adapter.context import Compressor
    except ImportError as error:
        raise MissingDependency.for_extra("context", "ag2_compress_policy") from error
    Compressor(policy, TARGET, pinned, model_max_tokens)  # refuses a wrong setting now
    return CompressAssemblyPolicy(policy, pinned, model_max_tokens)
