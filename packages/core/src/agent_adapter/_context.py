"""Who is calling, in which run, and what a tool may use while it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from agent_adapter._argument_types import checks_types
from agent_adapter._run_state import RunState
from agent_adapter._scope import Scope
from agent_adapter.tracing import EventSink, EventType, emit, make_event

if TYPE_CHECKING:
    from agent_adapter.approval._records import ApprovalDecision
    from agent_adapter.cache._port import CachePort
    from agent_adapter.cost._ledger import LedgerPort
    from agent_adapter.state._port import StateStore

T = TypeVar("T")


@checks_types
@dataclass(frozen=True, slots=True)
class Principal:
    """An authenticated caller."""

    id: str
    """Keeps this caller's runs, calls and approvals apart from others'."""
    scopes: frozenset[str] = frozenset()
    """The caller's permissions, which a tool's `requires` is checked against."""
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    """What the sign-in said of the caller, such as `groups`, for the policy."""

    @property
    def groups(self) -> tuple[str, ...]:
        """The names in its `groups` claim, which holds one or a list of them."""
        claim = self.claims.get("groups")
        listed = claim if isinstance(claim, list | tuple | set | frozenset) else [claim]
        return tuple(sorted(str(name) for name in listed if _is_name(name)))


def _is_name(value: object) -> bool:
    return type(value) is int or (isinstance(value, str) and value != "")


@dataclass(slots=True)
class ToolContext:
    """The run that a call belongs to. A tool gets it by annotating a parameter with this type."""

    run_id: str = ""
    """The run. Limits, budgets and the mark of untrusted content hold for one run."""
    call_id: str = ""
    """The call that is running."""
    state: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The host's JSON data; a parked call stores it."""
    extras: dict[str, Any] = field(default_factory=dict, repr=False)
    """The host's live objects; never stored."""
    thread_id: str = ""
    """The conversation that the run belongs to."""
    ledger: LedgerPort | None = field(default=None, repr=False)
    """Where the costs of the run are recorded."""
    cache: CachePort | None = field(default=None, repr=False)
    """The executor's cache."""
    sink: EventSink | None = field(default=None, repr=False)
    """Where the run's events go."""
    approval: ApprovalDecision | None = None
    """The decision under which this call runs. Setting it approves nothing."""
    user_id: str = ""
    """The end user for whom the call is made."""
    _: KW_ONLY
    principal: Principal | None = None
    """The authenticated caller, if there is one."""
    parent_call_id: str = ""
    """The call that made this one, if any."""
    run: RunState = field(default_factory=RunState, repr=False, compare=False)
    """Marks and counters for hooks."""
    store: StateStore | None = field(default=None, repr=False, compare=False)
    """The executor's state store, unless its state is in this process alone."""
    scope: Scope | None = field(default=None, repr=False, compare=False)
    """The call or node that this context belongs to. It is the executor's own."""

    @property
    def owner(self) -> str:
        """The key that keeps this caller's runs, approvals and cache entries from others'."""
        user = f"user:{self.user_id}" if self.user_id else ""
        if self.principal is None:
            return user
        escaped = self.principal.id.replace("%", "%25").replace("/", "%2F")
        return f"principal:{escaped}/{user}"

    @property
    def idempotency_key(self) -> str:
        """The same across this call's retries and resumes; hand it to the system you change."""
        from agent_adapter._digest import digest

        # With the tool and its arguments, since a model may reuse an id for another call.
        scope = self.scope or Scope("", "", None)
        call = (self.call_id == scope.id and scope.turn) or self.call_id
        source = [self.owner, self.run_id, call, scope.keyed]
        if scope.key is None or scope.key[0] != source:  # compared by identity, so at no cost
            scope.key = (source, digest(source))
        return scope.key[1]

    async def ask(self, question: str, answer_type: type[T]) -> T:
        """Put a question to the user, through the approval port, and return the valid answer.

        With a deferred port the call parks, and its function starts over once there is an answer.
        The tool must allow that, with `asks=True`, `idempotent=True` or `effects="read"`.

        Args:
            question: What the user reads.
            answer_type: A pydantic model, or any type that pydantic validates.

        Raises:
            ApprovalDenied: The user declined, the question expired, or there is no port.
            ToolUsageError: No tool is running, or it may not start over.
        """
        questions = import_module("agent_adapter.exec._call.questions")
        answer: T = await questions.answer_to(self, question, answer_type)
        return answer

    def progress(self, done: float, total: float | None = None, message: str = "") -> None:
        """Tell the event sinks how far the call has come. It is safe to call from any thread.

        Args:
            done: How much is done, in any unit.
            total: How much there is in all, if that is known.
            message: A few words for the user.
        """
        event = make_event(EventType.TOOL_PROGRESS, self, done=done, total=total, message=message)
        emit(self.sink, event)
