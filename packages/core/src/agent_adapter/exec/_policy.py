"""Stage 3: the policy, and the permissions that a tool requires."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Awaitable, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter.errors import AdapterError, ConfigError, PolicyDenied

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.hooks import Hook, ToolInvocation

    from ._limits import RunLimits

_log = logging.getLogger("agent_adapter.exec.pipeline")
NOT_ALLOWED = "the policy does not allow it"


@runtime_checkable
class ToolPolicy(Protocol):
    """Rules that hold for every call of an executor. Sync methods run on the loop: never wait."""

    def check(self, inv: ToolInvocation, /) -> Awaitable[None] | None:
        """Raise `ApprovalDenied` to refuse the call, or call `inv.require_approval(reason)`."""

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        """Whether this caller may see and call the tool at all."""


class PolicyBase:
    """A `ToolPolicy` that allows everything; a subclass can also bring hooks and limits."""

    hooks: Sequence[Hook] = ()
    """They run after the executor's own."""

    def check(self, inv: ToolInvocation, /) -> Awaitable[None] | None:
        """Raise `ApprovalDenied` to refuse the call, or call `inv.require_approval(reason)`."""
        return None

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        """Whether this caller may see and call the tool at all."""
        return True

    def denial(self, spec: ToolSpec, ctx: ToolContext, /) -> PolicyDenied:
        """The error for a call of a tool that is not `visible`."""
        return PolicyDenied(NOT_ALLOWED, tool=spec.name)

    def settled(self, spec: ToolSpec, /) -> bool | None:
        """True if every call of the tool passes, False if none does, and None if that depends.

        An executor asks once. On True it skips the policy; on False no export has the tool.
        """
        return None

    def limited(self, limits: RunLimits, /) -> RunLimits:
        """The limits of an executor that had `limits` before it got this policy."""
        return limits


def as_policies(policy: ToolPolicy | None) -> tuple[ToolPolicy, ...]:
    if policy is None:
        return ()
    if isinstance(policy, type) or not isinstance(policy, ToolPolicy):
        raise ConfigError(
            "policy must be an object with check(inv) and visible(spec, ctx), "
            f"got {type(policy).__name__}"
        )
    return (policy,)


def settled(policy: ToolPolicy, spec: ToolSpec) -> bool | None:
    return policy.settled(spec) if isinstance(policy, PolicyBase) else None


def refusal(
    policies: Iterable[ToolPolicy], spec: ToolSpec, ctx: ToolContext
) -> PolicyDenied | None:
    """Why this caller can neither see nor call the tool, if that is so."""
    if spec.requires:
        held = () if ctx.principal is None else ctx.principal.scopes
        if missing := sorted(spec.requires.difference(held)):
            reason = f"the caller lacks the permission {', '.join(map(repr, missing))}"
            return PolicyDenied(reason, tool=spec.name)
    try:
        for policy in policies:
            if policy.visible(spec, ctx) is not True:
                if isinstance(policy, PolicyBase):
                    return policy.denial(spec, ctx)
                return PolicyDenied(NOT_ALLOWED, tool=spec.name)
    except Exception as error:
        log_failure(_log, "the policy", error)
        return PolicyDenied(NOT_ALLOWED, tool=spec.name)
    return None


def enforce(policies: tuple[ToolPolicy, ...], inv: ToolInvocation) -> Awaitable[None] | None:
    """Check the call. Only an async policy leaves something to await, which keeps the rest fast."""
    try:
        while policies:
            answer: object = policies[0].check(inv)
            policies = policies[1:]
            if answer is not None and answer is not True:
                return _finish(answer, policies, inv)
    except Exception as error:
        _deny_if_foreign(error, inv)
        raise
    return None


async def _finish(answer: object, rest: tuple[ToolPolicy, ...], inv: ToolInvocation) -> None:
    try:
        answer = await answer if inspect.isawaitable(answer) else answer
    except Exception as error:
        _deny_if_foreign(error, inv)
        raise
    if answer is not None and answer is not True:  # a refusal returned, and not raised
        raise PolicyDenied(NOT_ALLOWED, tool=inv.spec.name)
    if (checking := enforce(rest, inv)) is not None:
        await checking


def _deny_if_foreign(error: Exception, inv: ToolInvocation) -> None:
    if not isinstance(error, AdapterError) and not is_control_flow(error):
        log_failure(_log, "the policy", error)
        reason = f"the policy failed with {type(error).__name__}"
        raise PolicyDenied(reason, tool=inv.spec.name) from error
