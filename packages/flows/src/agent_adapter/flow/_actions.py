"""What a node can do, and how it picks the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.authoring import checks_types, require_amount
from agent_adapter.authoring.runners import CacheScope
from agent_adapter.errors import ConfigError

S = TypeVar("S")
NodeFn = Callable[[S], Any] | Callable[[S, ToolContext], Any]
"""Takes the state, and the context if it wants one; returns a mapping of updates, or None."""
Mapper = Callable[[Any], Mapping[str, Any]]


@checks_types
@dataclass(frozen=True, slots=True)
class Call:
    """Call one tool. `args` may be a function of the state; `into` is the field for its value."""

    tool: str | ToolSpec
    args: Mapping[str, Any] | Mapper = field(default_factory=dict)
    into: str | None = None


@checks_types
@dataclass(frozen=True, slots=True)
class Map:
    """Do one thing for each item of the list field `over`; `into` gets the values, in order.

    Give one of `tool`, `tool_from` and `fn`.
    """

    over: str
    tool: str | ToolSpec | None = None
    """Its arguments are `args_fn(item)`, or else the item itself."""
    tool_from: str | None = None
    """The key of each item that names its tool."""
    args_from: str = "args"
    """With `tool_from`: the key of each item that holds its arguments."""
    args_fn: Mapper | None = None
    fn: Callable[..., Any] | None = None
    """Takes the item, and the context if it wants one."""
    into: str | None = None
    on_error: Literal["fail", "skip"] = "fail"
    """`skip` leaves out the items that fail or are denied."""


@checks_types
@dataclass(frozen=True, slots=True)
class Join:
    """Follows `sources`, and runs once, when no other branch has anything left to do."""

    sources: Sequence[str]
    fn: NodeFn[Any] | None = None


@checks_types
@dataclass(frozen=True, slots=True)
class Route(Generic[S]):
    """`fn(state)` gives one label or several; `targets` lists nodes, or maps labels to them."""

    fn: Callable[[S], str | Sequence[str]]
    targets: Sequence[str] | Mapping[str, str]


class Graphed(Protocol):
    """A `Flow`."""

    name: str

    def graph(self) -> object: ...


@checks_types
class SubFlow:
    """Run another flow as one node.

    Args:
        flow: The inner flow.
        input: Inner field -> outer field, or a function from the outer state to the inner one's
            fields. By default, the fields that both states have.
        into: The outer field for the whole inner state; or outer field -> inner field; or a
            function from the inner state to updates. By default, its updates to shared fields.
    """

    def __init__(
        self,
        flow: Graphed,
        *,
        input: Mapping[str, str] | Mapper | None = None,
        into: str | Mapping[str, str] | Mapper | None = None,
    ) -> None:
        self.flow = flow
        self.input = input
        self.into = into


@checks_types
class NodeCache:
    """Reuse a node's updates for equal input: `key(state)`, else `reads`, else the state."""

    def __init__(
        self,
        ttl: float | None = None,
        *,
        key: Callable[[Any], Any] | None = None,
        reads: Sequence[str] | None = None,
        scope: CacheScope = "run",
    ) -> None:
        if key is not None and reads is not None:
            raise ConfigError("NodeCache takes key= or reads=, not both")
        if scope not in ("run", "thread", "global"):
            raise ConfigError(f"scope must be 'run', 'thread' or 'global', got {scope!r}")
        self.ttl = None if ttl is None else require_amount("ttl", ttl)
        self.key = key
        self.reads = (reads,) if isinstance(reads, str) else None if reads is None else tuple(reads)
        self.scope = scope
