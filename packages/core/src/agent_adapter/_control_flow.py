"""Exceptions with which a framework steers a run; they pass through the executor untouched."""

from __future__ import annotations

import asyncio

from agent_adapter.errors import ConfigError


class Interrupted(Exception):
    """A tool has paused its framework's run, and starts over when that goes on."""


_registered: tuple[type[BaseException], ...] = (asyncio.CancelledError, Interrupted)


def register_control_flow(*types: type[BaseException]) -> None:
    """Let these exception types and their subclasses pass through the executor and its ports.

    Args:
        *types: Exceptions with which a framework steers its own run.

    Raises:
        ConfigError: One of them is not an exception class.
    """
    global _registered
    for kind in types:
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise ConfigError(f"register_control_flow takes exception classes, got {kind!r}")
    _registered = tuple(dict.fromkeys((*_registered, *types)))


def is_interrupt(exc: BaseException | None) -> bool:
    """Whether `exc` is `Interrupted`, or LangGraph's own signal for that.

    Args:
        exc: What was raised, if anything.
    """
    return exc is not None and any(
        base is Interrupted or base.__name__ == "GraphInterrupt" for base in type(exc).__mro__
    )


def is_control_flow(exc: BaseException) -> bool:
    """Whether `exc` is a cancellation, a registered type, a LangGraph signal, or holds one.

    Args:
        exc: What was raised. The members of an exception group count.
    """
    if isinstance(exc, BaseExceptionGroup):
        return any(map(is_control_flow, exc.exceptions))
    return isinstance(exc, _registered) or any(
        base.__name__ == "GraphBubbleUp" for base in type(exc).__mro__
    )
