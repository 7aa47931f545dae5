"""What a provider's own tools bring into a reply is untrusted content."""

from __future__ import annotations

from collections.abc import Iterable

from agent_adapter._context import ToolContext
from agent_adapter._messages import LLMResponse
from agent_adapter._run_state import UNTRUSTED_MARK


def with_sources(reply: LLMResponse, earlier: Iterable[str] = ()) -> LLMResponse:
    """`reply`, whose message names its server tools, and `earlier`, as `untrusted`."""
    if not (earlier or reply.server_tool_calls or reply.citations):
        return reply
    names = {call.name or "server_tool" for call in reply.server_tool_calls}
    if not names and any("://" in cited.source for cited in reply.citations):
        names = {"web_search"}  # Chat Completions shows a search only by its citations
    marks = tuple(sorted({*reply.message.untrusted, *earlier, *names}))
    return reply.copy_with(message=reply.message.copy_with(untrusted=marks))


def note_sources(ctx: ToolContext, reply: LLMResponse) -> None:
    """Mark the run, and the tool call that asked the model, with what `reply` has read."""
    if sources := reply.message.untrusted:
        ctx.run.restore([UNTRUSTED_MARK + name for name in sources], {})
        if call := ctx.scope and ctx.scope.tool_call:
            with ctx.run.lock:
                call.untrusted |= set(sources)
