"""Requests, decisions and outcomes, as ports exchange them and stores keep them."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field, StrictBool

from agent_adapter._approvers import Approvers, unmet
from agent_adapter._digest import call_digest
from agent_adapter._record import Record
from agent_adapter._redaction import is_secret, redact
from agent_adapter.errors._approvals import ApprovalStoreCorrupt
from agent_adapter.errors._info import ErrorInfo

from ._edits import unmask

ApprovalStatus = Literal["pending", "approved", "denied"]


class Vote(Record):
    """One person's approval of a call that has `Approvers`."""

    decided_by: str
    """Who approved."""
    groups: tuple[str, ...] = ()
    """Their groups at that time."""
    reason: str = ""
    """Why they approved."""
    decided_at: float = 0.0
    """When, in seconds since 1970."""
    waited_s: float = 0.0
    """How long the request had waited by then."""


class Question(Record):
    """What a tool asks its user, and the JSON Schema of the answer."""

    text: str
    """What the user reads."""
    answer_schema: dict[str, Any]
    """The JSON Schema that the answer must match."""


class ApprovalDecision(Record):
    """A reviewer's answer."""

    approved: StrictBool
    """Whether the call may run."""
    edited_args: dict[str, Any] | None = Field(default=None, repr=False)
    """Replaces all of the call's arguments. They are validated and checked again."""
    reason: str = ""
    """Why. The model is told the reason for a denial."""
    decided_by: str = ""
    """Who decided."""
    decided_at: float = 0.0
    """When, in seconds since 1970."""
    groups: tuple[str, ...] = ()
    """The reviewer's, for a call that only certain groups may approve."""
    answer: Any = Field(default=None, repr=False)
    """The answer to a request's `question`."""
    seen: int | None = None
    """The request's `revision` that the reviewer saw. An approval of an older one is refused."""
    votes: tuple[Vote, ...] = ()
    """All who approved, for a call that has `Approvers`. The store fills it in."""
    grant_id: str = ""
    """The grant that approved the call, if no person was asked."""
    needs: tuple[Approvers, ...] = Field(default=(), repr=False)
    """The executor's own: who must approve the call as it is edited."""

    @property
    def voters(self) -> tuple[Vote, ...]:
        """The `votes`, or else the one reviewer."""
        return self.votes or (Vote(decided_by=self.decided_by, groups=self.groups),)


Decision = ApprovalDecision
EXPIRY = ApprovalDecision(
    approved=False, reason="nobody decided before the request expired", decided_by="expiry"
)


class Caller(Record):
    """Who made a parked call; a resume runs as this caller."""

    owner: str = ""
    """The caller, as `ToolContext.owner` names it."""
    user_id: str = ""
    """The end user for whom the call was made."""
    thread_id: str = ""
    """The conversation that the run belongs to."""
    principal_id: str | None = None
    """The authenticated caller, if there was one."""
    scopes: tuple[str, ...] = ()
    """That caller's permissions."""
    claims: Any = Field(default=None, repr=False)
    """That caller's claims, in their stored form."""
    state: Any = Field(default=None, repr=False)
    """The context's `state`, in its stored form."""
    parent_call_id: str = ""
    """The call that made this one, if any."""

    @property
    def names(self) -> tuple[str, ...]:
        """Its user's id and its principal's, where it has them."""
        return tuple(filter(None, (self.user_id, self.principal_id)))


