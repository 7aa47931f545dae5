"""The hooks that ship with the product."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

if TYPE_CHECKING:
    from ._circuit_breaker import CircuitBreakerHook
    from ._logging import LoggingHook
    from ._rate_limit import RateLimitHook
    from ._rate_store import Rate, RateLimitStore, StateRateLimitStore
    from ._stuck_loop import StuckLoopHook
    from .budgets import BudgetHook
    from .guards._blocklist import BlocklistGuard
    from .guards._choices import Action, Stage
    from .guards._guard import (
        DEFAULT_STAGES,
        CallableGuard,
        ContentGuard,
        GuardrailHook,
        GuardVerdict,
    )
    from .guards._injections import find_injections
    from .guards._pii import PIIGuard
    from .guards._text import TextGuard
    from .guards._untrusted import UntrustedContentHook
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._circuit_breaker": ["CircuitBreakerHook"],
            "._logging": ["LoggingHook"],
            "._rate_limit": ["RateLimitHook"],
            "._rate_store": ["Rate", "RateLimitStore", "StateRateLimitStore"],
            "._stuck_loop": ["StuckLoopHook"],
            ".budgets": ["BudgetHook"],
            ".guards._blocklist": ["BlocklistGuard"],
            ".guards._choices": ["Action", "Stage"],
            ".guards._guard": [
                "DEFAULT_STAGES",
                "CallableGuard",
                "ContentGuard",
                "GuardrailHook",
                "GuardVerdict",
            ],
            ".guards._injections": ["find_injections"],
            ".guards._pii": ["PIIGuard"],
            ".guards._text": ["TextGuard"],
            ".guards._untrusted": ["UntrustedContentHook"],
        },
    )

__all__ = [
    "DEFAULT_STAGES",
    "Action",
    "BlocklistGuard",
    "BudgetHook",
    "CallableGuard",
    "CircuitBreakerHook",
    "ContentGuard",
    "GuardVerdict",
    "GuardrailHook",
    "LoggingHook",
    "PIIGuard",
    "Rate",
    "RateLimitHook",
    "RateLimitStore",
    "Stage",
    "StateRateLimitStore",
    "StuckLoopHook",
    "TextGuard",
    "UntrustedContentHook",
    "find_injections",
]
