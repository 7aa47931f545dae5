"""The context of a call that a framework makes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agent_adapter import ToolContext
from agent_adapter.authoring.calls import CURRENT, call_digest, decode_arguments
from agent_adapter.cache import digest


def host_context(ctx: ToolContext | None) -> ToolContext | None:
    return CURRENT.get() if ctx is None else ctx


def call_context(ctx: ToolContext | None, native: ToolContext | None) -> ToolContext:
    """The host's context, from `ctx` or else `use_context`, filled in from the framework's."""
    host, native = host_context(ctx), native or ToolContext()
    if host is None:
        return replace(native)
    is_inside_a_call = (
        bool(host.call_id) and host.scope is not None and host.call_id == host.scope.id
    )
    parent = host.call_id if is_inside_a_call else host.parent_call_id
    return replace(
        host,
        run_id=host.run_id or native.run_id,
        call_id=native.call_id or (parent if is_inside_a_call else ""),
        parent_call_id=parent,
        thread_id=host.thread_id or native.thread_id,
        # A named run has one caller, whoever the framework says that its user is.
        user_id=host.user_id if host.owner or host.run_id else native.user_id,
        state=host.state or native.state,
        extras={**native.extras, **host.extras} if native.extras else host.extras,
    )


def asked_digest(tool: str, arguments: Mapping[str, Any] | str | None) -> str:
    """The digest of what the model sent, which no deploy changes; "" if that is not JSON."""
    try:
        sent = decode_arguments(arguments) if isinstance(arguments, str) else dict(arguments or {})
        return call_digest(tool, sent)
    except (ValueError, TypeError, RecursionError):
        return ""


def turn_digest(turn: str, call_id: str, asked: str) -> str:
    """What the executor tells a call by, among those with its id."""
    return digest([turn, call_id, asked])


def run_of_its_own(thread_id: str, call_id: str, what: str) -> str:
    """The run of a call that has an id but no run: the same in each process that sees the call."""
    return "run_" + digest([thread_id, call_id, what])
