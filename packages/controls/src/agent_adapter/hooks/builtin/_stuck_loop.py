"""Stopping a run that makes the same call for the same result, again and again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from agent_adapter import ToolContext, ToolResult
from agent_adapter.authoring import Turns, checks_types, require_count
from agent_adapter.cache import digest
from agent_adapter.errors import RepeatedCall, RunLimitExceeded
from agent_adapter.hooks import Hook, LLMInvocation, ToolInvocation
from agent_adapter.state import (
    Key,
    MemoryStateStore,
    Put,
    Record,
    StateStore,
    Write,
    failing_closed,
    update,
    version_of,
)

from ._homes import Homes, kept_until

KIND = "repeats"
_LONGEST_CYCLE = 16
_STOPPED = "stuck"
_Repeats = dict[str, tuple[str, int]]
"""For each of a run's latest calls: its result, and how often it has given that."""


@checks_types
class StuckLoopHook(Hook):
    """Warns a model that keeps repeating a call, and then ends its run.

    A repeat has the same tool, arguments and result. A new call or a new result is progress,
    and starts every count again; a cycle of several calls is not.

    Args:
        warn_after: After this many, the call is not run and `RepeatedCall` tells the model why.
        stop_after: At this many, warned ones included, the run's later tool and model calls
            raise `RunLimitExceeded`.
        ignore: Names or globs of the tools that are meant to be polled.
    """

    meters_frameworks = True

    def __init__(
        self, *, warn_after: int = 3, stop_after: int = 6, ignore: Iterable[str] = ()
    ) -> None:
        self._warn_after = require_count("warn_after", warn_after, minimum=2)
        # The model needs one call to be warned by, and one in which to heed it.
        self._stop_after = require_count("stop_after", stop_after, minimum=warn_after + 2)
        self._ignored = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        self._homes: Homes[StateStore] = Homes(MemoryStateStore(), lambda state: state)
        self._turns = Turns()

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        """Refuse a call that the run keeps making to no effect.

        Raises:
            RepeatedCall: The same call has given the same result too often.
        """
        repeats = await self._refuse_if_stopped(inv.ctx)
        _, count = repeats.get(inv.scratch.setdefault(self, _call_key(inv)), ("", 0))
        if count >= self._warn_after:
            raise RepeatedCall(
                f"tool {inv.spec.name!r} was not run: this call has given the same result "
                f"{self._warn_after} times. Use that result or try something else; "
                "repeating it will end the run",
                tool=inv.spec.name,
            )

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        await self._refuse_if_stopped(inv.ctx)

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        is_ignored = any(fnmatchcase(inv.spec.name, glob) for glob in self._ignored)
        if is_ignored or result.replayed or result.status in ("pending", "cancelled"):
            return
        ctx, call = inv.ctx, inv.scratch.get(self) or _call_key(inv)
        state, key = self._homes.of(ctx), self._key(ctx)
        outcome = digest([result.text, [part.base64 for part in result.parts]])
        end = kept_until(ctx.run_id)
        ttl = None if end is None else max(end - await state.now(), 1.0)

        def count(record: Record | None) -> tuple[Sequence[Write], bool]:
            repeats = _repeats_in(record)
            if self._is_stuck(repeats):
                return [], True
            _count(repeats, call, outcome, was_warned=isinstance(result.exception, RepeatedCall))
            body = [[name, *seen] for name, seen in repeats.items()]
            put = Put(key, body, version_of(record), owner=ctx.owner, ttl=ttl, may_shed=True)
            return [put], self._is_stuck(repeats)

        async with self._turns.at(key):
            if await update(state, [key], count):
                ctx.run.restore([_STOPPED], {})

    async def _refuse_if_stopped(self, ctx: ToolContext) -> _Repeats:
        with failing_closed():
            repeats = _repeats_in((await self._homes.of(ctx).get([self._key(ctx)]))[0])
        if _STOPPED in ctx.run.marks or self._is_stuck(repeats):
            raise RunLimitExceeded(
                "this run was stopped, because it kept repeating a call for the same result",
                limit="stuck_loop",
            )
        return repeats

    def _is_stuck(self, repeats: _Repeats) -> bool:
        return any(count >= self._stop_after for _, count in repeats.values())

    def _key(self, ctx: ToolContext) -> Key:
        settings = [self._warn_after, self._stop_after, self._ignored]
        return Key(KIND, digest([ctx.owner, ctx.run_id, settings]))


def _repeats_in(record: Record | None) -> _Repeats:
    return {} if record is None else {call: (result, count) for call, result, count in record.body}


def _count(repeats: _Repeats, call: str, outcome: str, *, was_warned: bool) -> None:
    if call in repeats and (repeats[call][0] == outcome or was_warned):
        repeats[call] = (repeats[call][0], repeats[call][1] + 1)
        return
    repeats.update({other: (result, 0) for other, (result, _) in repeats.items()})
    repeats[call] = (outcome, 1)
    if len(repeats) > _LONGEST_CYCLE:
        del repeats[next(iter(repeats))]


def _call_key(inv: ToolInvocation) -> str:
    return digest([inv.call.name, inv.call.arguments])
