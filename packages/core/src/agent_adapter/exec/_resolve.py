"""Stage 1: find the tool, validate the arguments, and settle the call's id."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_adapter._tools._registry import Registry
from agent_adapter.errors import ApprovalDenied

from ._policy import NOT_ALLOWED, is_visible

if TYPE_CHECKING:
    from ._call import Call
    from ._scope import Scope


def resolve(call: Call) -> None:
    if call.spec is None:
        registry = call.setup.registry if call.registry is None else call.registry
        if call.setup.policies and call.name not in registry:
            # The error lists the known tools, and must not list the hidden ones.
            registry = Registry(s for s in registry if is_visible(call.setup.policies, s, call.ctx))
        call.spec = registry.get(call.name)
    name = call.name = call.spec.name
    if call.setup.policies and not is_visible(call.setup.policies, call.spec, call.ctx):
        raise ApprovalDenied(NOT_ALLOWED, tool=name)
    if call.refusal is not None:
        raise call.refusal
    bound = call.bound = call.spec.bind(call.arguments)
    call.has_arguments, call.ctx._asked = True, (name, bound.json)
    if call.run_key is None:
        return
    if not call.has_given_id and call.scope is not None:
        call_id, call.twin = inner_id(call.scope, call.digest)
        call.rename(call_id)
        call.has_given_id = True
        # In a journalled step the id finds it again, and another node's request is not its own.
        call.rejoinable = call.ctx._journal is None
    elif not call.has_given_id and call.ctx.run._parked:
        _take_back_id(call)
    if call.has_given_id:
        call.note = call.ctx.run._calls.get(call.id)


def inner_id(parent: Call | Scope, what: str) -> tuple[str, int]:
    """An id for a call inside `parent`, and how many like it came before.

    It is the same each time that `parent` runs, so an approved inner call is never repeated.
    """
    from agent_adapter._digest import digest

    with parent.ctx.run.lock:
        if parent.inner_calls is None:
            parent.inner_calls = {}
        earlier = parent.inner_calls.get(what, 0)
        parent.inner_calls[what] = earlier + 1
    return "call_" + digest([parent.id, what, earlier]), earlier


def _take_back_id(call: Call) -> None:
    """A call with no id that waited for a call inside it goes on under the id that it had."""
    run = call.ctx.run
    with run.lock:
        if run._parked and (ids := run._parked.get(call.fingerprint)):
            call.rename(ids.pop(0))
            call.has_given_id = True
            if not ids:
                del run._parked[call.fingerprint]
