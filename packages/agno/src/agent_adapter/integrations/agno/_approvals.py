"""Answering Agno's confirmations from an approval port."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from agno.models.message import Message
from agno.models.response import ToolExecution

from agent_adapter import Registry, ToolContext
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, GateCall, ask_paused
from agent_adapter.runtime import current_context, use_context

from ._arguments import as_sent
from ._pauses import TARGET
from ._runs import Holder, recall
from ._tools import AgnoFunction


@checks_types
async def resolve_requirements(
    output: Any,
    port: ApprovalPort,
    registry: Registry | None = None,
    *,
    tools: Iterable[object] = (),
) -> None:
    """Ask `port` about each of our calls that `output` paused on, and confirm or reject it there.

    Then hand `output` to `continue_run`. Other tools' requirements are left for the host.

    Args:
        output: An agent's or a team's paused output, from the run or from your own database:
            Agno goes on as the user that it names.
        port: Who decides.
        registry: The registry that the tools were exported from; governed tools need none.
        tools: The agent's tools, if another process paused the run and they have a `ctx=`.

    Raises:
        ApprovalPending: A deferred port has not decided yet; call this again when it has.
    """
    given = {tool.name: tool.exported.id for tool in tools if isinstance(tool, AgnoFunction)}
    session_id, host = output.session_id or "", current_context()
    requirements, calls = [], []
    for requirement in output.requirements or ():
        made = requirement.tool_execution
        if not requirement.needs_confirmation:
            continue
        name, run_id = made.tool_name, requirement.member_run_id or output.run_id
        holder = recall(session_id, run_id, name)
        user_id = getattr(output, "user_id", holder.user_id) or ""
        if user_id != holder.user_id:  # a client can choose the ids of its run
            holder = Holder()
        export_id = given.get(name) or (holder.tool.id if holder.tool else "")
        if (tool := ExportedTool.paused(TARGET, name, registry, export_id)) is None:
            continue
        host = host or holder.host
        native = ToolContext(run_id, made.tool_call_id or "", thread_id=session_id, user_id=user_id)
        arguments = as_sent(made.tool_args, native, _messages(output))
        requirements.append(requirement)
        calls.append(GateCall(tool, arguments, native, requirement.id))
    with nullcontext() if host is None else use_context(host):
        answers = await ask_paused(port, calls)
    for requirement, answer in zip(requirements, answers, strict=True):
        if answer.allowed:
            requirement.confirm()
        else:
            requirement.reject(answer.text)
        _copy_answer(requirement.tool_execution, getattr(output, "tools", None) or ())


def _copy_answer(answered: ToolExecution, calls: Iterable[ToolExecution]) -> None:
    """A restored output has each call twice, and `continue_run` reads the other copy."""
    for call in calls:
        if call.tool_call_id == answered.tool_call_id and call.confirmed is None:
            call.confirmed, call.confirmation_note = answered.confirmed, answered.confirmation_note


def _messages(output: Any) -> list[Message]:
    members = getattr(output, "member_responses", None) or ()
    own = getattr(output, "messages", None) or ()
    return [*own, *(message for member in members for message in _messages(member))]
