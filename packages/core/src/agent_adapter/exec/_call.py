"""One call on its way through the stages."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter._calls import ToolCall, ToolResult
from agent_adapter._context import ToolContext
from agent_adapter._run_state import RunState
from agent_adapter.errors import ToolUsageError
from agent_adapter.hooks._invocations import ToolInvocation
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import quick_id
from agent_adapter.tracing._events import make_event
from agent_adapter.tracing._sinks import emit, is_heard, joined_sink

if TYPE_CHECKING:
    from agent_adapter._gate import Gate
    from agent_adapter._tools._arguments import BoundArguments
    from agent_adapter._tools._registry import Registry
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.approval import ApprovalDecision, ApprovalRecord

    from ._guards import CallNote
    from ._setup import Setup

AGENT_KIND = "agent"


class Call:
    """The state of one call. The class holds the defaults, so a plain call sets few fields."""

    # Given by whoever makes the call.
    spec: ToolSpec = None  # type: ignore[assignment]  # set by stage 1 unless it was given
    registry: Registry | None = None
    refusal: BaseException | None = None
    """Ends the call at once, with an outcome like any other."""
    is_twin = False
    """An identical call is in the same batch, so this one never rejoins its request."""
    is_resume = False
    unsaved_decision = False
    """A resume brought edited arguments, which are stored only once they have passed."""

    ctx: ToolContext
    bound: BoundArguments
    parent: Call | None = None
    run_key: tuple[str, str] | None = None
    """None for a call that is a run of its own."""
    has_given_id = False
    rejoinable = True
    heard = False
    started_at = 0.0
    note: CallNote | None = None
    record: ApprovalRecord | None = None
    approval_id = ""
    decision: ApprovalDecision | None = None
    consumed = False
    holds_once = False
    announced = False
    attempts = 0
    cached = False
    replayed = False
    cut_short = False
    """The function was interrupted, so nobody knows whether its effect happened."""
    result: ToolResult | None = None
    inner_gates: dict[tuple[str, int], Gate] | None = None
    inner_calls: dict[str, int] | None = None
    _inv: ToolInvocation | None = None
    _digest = ""

    def __init__(self, setup: Setup, name: str, arguments: Any, call_id: str = "") -> None:
        self.setup = setup
        self.name = name
        self.arguments = arguments
        self.id = call_id

    def join_run(self, given: ToolContext | None) -> None:
        """Make the call's own context, inside the run of `given` or of the current context."""
        setup, current = self.setup, CURRENT.get()
        self.has_given_id = bool(self.id)
        self.id = self.id or quick_id("call_")
        if (outer := current if given is None else given) is None:
            run_id = quick_id("run_")
            self.ctx = ctx = ToolContext(
                run_id, self.id, {}, {}, "", setup.ledger, setup.cache, setup.hub
            )
            ctx._call = self
            self.heard = bool(setup.hub.sinks)
            return
        if outer.run_id:
            run_id, self.run_key = outer.run_id, (outer.owner, outer.run_id)
            run = setup.runs.enter(self.run_key, outer.run)
        else:
            run_id, run = quick_id("run_"), RunState()
        holder = outer._call or (current and current._call)
        if holder and (parent := holder.tool_call) and parent.ctx.run_id == run_id:
            self.parent = parent
        self.ctx = child_context(setup, outer, run_id, self.id, run)
        self.ctx._call = self
        self.heard = is_heard(self.ctx.sink)

    def rename(self, call_id: str) -> None:
        self.id = self.ctx.call_id = call_id
        self._inv = None

    def use_arguments(self, bound: BoundArguments) -> None:
        self.bound = bound
        if self._inv is not None:
            self._inv.call = self._inv.call._with(arguments=bound.json)

    @property
    def tool_call(self) -> Call:
        """The nearest tool call around a context; a model call's context has this too."""
        return self

    @property
    def inv(self) -> ToolInvocation:
        """The call as hooks see it, made on first use."""
        if self._inv is None:
            arguments = self.bound.json if hasattr(self, "bound") else {}
            call = ToolCall(name=self.name, arguments=arguments, id=self.id)
            self._inv = ToolInvocation(self.spec, call, self.ctx)
        return self._inv

    @property
    def digest(self) -> str:
        """The digest of the call as it was made. Read it before anything replaces arguments."""
        if not self._digest:
            from agent_adapter._digest import call_digest

            self._digest = call_digest(self.name, self.bound.json)
        return self._digest

    def emit(self, type: str, **data: Any) -> None:
        if self.heard:
            emit(self.ctx.sink, make_event(type, self.ctx, tool=self.name, **data))


def child_context(
    setup: Setup, outer: ToolContext, run_id: str, call_id: str, run: RunState
) -> ToolContext:
    """`outer`'s caller with the executor's services; `outer`'s own services win."""
    return ToolContext(
        run_id,
        call_id,
        outer.state,
        outer.extras,
        outer.thread_id,
        setup.ledger if outer.ledger is None else outer.ledger,
        setup.cache if outer.cache is None else outer.cache,
        joined_sink(setup.hub, outer.sink),
        None,
        outer.user_id,
        principal=outer.principal,
        parent_call_id=outer.parent_call_id if outer.call_id in ("", call_id) else outer.call_id,
        run=run,
    )


def checked_context(ctx: ToolContext | None) -> ToolContext | None:
    if ctx is not None and not isinstance(ctx, ToolContext):
        got = type(ctx).__name__
        raise ToolUsageError(f"ctx must be a ToolContext, as executor.context() gives, got {got}")
    return ctx


def id_in(ctx: ToolContext) -> str:
    """The call id that the host put in `ctx`; that of a running tool is the parent's instead."""
    checked_context(ctx)
    return "" if ctx._call is not None and ctx._call.id == ctx.call_id else ctx.call_id