class ApprovalRequest(Record):
    """A call, flow node or question that waits. Show reviewers its `shown_arguments`."""

    approval_id: str
    """The id by which it is decided and resumed."""
    run_id: str
    """The id of the run."""
    call_id: str
    """The id of the call."""
    tool: str
    """The name of the tool or the node."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """The validated arguments, with their secrets."""
    kind: Literal["tool", "node", "question"] = "tool"
    """Whether a tool's call, a flow's node or a question waits."""
    hint: str = ""
    """Why the call needs a decision, when a hook or the policy gave a reason."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """Further facts for a reviewer."""
    created_at: float = 0.0
    """When it was made, in seconds since 1970."""
    expires_at: float | None = None
    """When it becomes a denial, if nobody has decided it."""
    caller: Caller = Field(default_factory=Caller)
    """Who made the call."""
    rejoin_key: str = ""
    """Set when the call will not come back under its id; an identical call has the same key."""
    resume_data: dict[str, Any] = Field(default_factory=dict, repr=False)
    """The executor's own JSON, such as the run's counts. Keep it; what it holds may change."""
    question: Question | None = None
    """What the tool asks with `ctx.ask`; it is answered with `Decision.answer`."""
    amended: dict[str, Any] | None = Field(default=None, repr=False)
    """The arguments as one of the call's `approvers` last edited them."""
    revision: int = 0
    """How often that was done."""

    @property
    def approvers(self) -> list[Approvers]:
        """The rules on who must approve; each must be met. With none, any reviewer decides."""
        data = self.resume_data
        return [*map(Approvers.of, (*data.get("approvers", ()), *data.get("edits_approvers", ())))]

    @property
    def waiting_call_id(self) -> str:
        """The id of the call that waits: for a question, the one that asked it."""
        return str(self.resume_data.get("asker", [self.call_id])[0])

    @property
    def current_arguments(self) -> dict[str, Any]:
        """What an approval would run."""
        return self.arguments if self.amended is None else self.amended

    @property
    def shown_arguments(self) -> dict[str, Any]:
        """The `current_arguments`, with the secret ones masked."""
        return self.masked(self.current_arguments)

    @property
    def conversation(self) -> list[tuple[str, str]]:
        """The role and the text of the last messages before the call, if a loop made it."""
        return [(role, text) for role, text in self.resume_data.get("said", ())]

    def masked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Any arguments of this tool, with the secret ones masked.

        Args:
            arguments: Arguments of this request's tool.
        """
        shown: dict[str, Any] = redact(arguments, match=self.hides)
        return shown

    def unmasked(self, arguments: dict[str, Any]) -> Any:
        """A reviewer's arguments, with the original secret wherever the mask was left.

        Args:
            arguments: What the reviewer sent back.

        Raises:
            ToolArgsInvalid: It is not sure which secret a mask stands for.
        """
        return unmask(arguments, self.current_arguments, self.hides)

    def hides(self, name: str) -> bool:
        """Whether the value under the key `name` is a secret.

        Args:
            name: A key of the arguments, at any depth.
        """
        return is_secret(name) or name in self.resume_data.get("secrets", ())

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        for name, value in super().__repr_args__():
            yield name, self.masked(value) if name == "arguments" else value


class CallOutcome(Record):
    """How an approved call ended."""

    value: Any = Field(default=None, repr=False)
    """What it gave, in its stored form."""
    error: ErrorInfo | None = None
    """Why it failed, if it did."""
    finished_at: float = 0.0
    """When, in seconds since 1970."""
    settled_by: str = ""
    """Who recorded it, when the call itself left no outcome."""
    unseen_by: tuple[str, ...] = ()
    """The caller's `after_tool` hooks that the executor which ran the call did not have."""

    @property
    def result(self) -> Any:
        """The value as the call gave it; a model or a dataclass comes back as its fields."""
        from agent_adapter._stored_values import unpack

        return unpack(self.value)


class ApprovalRecord(Record):
    """A stored request, and what has become of it."""

    request: ApprovalRequest
    """The call that needed a decision."""
    status: ApprovalStatus
    """Whether it waits, was approved or was denied."""
    decision: ApprovalDecision | None = None
    """The answer, once there is one."""
    consumed: bool = False
    """Whether the decision has been used."""
    args_digest: str = ""
    """Binds the decision to the request's tool and arguments."""
    starts: int = 0
    """How often the decision was consumed; above 1 only after a `reopen`."""
    started_at: float = 0.0
    """When the call last started, in seconds since 1970."""
    outcome: CallOutcome | None = None
    """How the call ended. One that started and has none is in doubt."""
    notes: dict[str, Any] = Field(default_factory=dict, repr=False)
    """More of the executor's own JSON, such as the history of an agent around the call."""
    votes: tuple[Vote, ...] = ()
    """Who has approved the current arguments so far, for a call that has `approvers`."""

    @property
    def still_needs(self) -> list[Approvers]:
        """Those of the request's `approvers` for which the `votes` are not enough."""
        return unmet(self.request.approvers, self.votes, self.request.caller.names)

    @property
    def approval_id(self) -> str:
        """The id of its request."""
        return self.request.approval_id

    @property
    def in_doubt(self) -> bool:
        """The call started and has left no outcome: it is still running, or it was cut short."""
        return self.status == "approved" and self.consumed and self.outcome is None

    @property
    def overdue(self) -> bool:
        """It is past `expires_at` with no decision, so it can only be denied."""
        deadline = self.request.expires_at
        return self.decision is None and deadline is not None and time.time() >= deadline

    @property
    def expired(self) -> bool:
        """It was denied because nobody decided it in time."""
        return self.decision == EXPIRY.copy_with(decided_at=self.request.expires_at)

    @property
    def finished(self) -> bool:
        """Nothing more can happen to the call."""
        return self.status == "denied" or self.outcome is not None


def request_digest(request: ApprovalRequest) -> str:
    """The SHA-256, in hex, of a request's kind, tool and arguments.

    Args:
        request: The call that waits for a decision.
    """
    return call_digest(request.tool, request.arguments, request.kind)


def status_of(decision: ApprovalDecision | None) -> ApprovalStatus:
    if decision is None:
        return "pending"
    return "approved" if decision.approved else "denied"


def verified(record: ApprovalRecord) -> ApprovalRecord:
    """Return a record if it agrees with itself.

    Args:
        record: The stored request.

    Raises:
        ApprovalStoreCorrupt: Its arguments or its status were changed in the store.
    """
    if record.args_digest != request_digest(record.request):
        raise corrupt(record.request.approval_id, "its arguments do not match their digest")
    if record.status != status_of(record.decision):
        raise corrupt(record.request.approval_id, "its status does not match its decision")
    return record


def corrupt(approval_id: str, fault: str) -> ApprovalStoreCorrupt:
    return ApprovalStoreCorrupt(
        f"approval {approval_id!r} is damaged or was edited in the store ({fault}); "
        "inspect it, delete it and ask again",
        approval_id=approval_id,
    )
