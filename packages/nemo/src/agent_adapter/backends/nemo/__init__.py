"""NeMo Guardrails as a guard."""

from ._guard import NemoGuard

__all__ = ["NemoGuard"]
