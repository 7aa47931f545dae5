"""One call on its way through the stages."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from agent_adapter._calls import ToolCall, ToolResult
from agent_adapter._checks import require_type
from agent_adapter._context import ToolContext
from agent_adapter._run_state import RunState
from agent_adapter.errors import ToolUsageError
from agent_adapter.hooks._invocations import ToolInvocation
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import quick_id
from agent_adapter.tracing._events import make_event
from agent_adapter.tracing._sinks import emit, joined_sink

if TYPE_CHECKING:
    from agent_adapter._gate import Gate
    from agent_adapter._tools._arguments import BoundArguments
    from agent_adapter._tools._registry import Registry
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.approval import ApprovalDecision, ApprovalPort, ApprovalRecord
    from agent_adapter.tracing import EventSink

    from ._guards import CallNote
    from ._policy import ToolPolicy
    from ._scope import Scope
    from ._setup import Setup

AGENT_KIND = "agent"
_SHORT_TEXT = 128


class Bridge(NamedTuple):
    """What a bridge or a runner tells the executor; calls inside a tool do not inherit it."""

    port: ApprovalPort | None
    rejoins: bool


class Call:
    """The state of one call."""

    __slots__ = (
        *("_digest", "_fingerprint", "_inv", "announced", "approval_id", "arguments", "attempts"),
        *("bound", "cached", "consumed", "ctx", "cut_short", "decision", "has_arguments"),
        *("has_given_id", "holds_once", "id", "inner_calls", "inner_gates", "is_resume", "name"),
        *("note", "owner", "parent", "record", "refusal", "registry", "rejoinable", "replayed"),
        *(
            "result",
            "run_key",
            "own_setup",
            "policies",
            "twin",
            "scope",
            "is_journalled",
            "setup",
            "sinks",
            "spec",
            "unsaved_decision",
        ),
    )

    ctx: ToolContext
    bound: BoundArguments
    sinks: tuple[EventSink, ...]

    def __init__(self, setup: Setup, name: str, arguments: Any, call_id: str = "") -> None:
        self.setup = self.own_setup = setup  # they differ when a bridge brings its port
        self.name = name
        self.arguments = arguments
        self.id = call_id

        # Whoever makes the call may set these.
        self.spec: ToolSpec = None  # type: ignore[assignment]  # or else stage 1 does
        self.registry: Registry | None = None
        self.refusal: BaseException | None = None  # ends the call with an outcome like any other
        self.rejoinable = True  # it may take over the request of an identical call
        self.twin = 0  # how many identical calls come before it in its batch or its parent
        self.is_resume = False
        self.unsaved_decision = False  # edited arguments are stored only once they have passed

        self.owner = self.approval_id = self._digest = self._fingerprint = ""
        self.has_given_id = self.has_arguments = self.announced = self.holds_once = False
        self.is_journalled = self.consumed = self.cached = self.replayed = False
        self.cut_short = False  # nobody knows whether the function had its effect
        self.attempts = 0
        self.policies: tuple[ToolPolicy, ...] = ()  # those with something to say about its tool
        self.run_key: tuple[str, str] | None = None  # None for a call that is a run of its own
        self.parent: Call | None = None
        self.scope: Call | Scope | None = None  # the tool or node whose code made this call
        self.note: CallNote | None = None
        self.record: ApprovalRecord | None = None
        self.decision: ApprovalDecision | None = None
        self.result: ToolResult | None = None
        self.inner_gates: dict[tuple[str, int], Gate] | None = None
        self.inner_calls: dict[str, int] | None = None
        self._inv: ToolInvocation | None = None

    def join_run(self, given: ToolContext | None) -> None:
        """Make the call's own context, inside the run of `given` or of the current context."""
        setup, current = self.setup, CURRENT.get()
        fresh = quick_id("call_")
        if self.id:
            self.has_given_id = True
        else:
            self.id = fresh
        if (outer := current if given is None else given) is None:
            run_id = "run_" + fresh[5:]
            self.ctx = ctx = ToolContext(
                run_id, self.id, {}, {}, "", setup.ledger, setup.cache, setup.hub
            )
            ctx._call, ctx._issued_id, ctx.store = self, self.id, setup.state
            self.sinks = setup.hub.sinks
            return
        self.owner = outer.owner
        if (bridge := outer._bridge) is not None:
            self.setup = setup if bridge.port is None else replace(setup, approval=bridge.port)
        self.rejoinable = not self.has_given_id or (bridge is not None and bridge.rejoins)
        if outer.run_id:
            run_id, self.run_key = outer.run_id, (self.owner, outer.run_id)
            run = setup.runs.enter(self.run_key, outer.run)
        else:
            run_id, run = quick_id("run_"), RunState()
        holder = outer._call or (current and current._call)
        if holder and (scope := holder.inner_scope) and scope.ctx.run_id == run_id:
            self.scope, self.parent = scope, holder.tool_call
        self.ctx = child_context(setup, outer, run_id, self.id, run)
        self.ctx._call, self.ctx._issued_id = self, self.id
        if self.scope is not None:
            self.ctx._journal = self.scope.ctx._journal
        sink = self.ctx.sink
        self.sinks = setup.hub.sinks if sink is setup.hub or sink is None else (sink,)

    def rename(self, call_id: str) -> None:
        self.id = self.ctx.call_id = self.ctx._issued_id = call_id
        self._inv = None

    def use_arguments(self, bound: BoundArguments) -> None:
        self.bound, self.ctx._asked = bound, (self.name, bound.json)
        if self._inv is not None:
            self._inv._bound, self._inv._call = bound, None

    @property
    def tool_call(self) -> Call:
        """The nearest tool call around a context; a model call's context has this too."""
        return self

    @property
    def inner_scope(self) -> Call:
        """What gives ids to the calls that are made inside this one."""
        return self

    @property
    def is_retry(self) -> bool:
        return self.attempts > 1

    @property
    def inv(self) -> ToolInvocation:
        """The call as hooks see it, made on first use."""
        if (inv := self._inv) is None:
            if self.has_arguments:
                inv = ToolInvocation(self.spec, None, self.ctx)  # type: ignore[arg-type]
                inv._bound = self.bound
            else:
                inv = ToolInvocation(self.spec, ToolCall(name=str(self.name), id=self.id), self.ctx)
            self._inv = inv
        return inv

    @property
    def digest(self) -> str:
        """The digest of the call as it was made."""
        if not self._digest:
            from agent_adapter._digest import call_digest

            self._digest = call_digest(self.name, self.bound.json)
        return self._digest

    @property
    def fingerprint(self) -> str:
        """Like `digest`, for a run's own memory of its calls."""
        if not self._fingerprint:
            self._fingerprint = fingerprint_of(self.name, self.bound.json)
        return self._fingerprint

    @property
    def rejoin_key(self) -> str:
        """What an identical call of the run has too; empty for a call that its id finds again."""
        return f"{self.digest}:{self.twin}" if self.rejoinable else ""

    def keep_identity(self) -> None:
        """Fix `digest` and `fingerprint`, before other arguments take the caller's place."""
        _ = self.digest, self.fingerprint

    def emit(self, type: str, **data: Any) -> None:
        if self.sinks:
            emit(self.ctx.sink, make_event(type, self.ctx, tool=self.name, **data))


def fingerprint_of(tool: str, arguments: dict[str, Any]) -> str:
    """Equal for equal calls. Short, flat arguments stand for themselves, which saves hashing."""
    text = repr(sorted(arguments.items()))
    if len(text) <= _SHORT_TEXT and "{" not in text:
        return tool + text
    from agent_adapter._digest import call_digest

    return call_digest(tool, arguments)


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
        store=setup.state or outer.store,
        _journal=outer._journal if run_id == outer.run_id else None,
    )


def checked_context(ctx: ToolContext | None) -> ToolContext | None:
    if ctx is not None and not isinstance(ctx, ToolContext):
        got = type(ctx).__name__
        raise ToolUsageError(f"ctx must be a ToolContext, as executor.context() gives, got {got}")
    if ctx is not None and not type(ctx.run_id) is type(ctx.call_id) is type(ctx.user_id) is str:
        for name in ("run_id", "call_id", "user_id"):
            require_type(f"ctx.{name}", getattr(ctx, name), str)
    return ctx


def id_in(ctx: ToolContext) -> str:
    """The call id that the host put in `ctx`; that of a running tool is the parent's instead."""
    checked_context(ctx)
    return "" if ctx.call_id == ctx._issued_id else ctx.call_id
