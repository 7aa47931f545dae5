"""A request as a Slack message. Users' text goes only where Slack reads no markup."""

from __future__ import annotations

import html
import json
from typing import Any

from agent_adapter.approval import ApprovalRecord
from agent_adapter.review import arguments_text, fact_lines, headline, link_to

APPROVE, DENY = "agent_adapter_approve", "agent_adapter_deny"
_LONGEST_ARGUMENTS = 2500
_UNSHOWN = "The arguments are not shown here. Read them and approve the call in the inbox."
Json = dict[str, Any]


def request_message(record: ApprovalRecord, shows_arguments: bool, inbox_url: str) -> Json:
    """Nobody can approve here what is not shown here in full."""
    arguments = arguments_text(record)
    is_whole = shows_arguments and len(arguments) <= _LONGEST_ARGUMENTS
    is_open = record.decision is None
    lines = [*fact_lines(record), *([_UNSHOWN] if is_open and not is_whole else [])]
    parts = [_part("section", headline(record), style={"bold": True})]
    parts += [_part("preformatted", arguments)] if is_whole else []
    parts += [_part("section", "\n".join(lines))] if lines else []
    value = json.dumps([record.approval_id, record.request.revision])
    buttons = [_button(APPROVE, "Approve", style="primary", value=value)] * (is_open and is_whole)
    buttons += [_button(DENY, "Deny", style="danger", value=value)] * is_open
    if inbox_url:
        buttons.append(_button("agent_adapter_open", "Open", url=link_to(inbox_url, record)))
    blocks: list[Json] = [{"type": "rich_text", "elements": parts}]
    blocks += [{"type": "actions", "elements": buttons}] if buttons else []
    return _message(headline(record), blocks)


def remark(text: str) -> Json:
    return _message(text, [{"type": "rich_text", "elements": [_part("section", text)]}])


def _message(preview: str, blocks: list[Json]) -> Json:
    return {"text": html.escape(preview, quote=False), "blocks": blocks, "parse": "none"}


def _part(kind: str, text: str, **more: Any) -> Json:
    return {"type": f"rich_text_{kind}", "elements": [{"type": "text", "text": text, **more}]}


def _button(action_id: str, label: str, **more: str) -> Json:
    text = {"type": "plain_text", "text": label}
    return {"type": "button", "action_id": action_id, "text": text, **more}
