"""The values that pass along the call path."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from agent_adapter._context import ToolContext
from agent_adapter._control_flow import is_interrupt
from agent_adapter.errors import ApprovalPending, RecoveryNeedsDecision, StoreUnavailable
from agent_adapter.hooks._invocations import ToolInvocation
from agent_adapter.tracing._events import make_event
from agent_adapter.tracing._sinks import emit

from .identity import Identity

if TYPE_CHECKING:
    from agent_adapter._approvers import Approvers
    from agent_adapter._gate import Gate
    from agent_adapter._results import ToolResult
    from agent_adapter._tools._arguments import BoundArguments
    from agent_adapter._tools._registry import Registry
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.approval import (
        ApprovalDecision,
        ApprovalPort,
        ApprovalRecord,
        ApprovalRequest,
    )
    from agent_adapter.tracing import EventSink

    from .._policy import ToolPolicy
    from .._setup import Setup

AGENT_KIND = "agent"
_WAITS = (ApprovalPending, RecoveryNeedsDecision, StoreUnavailable)


class Bridge(NamedTuple):
    """What a framework's bridge or a flow's runner tells the executor about its calls."""

    port: ApprovalPort | None = None
    """Decides these calls, in place of the executor's own port."""
    rejoins: bool = False
    """A parked call will not come back under its id, so an identical call takes its request."""
    has_own_id: bool = False
    """No other call of the run has this id, in any conversation; or none that has its `turn`."""
    turn: str = ""
    """A digest that tells the call from others to which a model gave the same id."""


class Resumed(NamedTuple):
    """The request that `Executor.resume` goes on with."""

    record: ApprovalRecord
    is_first: bool
    """False for a resume that only asks for the stored outcome."""
    is_unsaved: bool
    """The decision has an edit, which is stored only once it has passed the rules."""
    needs: list[Approvers] | None = None
    """Given to check such an edit and no more. It gets the rules on who approves the edit."""


class Watch:
    """What a batch needs to know of a call that it may cancel."""

    is_approved = False
    result: ToolResult | None = None


@dataclass(slots=True, eq=False, repr=False)
class Ask:
    """A call as its maker hands it in."""

    name: str
    """The tool's name."""
    arguments: Any
    """The arguments as they were given."""
    id: str = ""
    """The id under which the call can come back."""
    spec: ToolSpec | None = None
    """The tool, if it is not to be looked up by its name."""
    registry: Registry | None = None
    """Where to look it up, in place of the executor's registry."""
    is_a_models: bool = False
    """Its outcome is told to a model, which will not make it again."""
    refusal: BaseException | None = None
    """Ends the call, with an outcome like any other."""
    twin: int = 0
    """How many identical calls come before it in its batch."""
    behind: tuple[ApprovalRequest, ...] = ()
    """Earlier calls of its turn that wait. It may ask for its own approval, but not run."""
    follows: tuple[str, ...] = ()
    """The approval ids of all that its turn runs first; "" is a call that has no request."""
    resumed: Resumed | None = None
    """The request that the call goes on with."""
    watch: Watch | None = None
    """Tells a batch how far the call has come."""
    holds_run: bool = False
    """Its maker made its context with `in_run`, and stays in that block until the call ends."""
    screened: Call | None = None
    """The call as `screen` left it; it goes on from there."""


class Outcome(NamedTuple):
    """How a call ended, before the hooks and the stores have heard of it."""

    value: Any = None
    error: BaseException | None = None
    attempts: int = 0
    is_cached: bool = False
    is_replayed: bool = False
    is_cut_short: bool = False
    """Nobody knows whether the function had its effect."""
    edited: dict[str, Any] | None = None
    """For a replay: the arguments that a reviewer put in place of the caller's."""

    @property
    def is_waiting(self) -> bool:
        """Whether the call has yet to get its outcome, and will be made again for it."""
        return self.error is not None and (isinstance(self.error, _WAITS) or self.is_interrupted)

    @property
    def is_interrupted(self) -> bool:
        """Whether the function or the port has paused a framework's run, to start it over."""
        return is_interrupt(self.error)

    @property
    def is_parked(self) -> bool:
        return isinstance(self.error, ApprovalPending) or self.is_interrupted


class Ticket(NamedTuple):
    """What admission has come to: go ahead with `arguments`, unless there is an `outcome`."""

    arguments: BoundArguments | None = None
    outcome: Outcome | None = None
    record: ApprovalRecord | None = None
    """The call's request in the approval store."""
    effect: ApprovalRecord | None = None
    """Or else its record among the effects."""
    decision: ApprovalDecision | None = None
    approval_id: str = ""
    owes_count: bool = False
    """The run's limits count it, and no commit has done so yet."""
    is_unread: bool = False
    """The run's state was not read for it."""
    has_counted: bool = False
    has_started: bool = False
    """Its decision is used up, or its start is on record."""
    places: tuple[Gate, ...] = ()

    def counted(self) -> Ticket:
        """The ticket after a commit that has paid what it owed."""
        return self._replace(owes_count=False, has_counted=self.has_counted or self.owes_count)

    def holding(self, places: tuple[Gate, ...]) -> Ticket:
        return tuple.__new__(Ticket, (*self[:-1], places))  # a fifth of the time of `_replace`

    @property
    def bound(self) -> BoundArguments:
        """`arguments`, for the stages after validation."""
        assert self.arguments is not None
        return self.arguments


Passage = Ticket | Awaitable[Ticket]
"""What a stage returns: the ticket, or an awaitable for it if the stage has to wait."""


async def passed(passage: Passage) -> Ticket:
    """For a stage that is called from somewhere other than the path."""
    return passage if isinstance(passage, Ticket) else await passage


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Route:
    """What one tool's calls need under one executor, worked out when the two first meet."""

    spec: ToolSpec
    policies: tuple[ToolPolicy, ...]
    """Those that do not let every call of the tool pass."""
    may_be_hidden: bool
    """Some callers may not see the tool."""
    in_run: bool
    """False for a call that is a run of its own, and so has no past."""
    is_journalled: bool
    is_external: bool
    """Something else runs the function."""
    is_counted: bool
    is_marking: bool
    """The tool reads untrusted content."""
    is_hooked: bool
    may_ask: bool
    """The tool, a policy, a hook or untrusted content may want an approval."""
    is_on_record: bool
    """The state store may know something of the call or its run, or may have to."""
    is_shared: bool
    """The executor has a state store."""
    is_audited: bool
    is_reviewed: bool
    """Hooks see its value or its error."""
    needs_loop: bool
    """Running or recording it needs an event loop, even if no stage of admission waits."""
    caps: tuple[tuple[str, int], ...]
    """The concurrency caps on it, as the kind that each is for and its size."""
    admitting: tuple[Callable[[Call, Ticket], Passage], ...] = ()


@dataclass(slots=True, eq=False, repr=False)
class Call:
    """A call that has found its tool and its run. No stage changes it."""

    ask: Ask
    setup: Setup
    route: Route
    spec: ToolSpec
    ctx: ToolContext
    identity: Identity
    inv: ToolInvocation
    sinks: tuple[EventSink, ...]
    began: float

    @property
    def name(self) -> str:
        return self.identity.name

    def emit(self, type: str, **data: Any) -> None:
        if self.sinks:
            emit(self.ctx.sink, make_event(type, self.ctx, tool=self.name, **data))
