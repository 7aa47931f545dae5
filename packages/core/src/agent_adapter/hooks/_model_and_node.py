"""What hooks see of a model call, and of a flow's node."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel

    from agent_adapter._context import ToolContext
    from agent_adapter._messages import LLMRequest, LLMResponse
    from agent_adapter.cost import LedgerEntry


@dataclass(slots=True, eq=False)
class LLMInvocation:
    """A model call; `before_llm` may assign another `request`."""

    request: LLMRequest
    """What the model is asked."""
    provider: str
    """The provider's name, such as "openai"."""
    model: str
    """The model's name."""
    ctx: ToolContext
    """The run and the caller."""
    scratch: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """For a hook to carry data between the phases of this call, keyed by itself."""
    cost_usd: float | None = field(default=None, init=False)
    """In `on_llm_end`: what the ledger charged; None when unknown or without a ledger."""
    was_sent: bool = field(default=False, init=False, repr=False)
    """In `on_llm_end`: whether the model was asked."""
    blocks_a_loop: bool = field(default=False, init=False, repr=False)
    """An event loop stands still until the hooks return, so they must not wait for its calls."""
    billed: LLMResponse | None = field(default=None, init=False, repr=False)
    """In `on_llm_end`: the reply that the provider billed, even if a hook then blocked it."""
    earlier_attempts: tuple[LedgerEntry, ...] = field(default=(), init=False, repr=False)
    """In `on_llm_end`: what a wrapper spent besides, such as a cascade's rejected replies."""


@dataclass(slots=True, eq=False)
class NodeInvocation:
    """A run of a flow node."""

    flow: str
    """The flow's name."""
    node: str
    """The node's name."""
    state: BaseModel
    """The state that the node gets."""
    ctx: ToolContext
    """The run and the caller."""
