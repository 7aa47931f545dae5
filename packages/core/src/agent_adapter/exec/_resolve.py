"""Stage 1: find the tool, validate the arguments, and settle the call's id."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_adapter._tools._registry import Registry
from agent_adapter.errors import ToolNotFound

from ._policy import refusal

if TYPE_CHECKING:
    from ._call import Call
    from ._scope import Scope


def resolve(call: Call) -> None:
    setup, spec = call.setup, call.spec
    if spec is None:
        registry = setup.registry if call.registry is None else call.registry
        try:
            spec = registry.get(call.name)
        except ToolNotFound:
            # The error lists the known tools, and must not list the hidden ones.
            registry = Registry(s for s in registry if not refusal(setup.policies, s, call.ctx))
        spec = call.spec = spec or registry.get(call.name)
    name = call.name = spec.name
    if setup.policies:
        call.policies = setup.policies_for(spec)
    if call.policies or spec.requires:
        if call.record is not None:
            from ._callers import restore_marks

            restore_marks(call.ctx.run, call.record)  # a policy may have left some for itself
        if (denial := refusal(call.policies, spec, call.ctx)) is not None:
            raise denial
    if call.refusal is not None:
        raise call.refusal
    bound = call.bound = spec.bind(call.arguments)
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
