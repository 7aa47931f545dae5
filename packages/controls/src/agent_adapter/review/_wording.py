"""A request in plain lines, for the messages that people read. None of it is markup."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

from agent_adapter.approval import ApprovalRecord
from agent_adapter.authoring import printable
from agent_adapter.errors import ConfigError

_LONGEST_LINE = 500


def headline(record: ApprovalRecord) -> str:
    """Where the request stands, in a few words.

    Args:
        record: The stored request.
    """
    state = "Expired" if record.expired else record.status.title()
    return _line(
        f"{'Approval needed' if record.decision is None else state}: {record.request.tool}"
    )


def fact_lines(record: ApprovalRecord) -> list[str]:
    """Who asks and why, and who has decided or still must.

    Args:
        record: The stored request.
    """
    request, decision = record.request, record.decision
    facts = {"Caller": " through ".join(request.caller.names), "Why": request.hint}
    if decision is None:
        facts["Needs"] = " and ".join(map(str, request.approvers))
        facts["Approved so far by"] = ", ".join(vote.decided_by for vote in record.votes)
        facts["Edited by"] = record.votes[0].decided_by if request.amended is not None else ""
        if request.expires_at is not None:
            facts["Expires"] = (
                f"{datetime.fromtimestamp(request.expires_at, UTC):%Y-%m-%d %H:%M} UTC"
            )
    elif not record.expired:
        names = ", ".join(vote.decided_by for vote in decision.voters)
        edited = ", with an edit" * (decision.approved and decision.edited_args is not None)
        facts |= {f"{record.status.title()} by": (names or "the host") + edited}
        facts["Reason"] = decision.reason
    return [_line(f"{label}: {text}") for label, text in facts.items() if text]


def arguments_text(record: ApprovalRecord) -> str:
    """All that runs or would run, as JSON with its secrets masked.

    Args:
        record: The stored request.
    """
    request, decision = record.request, record.decision
    edit = decision.edited_args if decision is not None and decision.approved else None
    shown = request.shown_arguments if edit is None else request.masked(edit)
    text = json.dumps(shown, ensure_ascii=False, indent=2)
    return "\n".join(map(printable, text.split("\n")))


def checked_inbox_url(url: str) -> str:
    """Check a notifier's `inbox_url=`, and return it.

    Args:
        url: The inbox's address, or an empty string.

    Raises:
        ConfigError: It is not an HTTP address.
    """
    parts = urlsplit(url) if isinstance(url, str) else None
    if url and (parts is None or parts.scheme not in ("http", "https") or not parts.hostname):
        raise ConfigError("inbox_url starts with https:// or http://, and a host")
    return url


def link_to(inbox_url: str, record: ApprovalRecord) -> str:
    """The request's page in the inbox, which only shows it.

    Args:
        inbox_url: The inbox's address. If it is empty, so is the link.
        record: The stored request.
    """
    return (
        inbox_url
        and f"{inbox_url.partition('#')[0]}#/approvals/{quote(record.approval_id, safe='')}"
    )


def _line(text: str) -> str:
    return printable(text)[:_LONGEST_LINE] + "…" * (len(printable(text)) > _LONGEST_LINE)
