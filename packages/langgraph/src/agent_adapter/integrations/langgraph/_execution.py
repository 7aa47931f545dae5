"""The task that is running, which LangGraph starts again from the top on each resume."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from itertools import count
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from agent_adapter import ToolContext
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.langchain import INTEGRATION as LANGCHAIN

TARGET = "langgraph"


def bind_context(config: RunnableConfig, messages: Sequence[object] = ()) -> ToolContext:
    """The thread, and the turn of `messages` as the run; `extras["langgraph"]` is the config."""
    ctx = LANGCHAIN.bind_context(config, messages)
    return ToolContext(ctx.run_id, thread_id=ctx.thread_id, extras={TARGET: config})


def field_of(state: Any, name: str) -> Any:
    """A field of a graph's state, whether that is a dict, a dataclass or a pydantic model."""
    try:
        return state[name] if isinstance(state, Mapping) else getattr(state, name)
    except (KeyError, AttributeError):
        raise ConfigError(f"the graph's state has no {name!r}: name a field that it has") from None


def current_task() -> str:
    """What names this task each time that it starts; empty outside a graph."""
    known = ensure_config().get("configurable", {})
    namespace = known.get("checkpoint_ns")
    return f"{known.get('thread_id', '')}|{namespace}" if namespace else ""


@dataclass(frozen=True)
class Execution:
    """One start of a task."""

    task: str
    parks: bool
    """The node pauses for a call after the executor has parked it, so the port need not."""
    repeats: dict[str, Iterator[int]] = field(default_factory=lambda: defaultdict(count))


_current: ContextVar[Execution | None] = ContextVar("agent_adapter.langgraph", default=None)


def current_execution() -> Execution | None:
    """That of the current task; a graph inside a tool does not inherit the tool's."""
    found = _current.get()
    return found if found is not None and found.task == current_task() else None


@contextmanager
def execution(*, parks: bool = False) -> Iterator[None]:
    token = _current.set(Execution(current_task(), parks))
    try:
        yield
    finally:
        _current.reset(token)


def one_use(node: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a node that calls the executor itself, so that identical calls each need an answer.

    Without it they count as one call, and the second gets the outcome of the first.

    Args:
        node: The node's function.

    Raises:
        ConfigError: It cannot be called.
    """
    if not callable(node):
        raise ConfigError(f"one_use takes a node's function, got {type(node).__name__}")

    @wraps(node)
    def run(*args: Any, **kwargs: Any) -> Any:
        with execution():
            return node(*args, **kwargs)

    @wraps(node)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        with execution():
            return await node(*args, **kwargs)

    return arun if any(map(inspect.iscoroutinefunction, (node, type(node).__call__))) else run
