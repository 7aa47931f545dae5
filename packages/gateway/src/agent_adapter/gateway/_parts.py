"""Things that are built from the settings, kept across a reload, and closed again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from agent_adapter import Executor
from agent_adapter.approval import ApprovalStore
from agent_adapter.tracing import EventSink

from ._settings import Settings


@dataclass(frozen=True)
class Site:
    """What a part is built on."""

    settings: Settings
    executor: Executor
    """Its sinks get every event, under any policy, and its `state` is the gateway's store."""
    approvals: ApprovalStore
    definitions: dict[str, str]
    """A live table of each remote tool's digest."""
    parts: dict[str, Any] = field(default_factory=dict)
    """What the earlier parts gave, by name."""

    @contextmanager
    def listening(self, sink: EventSink) -> Iterator[None]:
        """Give `sink` the events of the block. Stop it only afterwards, so that it misses none."""
        self.executor.add_sink(sink)
        try:
            yield
        finally:
            self.executor.sink.remove(sink)


@dataclass(frozen=True)
class Recipe:
    name: str
    reads: Callable[[Settings], object]
    """All that it takes from the settings. A reload builds it again only if that has changed."""
    build: Callable[[Site], AbstractContextManager[Any]]


@dataclass(frozen=True)
class _Built:
    read: object
    value: Any
    closing: ExitStack


class Parts:
    def __init__(self, recipes: Sequence[Recipe]) -> None:
        self._recipes = recipes
        self._built: dict[str, _Built] = {}

    def __getitem__(self, name: str) -> Any:
        return self._built[name].value

    @contextmanager
    def replacing(self, site: Site) -> Iterator[ExitStack]:
        """Build what has changed. If that or the block fails, the old parts stay.

        Afterwards, close the stack that it gives, which holds the parts that were replaced.
        """
        built, replaced = {}, ExitStack()
        with ExitStack() as undo:
            for recipe in self._recipes:
                part, read = self._built.get(recipe.name), recipe.reads(site.settings)
                if part is None or part.read != read:
                    closing = undo.enter_context(ExitStack())
                    part = _Built(read, closing.enter_context(recipe.build(site)), closing)
                built[recipe.name], site.parts[recipe.name] = part, part.value
            yield replaced
            undo.pop_all()
        for name, old in self._built.items():
            if built[name] is not old:
                replaced.push(old.closing)
        self._built = built

    def close(self) -> None:
        with ExitStack() as stack:
            for part in self._built.values():
                stack.push(part.closing)
