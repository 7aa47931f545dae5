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


@dataclass(frozen=True, slots=True)
class Call:
    """A node that calls one tool."""

    tool: str | ToolSpec
    """The tool, or its name."""
    args: Mapping[str, Any] | Mapper = field(default_factory=dict)
    """Its arguments, or a function that makes them from the state."""
    into: str | None = None
    """The field of the state that gets its value."""


@dataclass(frozen=True, slots=True)
class Map:
    """A node that does one thing for each item of a list.

    Give one of `tool`, `tool_from` and `fn`.
    """

    over: str
    """The field of the state that holds the list."""
    tool: str | ToolSpec | None = None
    """Its arguments are `args_fn(item)`, or else the item itself."""
    tool_from: str | None = None
    """The key of each item that names its tool."""
    args_from: str = "args"
    """With `tool_from`: the key of each item that holds its arguments."""
    args_fn: Mapper | None = None
    """Makes the tool's arguments from an item."""
    fn: Callable[..., Any] | None = None
    """Takes the item, and the context if it wants one."""
    into: str | None = None
    """The field that gets the values, in order."""
    on_error: Literal["fail", "skip"] = "fail"
    """`skip` leaves out the items that fail or are denied."""


@dataclass(frozen=True, slots=True)
class Join:
    """A node that runs once, when no other branch has anything left to do."""

    sources: Sequence[str]
    """The nodes that it follows."""
    fn: NodeFn[Any] | None = None
    """A function of the state, if the node is to do more than wait."""


@dataclass(frozen=True, slots=True)
class Route(Generic[S]):
    """Picks what runs next."""

    fn: Callable[[S], str | Sequence[str]]
    """Gets the state, and gives one label or several."""
    targets: Sequence[str] | Mapping[str, str]
    """The nodes that it can pick, or a mapping from labels to nodes."""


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
    """Reuses a node's updates for equal input. By default the input is the whole state.

    Args:
        ttl: For how many seconds they are kept; None is no limit.
        key: Gets the state, and gives what counts as the input.
        reads: The fields that count as the input.
        scope: Who shares them: one run, one thread, or every caller.

    Raises:
        ConfigError: Both `key` and `reads` are given, or the scope is unknown.
    """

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
