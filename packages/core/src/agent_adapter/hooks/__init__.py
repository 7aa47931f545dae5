"""Hooks: code that runs around tool calls, model calls and flow nodes."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names, names_in
from agent_adapter._redaction import DEFAULT_REDACT, redact

from ._dispatch import run_after, run_before, run_on_error
from ._hook import Hook, ShortCircuit, hook_name
from ._invocations import ToolInvocation

# The built-in hooks are another distribution's.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from agent_adapter.backends.nemo import NemoGuard as NemoGuard
    from agent_adapter.backends.presidio import PresidioGuard as PresidioGuard
    from agent_adapter.hooks.builtin import (
        Action,
        BlocklistGuard,
        BudgetHook,
        CallableGuard,
        CircuitBreakerHook,
        ContentGuard,
        GuardrailHook,
        GuardVerdict,
        LoggingHook,
        PIIGuard,
        Rate,
        RateLimitHook,
        Stage,
        StateRateLimitStore,
        StuckLoopHook,
        TextGuard,
        UntrustedContentHook,
        find_injections,
    )

    from ._model_and_node import LLMInvocation, NodeInvocation
else:
    __getattr__ = lazy_names(
        __name__,
        {"._model_and_node": "LLMInvocation NodeInvocation"},
        {
            "NemoGuard": ("nemo", "agent_adapter.backends.nemo"),
            "PresidioGuard": ("presidio", "agent_adapter.backends.presidio"),
            **names_in(
                "controls",
                "agent_adapter.hooks.builtin",
                "Action BlocklistGuard BudgetHook CallableGuard CircuitBreakerHook ContentGuard "
                "GuardVerdict GuardrailHook LoggingHook PIIGuard Rate "
                "RateLimitHook Stage StateRateLimitStore StuckLoopHook TextGuard "
                "UntrustedContentHook find_injections",
            ),
        },
    )

__all__ = [
    "DEFAULT_REDACT",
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
