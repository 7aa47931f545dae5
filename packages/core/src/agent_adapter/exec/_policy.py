"""Stage 3: the policy."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Awaitable, Iterable
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter.errors import AdapterError, ApprovalDenied, ConfigError

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.hooks import ToolInvocation

_log = logging.getLogger("agent_adapter.exec.pipeline")
NOT_ALLOWED = "the policy does not allow it"


@runtime_checkable
class ToolPolicy(Protocol):
    """Rules that hold for every call of an executor. Sync methods run on the loop: never wait."""

    def check(self, inv: ToolInvocation, /) -> Awaitable[None] | None:
        """Raise `ApprovalDenied` to refuse the call, or call `inv.require_approval(reason)`."""

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        """Whether this caller may see and call the tool at all."""


def as_policies(policy: ToolPolicy | None) -> tuple[ToolPolicy, ...]:
    if policy is None:
        return ()
    if isinstance(policy, type) or not isinstance(policy, ToolPolicy):
        raise ConfigError(
            "policy must be an object with check(inv) and visible(spec, ctx), "
            f"got {type(policy).__name__}"
        )
    return (policy,)


def is_visible(policies: Iterable[ToolPolicy], spec: ToolSpec, ctx: ToolContext) -> bool:
    try:
        return all(policy.visible(spec, ctx) is True for policy in policies)
    except Exception as error:
        log_failure(_log, "the policy", error)
        return False


async def enforce(policies: tuple[ToolPolicy, ...], inv: ToolInvocation) -> None:
    tool = inv.spec.name
    try:
        for policy in policies:
            answer: object = policy.check(inv)
            if answer is not None and inspect.isawaitable(answer):
                answer = await answer
            if answer is not None and answer is not True:  # a refusal returned, and not raised
                raise ApprovalDenied(NOT_ALLOWED, tool=tool)
    except Exception as error:
        if isinstance(error, AdapterError) or is_control_flow(error):
            raise
        log_failure(_log, "the policy", error)
        raise ApprovalDenied(f"the policy failed with {type(error).__name__}", tool=tool) from error
