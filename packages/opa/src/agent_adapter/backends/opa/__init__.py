"""The decision of an Open Policy Agent server on every tool call."""

from ._policy import OpaPolicy

__all__ = ["OpaPolicy"]
