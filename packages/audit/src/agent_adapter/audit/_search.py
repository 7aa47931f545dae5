"""Who did what, under which rule, approved by whom: the log's entries, joined by call."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from heapq import merge
from typing import Any, Literal, get_args

from agent_adapter import state as st
from agent_adapter.authoring import checks_types
from agent_adapter.authoring.calls import owners_named
from agent_adapter.errors import ConfigError
from agent_adapter.runtime import LoopRunner

from ._export import Moment, read_entries, seconds_of
from ._logs import Where
from ._names import name_of
from ._signing import AuditRecord, Key

Verdict = Literal["allowed", "approved", "pending", "denied", "expired", "refused", "other"]
_MOST_OPEN = 100_000
_ENDS = ("tool.finish", "tool.error", "tool.denied")
_DETAILS = ("reason", "count", "source", "change")
_RUNNING = ("tool.start", "policy.decided", "guardrail.flagged", "guardrail.blocked")


@dataclass(slots=True)
class AuditedCall:
    """All that the log says of one call, or one entry that is about no call."""

    ts: float
    """When the log first heard of it."""
    action: str
    """`call`, or the entry's own action, such as `policy.applied`."""
    caller: str = ""
    """Its name, if that is known and has not been erased; or else its digest."""
    tool: str = ""
    """The tool's name."""
    decision: Verdict = "other"
    """What became of the call."""
    outcome: str = ""
    """`ok` or the kind of its error; empty if it has not ended."""
    rules: list[str] = field(default_factory=list)
    """The policy's rules that decided it."""
    decided_by: list[str] = field(default_factory=list)
    """Who approved or denied it."""
    run_id: str = ""
    """The id of the run."""
    call_id: str = ""
    """The id of the call."""
    approval_id: str = ""
    """The id of the request for approval."""
    entries: list[AuditRecord] = field(default_factory=list, repr=False)
    """The log's own records of it."""
    details: dict[str, Any] = field(default_factory=dict)
    """Of an entry that is about no call: its reason, count, source or kind of change."""

    def take(self, entry: AuditRecord) -> None:
        """Add what one more record says of the call.

        Args:
            entry: One entry of the log.
        """
        action, data = entry["action"], entry["data"]
        self.entries.append(entry)
        self.tool = data.get("tool") or self.tool
        self.approval_id = data.get("approval_id") or self.approval_id
        if action == "policy.decided" and not data.get("shadow"):
            _add(self.rules, [data.get("rule")])
        _add(self.decided_by, data.get("approvers") or [data.get("decided_by")])
        if action == "approval.requested":
            self.decision = "pending"
        elif action == "approval.expired":
            self.decision = "expired"
        elif "approved" in data and data.get("is_final", True) and self.decision != "expired":
            self.decision = "approved" if data["approved"] else "denied"
        elif action == "tool.denied" and self.decision != "expired":
            self.decision = "denied"
        elif action in ("login.failed", "settings.refused"):
            self.decision = "refused"
        elif action.startswith("tool.") and self.decision in ("other", "allowed"):
            has_run = action != "tool.error" or data.get("attempts") or data.get("replayed")
            self.decision = "allowed" if has_run else "refused"
        if self.action != "call":
            self.details = {key: data[key] for key in _DETAILS if key in data}
        if "status" in data and data["status"] != "pending":
            self.outcome = data.get("error_kind") or data["status"]


@checks_types
def search(
    logs: Where | Sequence[Where],
    *,
    caller: str = "",
    principal: str = "",
    client: str = "",
    tool: str = "",
    action: str = "",
    decision: Verdict | None = None,
    decided_by: str = "",
    since: Moment = None,
    until: Moment = None,
    names: st.StateLike | None = None,
    key: str | bytes | None = None,
) -> Iterator[AuditedCall]:
    """The calls and other entries that match every given filter, as each comes to its end.

    Args:
        logs: A folder or a store, or several of these with one key. Each is verified first.
        caller: A user's or a principal's id.
        principal: The principal through which that user calls, if there is one.
        client: The address from which a login failed.
        tool: A tool's name, or a glob.
        action: `call`, or the action of an entry that is about no call, or a glob.
        decision: `refused` is a call that a limit, a guard, a pause or its own fault stopped.
        decided_by: One of the people who approved or denied it.
        since: From this moment on, by a call's first or last entry; see `export_to`.
        until: Before this moment.
        names: The state store in which `CallerNames` has kept who the callers are.
        key: By default, that in `AA_AUDIT_KEY`.

    Raises:
        AuditLogInvalid: A log does not verify.
        ConfigError: A filter is invalid.
    """
    if decision not in (None, *get_args(Verdict)):
        raise ConfigError(f"decision is one of {', '.join(get_args(Verdict))}, got {decision!r}")
    if principal and not caller:
        raise ConfigError(
            "principal narrows caller: to find a principal's own calls, give it as caller"
        )
    start, end = seconds_of("since", since, -math.inf), seconds_of("until", until, math.inf)
    given = [logs] if isinstance(logs, str) or not isinstance(logs, Sequence) else logs
    entries: Iterable[AuditRecord] = merge(
        *(read_entries(log, key) for log in given), key=lambda e: e["ts"]
    )
    if caller:
        digests = set(map(Key(key).digest, owners_named(caller, principal)))
        entries = (entry for entry in entries if entry["data"].get("caller") in digests)
    if client:
        address = Key(key).digest(client)
        entries = (entry for entry in entries if entry["data"].get("client") == address)
    found = (
        call
        for call in _joined(entries)
        if any(start <= entry["ts"] < end for entry in call.entries)
        and fnmatchcase(call.tool, tool or "*")
        and fnmatchcase(call.action, action or "*")
        and decision in (None, call.decision)
        and (not decided_by or decided_by in call.decided_by)
    )
    return found if names is None else _named(found, st.open_state(names))


def _joined(entries: Iterable[AuditRecord]) -> Iterator[AuditedCall]:
    waiting: OrderedDict[tuple[str, str, str], AuditedCall] = OrderedDict()
    for entry in entries:
        action, data = entry["action"], entry["data"]
        place = (data.get("caller", ""), entry["run_id"], entry["call_id"])
        is_a_calls = action in _ENDS or (  # a call of no known tool has no id
            bool(place[2]) and (action.startswith(("tool.", "approval.")) or action in _RUNNING)
        )
        call = waiting.get(place) if is_a_calls else None
        call = call or AuditedCall(
            entry["ts"],
            "call" if is_a_calls else action,
            place[0],
            run_id=place[1],
            call_id=place[2],
        )
        call.take(entry)
        if not is_a_calls or (call.outcome and call.decision != "pending"):
            yield waiting.pop(place, call) if is_a_calls else call
        elif waiting.setdefault(place, call) and len(waiting) > _MOST_OPEN:
            yield waiting.popitem(last=False)[1]
    yield from waiting.values()


def _named(calls: Iterable[AuditedCall], state: st.StateStore) -> Iterator[AuditedCall]:
    with LoopRunner(name="aa-audit-names") as loop:
        known = lru_cache(maxsize=10_000)(lambda digest: loop.run(name_of(state, digest)))
        for call in calls:
            call.caller = call.caller and (known(call.caller) or call.caller)
            yield call


def _add(listed: list[str], names: Iterable[str | None]) -> None:
    listed += [name for name in dict.fromkeys(names) if name and name not in listed]
