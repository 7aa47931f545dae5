"""Which untrusted tools a run has read from. Nothing in their content has to be detected."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from agent_adapter._run_state import UNTRUSTED_MARK, RunState
from agent_adapter._tools._spec import UNTRUSTED, ToolSpec
from agent_adapter.errors import ToolError

if TYPE_CHECKING:
    from agent_adapter._messages import Message
    from agent_adapter._tools._registry import Registry


def mark_untrusted(run: RunState, sources: Iterable[str]) -> None:
    """Mark a run as having read untrusted content from these tools.

    Args:
        run: A context's `run`.
        sources: The names of the tools.
    """
    run.restore([UNTRUSTED_MARK + name for name in sources], {})


def untrusted_sources(run: RunState) -> list[str]:
    """The `untrusted` tools that `ctx.run` has read from.

    Args:
        run: A context's `run`.
    """
    with run.lock:
        return sorted(
            mark[len(UNTRUSTED_MARK) :] for mark in run.marks if mark.startswith(UNTRUSTED_MARK)
        )


def sources_in(messages: Sequence[Message], *registries: Registry) -> set[str]:
    """The untrusted tools whose content a history holds."""
    sources = {name for message in messages for name in message.untrusted}
    # Messages that came through another format say only which tool they answer, if that.
    asked = {call.name for message in messages for call in message.tool_calls}
    answered = {
        m.name for m in messages if m.role == "tool" and m.error_kind in ("", ToolError.kind)
    }
    summarised = {name for message in messages for name in message.written_from}
    for name in (asked if "" in answered else answered) | summarised:
        if any(name in known and _can_read(known.get(name), set()) for known in registries):
            sources.add(name)
    return sources


def _can_read(spec: ToolSpec, seen: set[int]) -> bool:
    if UNTRUSTED in spec.tags:
        return True
    if id(spec) in seen or spec.inner is None:
        return False
    seen.add(id(spec))
    return any(_can_read(tool, seen) for tool in spec.inner.tools or ())
