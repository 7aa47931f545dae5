"""Stage 1: find the tool and validate the arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._call import Call


def resolve(call: Call) -> None:
    if call.spec is None:
        registry = call.setup.registry if call.registry is None else call.registry
        call.spec = registry.get(call.name)
    call.name = call.spec.name
    if call.refusal is not None:
        raise call.refusal
    call.bound, call.has_arguments = call.spec.bind(call.arguments), True
    if call.run_key is None:
        return
    if call.has_given_id:
        call.rejoinable = False
    elif call.parent is not None:
        _derive_id(call, call.parent)
    if call.has_given_id:
        call.note = call.ctx.run._calls.get(call.id)


def _derive_id(call: Call, parent: Call) -> None:
    """Give a tool's inner call the same id each time that tool runs, so it is never repeated."""
    from agent_adapter._digest import digest

    with call.ctx.run.lock:
        if parent.inner_calls is None:
            parent.inner_calls = {}
        earlier = parent.inner_calls.get(call.digest, 0)
        parent.inner_calls[call.digest] = earlier + 1
    call.rename("call_" + digest([parent.id, call.digest, earlier]))
    call.has_given_id, call.rejoinable = True, call.rejoinable and not earlier
