"""Hooks: code that runs around tool calls, model calls and flow nodes."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names
from agent_adapter._redaction import DEFAULT_REDACT, redact

from ._dispatch import run_after, run_before, run_on_error
from ._hook import Hook, ShortCircuit, hook_name
from ._invocations import LLMInvocation, NodeInvocation, ToolInvocation

if TYPE_CHECKING:
    from agent_adapter.backends.nemo import NemoGuard as NemoGuard
    from agent_adapter.backends.presidio import PresidioGuard as PresidioGuard

    from .builtin._circuit_breaker import CircuitBreakerHook
    from .builtin._logging import LoggingHook
    from .builtin._rate_limit import RateLimitHook
    from .builtin._rate_store import Rate, StateRateLimitStore
    from .builtin._stuck_loop import StuckLoopHook
    from .builtin.budgets import BudgetHook
    from .builtin.guards._blocklist import BlocklistGuard
    from .builtin.guards._guard import (
        DEFAULT_STAGES,
        Action,
        CallableGuard,
        ContentGuard,
        GuardrailHook,
        GuardVerdict,
        Stage,
    )
    from .builtin.guards._injections import find_injections
    from .builtin.guards._pii import PIIGuard
    from .builtin.guards._text import TextGuard
    from .builtin.guards._untrusted import UntrustedContentHook
else:
    __getattr__ = lazy_names(
        __name__,
        {
            ".builtin.budgets": ["BudgetHook"],
            ".builtin._circuit_breaker": ["CircuitBreakerHook"],
            ".builtin._stuck_loop": ["StuckLoopHook"],
            ".builtin.guards._blocklist": ["BlocklistGuard"],
            ".builtin.guards._guard": [
                "DEFAULT_STAGES",
                "Action",
                "CallableGuard",
                "ContentGuard",
                "GuardrailHook",
                "GuardVerdict",
                "Stage",
            ],
            ".builtin.guards._injections": ["find_injections"],
            ".builtin.guards._pii": ["PIIGuard"],
            ".builtin.guards._text": ["TextGuard"],
            ".builtin.guards._untrusted": ["UntrustedContentHook"],
            ".builtin._logging": ["LoggingHook"],
            ".builtin._rate_limit": ["RateLimitHook"],
            ".builtin._rate_store": ["Rate", "StateRateLimitStore"],
        },
        {
            "NemoGuard": ("nemo", "agent_adapter.backends.nemo"),
            "PresidioGuard": ("presidio", "agent_adapter.backends.presidio"),
        },
    )

__all__ = [
    "DEFAULT_REDACT",
    "DEFAULT_STAGES",
    "Action",
    "BlocklistGuard",
    "BudgetHook",
    "CallableGuard",
    "CircuitBreakerHook",
    "ContentGuard",
    "GuardVerdict",
    "GuardrailHook",
    "Hook",
    "LLMInvocation",
    "LoggingHook",
    "NodeInvocation",
    "PIIGuard",
    "Rate",
    "RateLimitHook",
    "ShortCircuit",
    "Stage",
    "StateRateLimitStore",
    "StuckLoopHook",
    "TextGuard",
    "ToolInvocation",
    "UntrustedContentHook",
    "find_injections",
    "hook_name",
    "redact",
    "run_after",
    "run_before",
    "run_on_error",
]
