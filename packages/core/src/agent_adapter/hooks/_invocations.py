"""What hooks see of a call."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel

    from agent_adapter._calls import ToolCall
    from agent_adapter._context import ToolContext
    from agent_adapter._messages import LLMRequest, LLMResponse
    from agent_adapter._tools._arguments import BoundArguments
    from agent_adapter._tools._spec import ToolSpec


@dataclass(slots=True, eq=False)
class ToolInvocation:
    """A tool call; `call.arguments` are validated JSON under the names that the model sees."""

    spec: ToolSpec
    call: ToolCall
    ctx: ToolContext
    scratch: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """For a hook to carry data between the phases of this call, keyed by itself."""
    approval_reasons: tuple[str, ...] = field(default=(), init=False)
    """Why hooks or the policy asked for an approval."""
    cost_usd: float | None = field(default=None, init=False)
    """In `on_tool_end`: what the ledger charged for the call itself; None when unknown."""
    _replacement: BoundArguments | None = field(default=None, init=False, repr=False)
    _is_approved: bool = field(default=False, init=False, repr=False)

    def replace_arguments(self, arguments: Mapping[str, Any]) -> None:
        """From `before_tool`: go on with these arguments, which are validated first.

        It has no effect on a resumed call whose arguments a reviewer approved as they are.
        """
        if not self._is_approved:
            self._replacement = self.spec.bind(arguments)
            self.call = self.call._with(arguments=self._replacement.json)

    def require_approval(self, reason: str = "") -> None:
        """From `before_tool` or a policy: run the call only if approved; reviewers see `reason`."""
        if reason not in self.approval_reasons:
            self.approval_reasons += (reason,)


@dataclass(slots=True, eq=False)
class LLMInvocation:
    """A model call; `before_llm` may assign another `request`."""

    request: LLMRequest
    provider: str
    model: str
    ctx: ToolContext
    scratch: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """For a hook to carry data between the phases of this call, keyed by itself."""
    cost_usd: float | None = field(default=None, init=False)
    """In `on_llm_end`: what the ledger charged; None when unknown or without a ledger."""
    billed: LLMResponse | None = field(default=None, init=False, repr=False)
    """In `on_llm_end`: the reply that the provider billed, even if a hook then blocked it."""


@dataclass(slots=True, eq=False)
class NodeInvocation:
    """A run of a flow node."""

    flow: str
    node: str
    state: BaseModel
    ctx: ToolContext
