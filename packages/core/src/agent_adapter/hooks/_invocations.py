"""What hooks see of a tool call."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Literal

from agent_adapter.errors import ApprovalDenied, GuardrailBlocked

if TYPE_CHECKING:
    from agent_adapter._approvers import Approvers
    from agent_adapter._calls import ToolCall
    from agent_adapter._context import ToolContext
    from agent_adapter._results import ToolResult
    from agent_adapter._tools._arguments import BoundArguments
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.approval._records import ApprovalDecision
    from agent_adapter.state import Change, StateStore


class ToolInvocation:
    """A tool call.

    Args:
        call: The call as it was made; None where the executor supplies the arguments.
        name: The name that was called, if it is not the tool's own.

    Attributes:
        spec: The tool.
        ctx: The call's context.
        scratch: For a hook to carry data between the phases of this call, keyed by itself.
        approval_reasons: Why hooks or the policy asked for an approval.
        cost_usd: In `on_tool_end`, what the ledger charged for the call; None when unknown.
    """

    approval_reasons: tuple[str, ...] = ()
    cost_usd: float | None = None
    is_ended = False
    """In `on_tool_end`: whether the changes from `commit_with_outcome` are known to be made."""
    has_returned = False
    """Whether the function gave a value, whatever a hook or `result=` then made of it."""
    is_cacheable = True
    """Set it to False to keep the tool's own value out of the cache."""
    # The rest is the executor's own.
    bound: BoundArguments | None = None
    approved: Literal["", "as asked", "as edited"] = ""
    approvers: tuple[Approvers, ...] = ()
    decision: ApprovalDecision | None = None
    starting: tuple[tuple[StateStore, Change[Any]], ...] = ()
    ending: tuple[tuple[StateStore, Callable[[ToolResult], Change[Any]]], ...] = ()
    _made_from: BoundArguments | None = None

    def __init__(
        self, spec: ToolSpec, call: ToolCall | None, ctx: ToolContext, name: str = ""
    ) -> None:
        self.spec = spec
        self.ctx = ctx
        self.scratch: dict[Any, Any] = {}
        # The executor gives `bound` in place of a call, which many hooks never read.
        self._call = call
        self._name = name

    @property
    def call(self) -> ToolCall:
        """The call, with validated JSON arguments under the names that the model sees."""
        if self._call is None or self._made_from is not self.bound:
            from agent_adapter._calls import valid_call

            # A copy: a hook that changes it in place must not change what a reviewer is shown.
            given = {} if self.bound is None else self.bound.json
            arguments = {k: deepcopy(v) if type(v) in (dict, list) else v for k, v in given.items()}
            name = self._name or self.spec.name
            self._call = valid_call(name, arguments, self.ctx.call_id)
            self._made_from = self.bound
        return self._call

    @property
    def arguments(self) -> Mapping[str, Any]:
        """Those of `call`, without the cost of a copy: never change them."""
        return self.call.arguments if self.bound is None else self.bound.json

    def replace_arguments(self, arguments: Mapping[str, Any]) -> None:
        """From `before_tool`: go on with these arguments, which are validated first.

        What a reviewer approved is never changed: on a resumed call this does nothing, and
        changing a reviewer's edit blocks the call.

        Args:
            arguments: All of the new arguments.

        Raises:
            ToolArgsInvalid: They do not fit the tool.
            GuardrailBlocked: They would change a reviewer's edit.
        """
        if self.approved == "as asked":
            return
        bound = self.spec.bind(arguments)
        if self.approved and self.bound is not None and bound.json != self.bound.json:
            raise GuardrailBlocked("a hook would change the reviewer's edited arguments")
        self.bound = bound

    def require_approval(
        self, reason: str = "", *, approvers: Approvers | Mapping[str, Any] | None = None
    ) -> None:
        """From `before_tool` or a policy: run the call only if it is approved.

        Args:
            reason: What reviewers read.
            approvers: Only they can approve it then, and never its own caller.
        """
        if reason not in self.approval_reasons:
            self.approval_reasons += (reason,)
        if approvers is not None:
            self.keep_for(approvers)

    def keep_for(self, approvers: Approvers | Mapping[str, Any] | None) -> None:
        """Add a rule on who approves, and deny a call whose approval does not meet the rules.

        Args:
            approvers: Who must approve; None adds no rule.

        Raises:
            ApprovalDenied: The call's approval does not meet the rules.
        """
        from agent_adapter._approvers import Approvers, unmet

        if approvers is not None and (rule := Approvers.of(approvers)) not in self.approvers:
            self.approvers += (rule,)
        requester = (self.ctx.user_id, self.ctx.principal.id if self.ctx.principal else "")
        if self.decision and self.decision.approved and self.approvers:
            for rule in unmet(self.approvers, self.decision.voters, requester):
                why = f"it needs the approval of {rule}, by name, and never its own caller's"
                raise ApprovalDenied(why, tool=self._name or self.spec.name)

    def commit_with_start(self, store: StateStore, change: Change[Any]) -> None:
        """From `before_tool` or a policy: make `change` in the commit just before the function.

        It may raise to refuse the call, or call `require_approval`. It is never made for a call
        that parks or is refused.

        Args:
            store: The state store to change.
            change: Reads what it needs, and returns its writes.
        """
        self.starting += ((store, change),)

    def commit_with_outcome(
        self, store: StateStore, make_change: Callable[[ToolResult], Change[Any]]
    ) -> None:
        """Make `make_change(result)` in the commit after the call, whatever its outcome.

        Args:
            store: The state store to change.
            make_change: Gets the call's result, and returns the change.
        """
        self.ending += ((store, make_change),)
