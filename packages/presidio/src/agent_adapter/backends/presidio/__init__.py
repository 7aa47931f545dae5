"""Presidio as a guard for personal data."""

from ._guard import PresidioGuard

__all__ = ["PresidioGuard"]
