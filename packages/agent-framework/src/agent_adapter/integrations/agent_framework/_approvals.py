"""Answering Agent Framework's approval requests from an approval port."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from agent_framework import AgentResponse, AgentSession, Content

from agent_adapter import Registry, ToolContext
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base import ExportedTool, GateCall, ask_paused
from agent_adapter.runtime import current_context

from ._pauses import PAUSED_KEY, TARGET
from ._tools import AgentFrameworkTool, used_in_a_context


@checks_types
async def resolve_approvals(
    response: AgentResponse[Any],
    port: ApprovalPort,
    registry: Registry | None = None,
    *,
    session: AgentSession | None = None,
    tools: Iterable[object] = (),
) -> list[Content]:
    """Ask `port` about each of our calls that `response` paused on; run the agent on the result.

    Other tools' requests are left for the host to answer.

    Args:
        response: What the agent returned.
        port: Who decides.
        registry: The registry that the tools were exported from; governed tools need none.
        session: The agent's session, by which its calls are told from other sessions'.
        tools: The agent's tools, if they were exported with a `ctx=`.

    Raises:
        ApprovalPending: A deferred port has not decided yet; call this again when it has.
    """
    given = {tool.name: tool.exported.id for tool in tools if isinstance(tool, AgentFrameworkTool)}
    requests, calls = [], []
    for request in response.user_input_requests:
        call = request.function_call if request.type == "function_approval_request" else None
        if call is None or "server_label" in call.additional_properties:
            continue
        name = call.name or ""
        if (tool := ExportedTool.paused(TARGET, name, registry, given.get(name, ""))) is None:
            continue
        _require_caller(tool)
        thread_id = session.session_id if session else ""
        native = ToolContext(call_id=call.call_id or "", thread_id=thread_id)
        requests.append(request)
        calls.append(GateCall(tool, call.parse_arguments(), native, call.id or ""))
    pairs = zip(requests, await ask_paused(port, calls), strict=True)
    if session is not None and requests:
        # The calls beside these wait too, and must be known again if the session is resumed twice.
        made = (c for message in response.messages for c in message.contents)
        found = (content.function_call or content for content in made)
        ids = {c.call_id: c.id for c in found if c.type == "function_call" and c.id}
        session.state[PAUSED_KEY] = ids
    return [request.to_function_approval_response(answer.allowed) for request, answer in pairs]


def _require_caller(tool: ExportedTool) -> None:
    if tool in used_in_a_context and tool.ctx is None and current_context() is None:
        raise IntegrationError(
            f"tool {tool.name!r} runs inside use_context, and Agent Framework does not say whose "
            "call it paused: call resolve_approvals inside that run's use_context block too"
        )
