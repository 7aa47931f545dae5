"""Reading a press of one of our buttons out of Slack's request."""

from __future__ import annotations

import json
from typing import NamedTuple
from urllib.parse import parse_qs

from agent_adapter.integrations.base.serving import RequestRefused

from ._messages import APPROVE, DENY


class Click(NamedTuple):
    approval_id: str
    revision: int
    approves: bool
    user: str
    channel: str
    ts: str


def click_in(body: bytes) -> Click | None:
    """None for any other interaction, such as with the button that opens the inbox."""
    try:
        payload = json.loads(parse_qs(body.decode()).get("payload", ["{}"])[0])
        for action in payload["actions"] if payload.get("type") == "block_actions" else ():
            if action["action_id"] in (APPROVE, DENY):
                (approval_id, revision), where = json.loads(action["value"]), payload["container"]
                who = (payload["user"]["id"], where["channel_id"], where["message_ts"])
                return Click(str(approval_id), int(revision), action["action_id"] == APPROVE, *who)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RequestRefused("the body is not an interaction as Slack sends it") from None
    return None
