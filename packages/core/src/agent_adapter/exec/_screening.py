"""Stages 3 and 5: what the policy and the `before_tool` hooks make of a call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._policy import enforce

if TYPE_CHECKING:
    from agent_adapter.hooks import ShortCircuit

    from ._call import Call


async def apply_policy(call: Call) -> None:
    if (checking := enforce(call.policies, call.inv)) is not None:
        await checking
    adopt_replacement(call)


async def apply_hooks(call: Call) -> ShortCircuit | None:
    verdict = await call.setup.before_tool.first(call.inv)
    await adopt_hooks_arguments(call)
    return verdict


async def adopt_hooks_arguments(call: Call) -> None:
    if adopt_replacement(call) and call.policies:
        await apply_policy(call)  # it has not seen these arguments


def adopt_replacement(call: Call) -> bool:
    inv = call.inv
    if inv._replacement is None:
        return False
    call.keep_identity()
    call.use_arguments(inv._replacement)
    inv._replacement = None
    return True
