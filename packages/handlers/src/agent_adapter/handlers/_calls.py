"""From an envelope, through the executor, to a reply."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

from agent_adapter import Executor, Principal, Registry, ToolCall, ToolContext, ToolResult
from agent_adapter.approval import PreparedApproval
from agent_adapter.authoring import log_failure, require_type, to_jsonable
from agent_adapter.errors import (
    AdapterError,
    ApprovalNotFound,
    ApprovalPending,
    ConfigError,
    ErrorInfo,
    ToolUsageError,
)
from agent_adapter.state import failing_closed

from ._envelope import Envelope, parse_envelope

Reply = dict[str, Any]
TARGET = "handlers"
log = logging.getLogger("agent_adapter.handlers")


async def handle_envelope(
    executor: Executor,
    payload: Mapping[str, Any] | str | bytes | Envelope,
    *,
    tools: Collection[str] | None = None,
    message_id: str = "",
    source: str = "",
    principal: Principal | None = None,
    user_id: str = "",
) -> Reply:
    """Run the call or the resume in one message. Any outcome, a bad message too, is a JSON reply.

    Args:
        executor: Runs the call.
        payload: The message's body.
        tools: The only tools that a message may call or resume; None is all of them.
        message_id: The broker's id, which must be the same when it delivers the message again.
        source: The queue or topic within which `message_id` is unique.
        principal: Who the consumer acts as. A message cannot say, nor resume another's call.
        user_id: The user that it acts for.
    """
    check_settings(executor, tools, principal)
    envelope = Envelope()
    try:
        if isinstance(payload, Envelope):
            payload = {each.name: getattr(payload, each.name) for each in fields(payload)}
        envelope = parse_envelope(payload, message_id=message_id, source=source)
        ctx = executor.context(envelope.run_id, user_id=user_id, principal=principal)
        if envelope.approval_id:
            return await _resume(executor, envelope.approval_id, ctx, tools)
        _require_offered(executor, envelope.tool, ctx, tools)
        call = ToolCall(name=envelope.tool, arguments=envelope.arguments, id=envelope.call_id)
        recording = executor.derive(records_undeclared=True)  # any message can come twice
        return _reply(await recording.run_call(call, ctx), envelope.run_id)
    except Exception as error:
        if not isinstance(error, AdapterError):
            log_failure(log, "handling an envelope", error)
        return error_reply(error, envelope)


def check_settings(
    executor: Executor, tools: Collection[str] | None, principal: Principal | None
) -> None:
    require_type("executor", executor, Executor)
    if principal is not None:
        require_type("principal", principal, Principal)
    # In a string, any part of the name would be found.
    if isinstance(tools, str) or not isinstance(tools, Collection | None):
        raise ConfigError("tools must be a collection of names, such as {'get_weather'}")


def _require_offered(
    executor: Executor, name: str, ctx: ToolContext, tools: Collection[str] | None
) -> None:
    def is_offered(name: str) -> bool:
        spec = executor.registry.get(name)
        is_listed = tools is None or spec.name in tools or spec.original_name in tools
        return is_listed and (spec.targets is None or TARGET in spec.targets)

    if name not in executor.registry or not is_offered(name):
        # Raises ToolNotFound, which lists only what this caller could have called.
        Registry(spec for spec in executor.visible_tools(ctx) if is_offered(spec.name)).get(name)


async def _resume(
    executor: Executor, approval_id: str, ctx: ToolContext, tools: Collection[str] | None
) -> Reply:
    if not isinstance(port := executor.approval, PreparedApproval):
        raise ConfigError("to resume a call, the executor needs approval=DeferredApproval(store)")
    try:
        with failing_closed("the approval store"):
            request = (await port.store.get(approval_id)).request
    except ApprovalNotFound:
        request = None
    if request is None or request.caller.owner != ctx.owner:
        unknown = f"this caller has no approval {approval_id!r}"
        raise ApprovalNotFound(unknown, approval_id=approval_id)
    if request.caller.parent_call_id and request.tool not in executor.registry:
        raise ToolUsageError(
            "this request is of a call inside another, such as an agent's: "
            "send that call again, with the run_id and call_id of its reply"
        )
    _require_offered(executor, request.tool, ctx, tools)
    try:
        result = await executor.resume(approval_id, replay=True)
    except ApprovalPending as waiting:
        known = Envelope(request.tool, {}, request.run_id, request.call_id, approval_id)
        return error_reply(waiting, known) | {"status": "pending"}
    return _reply(result, request.run_id, approval_id)


def _reply(result: ToolResult, run_id: str, approval_id: str = "") -> Reply:
    # A denial names an approval only if that is what denied it.
    if result.status in ("denied", "pending"):
        approval_id = result.approval_id
    reply = _head(result.status, Envelope(result.name, {}, run_id, result.call_id, approval_id))
    reply["replayed"] = result.replayed
    if result.edited is not None:
        reply["edited_args"] = to_jsonable(result.edited)
    if result.error is None:
        return reply | {"result": to_jsonable(result.value)}
    return reply | {"error": _shown(result.error)}


def error_reply(error: BaseException, envelope: Envelope) -> Reply:
    return _head("error", envelope) | {"error": _shown(ErrorInfo.from_exception(error))}


def _head(status: str, about: Envelope) -> Reply:
    names = {"tool": about.tool, "run_id": about.run_id, "call_id": about.call_id}
    approval = {"approval_id": about.approval_id} if about.approval_id else {}
    return {"ok": status == "ok", "status": status, **names, **approval, "replayed": False}


def _shown(error: ErrorInfo) -> dict[str, Any]:
    return error.model_dump(mode="json", include={"kind", "message", "retryable"})
