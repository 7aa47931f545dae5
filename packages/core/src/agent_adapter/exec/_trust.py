"""Once a run has read untrusted content, its writes need approval. Nothing has to be detected."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from agent_adapter._tools._spec import UNTRUSTED
from agent_adapter.errors import ToolError

if TYPE_CHECKING:
    from agent_adapter._messages import Message
    from agent_adapter._run_state import RunState
    from agent_adapter._tools._registry import Registry
    from agent_adapter._tools._spec import ToolSpec

    from ._call import Call

_MARK = "untrusted:"


def note_read(run: RunState, spec: ToolSpec) -> None:
    if UNTRUSTED in spec.tags:
        run.restore([_MARK + spec.name], {})


def note_history(run: RunState, messages: Sequence[Message], registry: Registry) -> None:
    """What an earlier run read is still before the model."""
    asked = {call.name for message in messages for call in message.tool_calls}
    answered = {
        m.name for m in messages if m.role == "tool" and m.error_kind in ("", ToolError.kind)
    }
    for name in asked if "" in answered else answered:  # some formats do not name their results
        if name in registry and _can_read_untrusted(registry.get(name), set()):
            run.restore([_MARK + name], {})


def _can_read_untrusted(spec: ToolSpec, seen: set[int]) -> bool:
    if UNTRUSTED in spec.tags:
        return True
    if id(spec) in seen or spec.inner is None:
        return False
    seen.add(id(spec))
    return any(_can_read_untrusted(tool, seen) for tool in spec.inner.tools or ())


def mark_untrusted(run: RunState, sources: Iterable[str]) -> None:
    """Have `ctx.run` count as having read from these tools, as an earlier run did."""
    run.restore([_MARK + name for name in sources], {})


def untrusted_sources(run: RunState) -> list[str]:
    """The `untrusted` tools that `ctx.run` has read from."""
    with run.lock:
        return sorted(mark[len(_MARK) :] for mark in run.marks if mark.startswith(_MARK))


def gate_write(call: Call) -> None:
    if sources := untrusted_sources(call.ctx.run):
        call.inv.require_approval(
            f"this run has read untrusted content from {', '.join(map(repr, sources))}, "
            f"which may have prompted this call with {call.spec.effects} effects"
        )
