"""Hooks: code that runs around tool calls, model calls and flow nodes."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names
from agent_adapter._redaction import DEFAULT_REDACT, redact

from ._dispatch import run_after, run_before, run_on_error
from ._hook import Hook, ShortCircuit, hook_name
from ._invocations import LLMInvocation, NodeInvocation, ToolInvocation

if TYPE_CHECKING:
    from .builtin._guardrail import GuardrailHook
    from .builtin._logging import LoggingHook
    from .builtin._rate_limit import Rate, RateLimitHook
    from .builtin.budgets import BudgetHook
else:
    __getattr__ = lazy_names(
        __name__,
        {
            ".builtin.budgets": ["BudgetHook"],
            ".builtin._guardrail": ["GuardrailHook"],
            ".builtin._logging": ["LoggingHook"],
            ".builtin._rate_limit": ["Rate", "RateLimitHook"],
        },
    )

__all__ = [
    "DEFAULT_REDACT",
    "BudgetHook",
    "GuardrailHook",
    "Hook",
    "LLMInvocation",
    "LoggingHook",
    "NodeInvocation",
    "Rate",
    "RateLimitHook",
    "ShortCircuit",
    "ToolInvocation",
    "hook_name",
    "redact",
    "run_after",
    "run_before",
    "run_on_error",
]
