"""Answering ADK's tool confirmations from an approval port."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from google.adk.events import Event
from google.genai import types

from agent_adapter import Registry, ToolContext
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base import ExportedTool, GateAnswer, GateCall, ask_paused
from agent_adapter.runtime import current_context

from ._pauses import recall
from ._tools import PAYLOAD_KEY, TARGET, AdkTool, turn_of

_CONFIRMATION = "adk_request_confirmation"


@checks_types
async def resolve_confirmations(
    events: Iterable[Event],
    port: ApprovalPort,
    registry: Registry | None = None,
    *,
    user_id: str = "",
    tools: Iterable[object] = (),
) -> types.Content | None:
    """Ask `port` about our open confirmations in `events`; the result is the next `new_message`.

    It is None if there are none. Confirmations of other tools are left for the host to answer.

    Args:
        events: Those of the run, or of its whole session.
        port: Who decides.
        registry: The registry that the tools were exported from; governed tools need none.
        user_id: ADK's user, if another process paused the run and no context names the caller.
        tools: The agent's tools, if another process paused the run and they have a `ctx=`.

    Raises:
        ApprovalPending: A deferred port has not decided yet; call this again when it has.
    """
    names = {spec.name for spec in registry.for_target(TARGET)} if registry is not None else ()
    given = {tool.name: tool.exported.id for tool in tools if isinstance(tool, AdkTool)}
    ours = [
        (invocation, id, call, turn)
        for invocation, id, call, turn in _unanswered(list(events))
        if call.name in names or ExportedTool.paused(TARGET, call.name or "", None)
    ]
    calls: dict[str, GateCall] = {}
    # ADK takes the answers to one invocation at a time.
    for invocation, id, call, turn in (request for request in ours if request[0] == ours[-1][0]):
        name, arguments, call_id = call.name or "", call.args or {}, call.id or ""
        pause = recall(invocation, call_id, name, arguments)
        export_id = given.get(name) or (pause.tool.id if pause.tool else "")
        tool = ExportedTool.paused(TARGET, name, registry, export_id)
        assert tool is not None
        native = ToolContext(
            invocation, call_id, thread_id=pause.session_id, user_id=user_id or pause.user_id
        )
        _require_caller(name, native, tool.ctx or current_context())
        calls[id] = GateCall(tool, arguments, native, turn)
    answers = await ask_paused(port, list(calls.values()))
    parts = [_response(id, answer) for id, answer in zip(calls, answers, strict=True)]
    return types.Content(role="user", parts=parts) if parts else None


def _unanswered(events: list[Event]) -> Iterator[tuple[str, str, types.FunctionCall, str]]:
    """The invocation, the id, the tool's own call and its turn, for each open confirmation."""
    answered = {response.id for event in events for response in event.get_function_responses()}
    for index, event in enumerate(events):
        for request in event.get_function_calls():
            if request.name == _CONFIRMATION and request.id and request.id not in answered:
                original = (request.args or {}).get("originalFunctionCall", {})
                call = types.FunctionCall.model_validate(original)
                yield event.invocation_id, request.id, call, turn_of(events[:index], call.id or "")


def _require_caller(name: str, native: ToolContext, host: ToolContext | None) -> None:
    if not native.user_id and not (host and (host.owner or host.run_id)):
        raise IntegrationError(
            f"this process did not pause the call of {name!r}, and events do not say whose it "
            "is: pass ADK's user as user_id=, or resolve it inside the run's use_context block"
        )


def _response(id: str, answer: GateAnswer) -> types.Part:
    denial = {} if answer.allowed else {"payload": {PAYLOAD_KEY: json.loads(answer.text)}}
    body = {"confirmed": answer.allowed, **denial}
    return types.Part(
        function_response=types.FunctionResponse(id=id, name=_CONFIRMATION, response=body)
    )
