"""The chat page's conversations."""

from ._host import ChatHost

__all__ = ["ChatHost"]
