"""What the code that holds a context is running inside: a tool call, a node or a model call."""

from __future__ import annotations

import threading
from typing import Any

_numbering = threading.Lock()


class Scope:
    """A link in the chain of work around a context. It is the executor's own, and not for tools.

    This class only carries a journal or a bridge. Tool calls and nodes subclass it, and give ids
    to the calls that their code makes.

    Args:
        id: The id of the call or node.
        run_id: The id of the run.
        around: The scope that this one is inside.
        journal: Where a durable run notes the calls that are made inside it.
    """

    gives_ids = False
    is_tool_call = False
    is_retry = False
    bridge: Any = None
    """What a framework or a runner tells the executor; calls inside a tool do not inherit it."""
    turn = ""
    """For a call whose id a model may reuse: what tells it from the others with that id."""
    keyed: Any = None
    """The tool's name and arguments, from which `ToolContext.idempotency_key` is made."""
    key: tuple[Any, str] | None = None
    """That key, and what it was made from."""
    _made: dict[str, int] | None = None

    def __init__(self, id: str, run_id: str, around: Scope | None, journal: Any = None) -> None:
        self.id = id
        self.run_id = run_id
        self.around = around
        self.journal = journal

    @property
    def numbering(self) -> Scope | None:
        """The nearest tool call or node, which gives ids to the calls inside it."""
        return self if self.gives_ids else self.around and self.around.numbering

    @property
    def tool_call(self) -> Any:
        """The scope of the nearest tool call that is still running, or None."""
        return self if self.is_tool_call else self.around and self.around.tool_call

    @property
    def hides_input(self) -> bool:
        """Whether what the work inside it was given may hold a secret that a call hands on."""
        return self.around is not None and self.around.hides_input

    @property
    def has_given_ids(self) -> bool:
        return bool(self._made)

    def inner_id(self, what: str) -> tuple[str, int]:
        """An id for a call inside this scope, and how many like it came before.

        It is the same each time that the scope's code runs, so the call's record is found again.

        Args:
            what: Text that stands for the call's tool and arguments.
        """
        from agent_adapter._digest import digest

        with _numbering:
            self._made = self._made or {}
            earlier = self._made.get(what, 0)
            self._made[what] = earlier + 1
        return "call_" + digest([self.turn or self.id, what, earlier]), earlier

    def start_over(self) -> None:
        """Its code is about to run again, and its calls are to get the same ids."""
        self._made, self.is_retry = None, True


def carrying(
    around: Scope | None, run_id: str, *, journal: Any = None, bridge: Any = None
) -> Scope:
    """`around` with a journal or a bridge in place of its own.

    Args:
        around: The scope to go on from.
        run_id: The id of the run.
        journal: Where a durable run notes its calls.
        bridge: What a framework or a runner tells the executor about its calls.
    """
    if around is not None and around.run_id == run_id:
        journal = journal or around.journal
    scope = Scope("" if around is None else around.id, run_id, around, journal)
    scope.bridge, scope.keyed = bridge or (around and around.bridge), around and around.keyed
    scope.turn = "" if around is None else around.turn
    return scope
