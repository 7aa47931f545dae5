"""What a policy is, and the permissions that a tool requires."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from agent_adapter._logs import log_failure
from agent_adapter.errors import ConfigError, PolicyDenied, Unavailable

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
        """Raise `ApprovalDenied` to refuse the call, or call `inv.require_approval(reason)`.

        Args:
            inv: The call, with its tool and its context.
        """

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        """Whether this caller may see and call the tool at all.

        Args:
            spec: The tool.
            ctx: The run and the caller.
        """


class PolicyBase:
    """A `ToolPolicy` that allows everything; a subclass can also bring hooks and limits."""

    hooks: Sequence[Hook] = ()
    """They run after the executor's own."""
    checks_again: bool = False
    """Whether `check` also runs after a port's decision, since its answer can change meanwhile."""
    needs_loop: bool = True
    """Set it to False if the sync methods can also run in a thread that has no event loop."""

    def meet(self, tools: Iterable[ToolSpec], /) -> None:
        """Raise `ConfigError` if the policy does not fit the tools of an executor that gets it.

        Args:
            tools: The executor's tools.
        """

    def expect(self, spec: ToolSpec, /) -> None:
        """Learn of a tool that `govern` has found. It is in no registry, and more may follow.

        Args:
            spec: The tool.
        """

    def check(self, inv: ToolInvocation, /) -> Awaitable[None] | None:
        """Raise `ApprovalDenied` to refuse the call, or call `inv.require_approval(reason)`.

        Args:
            inv: The call, with its tool and its context.
        """
        return None

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        """Whether this caller may see and call the tool at all.

        Args:
            spec: The tool.
            ctx: The run and the caller.
        """
        return True

    def denial(self, spec: ToolSpec, ctx: ToolContext, /) -> PolicyDenied:
        """The error for a call of a tool that is not `visible`.

        Args:
            spec: The tool.
            ctx: The run and the caller.
        """
        return PolicyDenied(NOT_ALLOWED, tool=spec.name)

    def settled(self, spec: ToolSpec, /) -> bool | None:
        """True if every call of the tool passes, False if none does, and None if that depends.

        An executor asks once. On True it skips the policy; on False no export has the tool.

        Args:
            spec: The tool.
        """
        return None

    def may_hide(self, spec: ToolSpec, /) -> bool:
        """False if the tool is `visible` to every caller. An executor asks once.

        Args:
            spec: The tool.
        """
        return True

    def hand_over(self, inv: ToolInvocation, notes: dict[str, Any], /) -> None:
        """After `Executor.admit`: put in `notes`, as JSON, what ending the call will need.

        Args:
            inv: The call, with its tool and its context.
            notes: Goes with the admission.
        """

    def take_over(self, inv: ToolInvocation, notes: dict[str, Any], /) -> None:
        """Before `Executor.record` in another process, where `check` has not seen the call.

        Args:
            inv: The call, with its tool and its context.
            notes: What `hand_over` put there.
        """

    def limited(self, limits: RunLimits, /) -> RunLimits:
        """The limits of an executor that had `limits` before it got this policy.

        Args:
            limits: The executor's own limits.
        """
        return limits


def as_policies(policy: ToolPolicy | None, tools: Iterable[ToolSpec]) -> tuple[ToolPolicy, ...]:
    if policy is None:
        return ()
    if isinstance(policy, type) or not isinstance(policy, ToolPolicy):
        raise ConfigError(
            "policy must be an object with check(inv) and visible(spec, ctx), "
            f"got {type(policy).__name__}"
        )
    if isinstance(policy, PolicyBase):
        policy.meet(tools)
    return (policy,)


def settled(policy: ToolPolicy, spec: ToolSpec) -> bool | None:
    """Return whether every call of a tool passes a policy, or none does; None if that depends.

    Args:
        policy: Any policy.
        spec: The tool.
    """
    return policy.settled(spec) if isinstance(policy, PolicyBase) else None


def may_hide(policy: ToolPolicy, spec: ToolSpec) -> bool:
    return not isinstance(policy, PolicyBase) or policy.may_hide(spec)


def refusal(
    policies: Iterable[ToolPolicy], spec: ToolSpec, ctx: ToolContext
) -> PolicyDenied | Unavailable | None:
    """Why this caller can neither see nor call the tool, if that is so.

    Args:
        policies: The executor's policies.
        spec: The tool.
        ctx: The run and the caller.
    """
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
        return broken(error)
    return None


def broken(error: Exception) -> Unavailable:
    """The error for a call whose policy raised. Nothing denied it, so it can be tried again."""
    log_failure(_log, "the policy", error)
    return Unavailable(f"the policy failed with {type(error).__name__}, so the call was not run")
