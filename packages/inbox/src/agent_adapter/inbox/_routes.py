"""The inbox's HTTP API, for a host's router."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from agent_adapter import Principal
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base.serving import body_as, decode_json

from ._bodies import DecisionBody, SettlementBody
from ._exact import decode_exactly
from ._inbox import Inbox


class InboxRequest(NamedTuple):
    """A request to the inbox."""

    reviewer: Principal
    """The person whom the host has signed in."""
    name: str
    """The id in its path."""
    query: Mapping[str, str]
    """The parameters of its URL."""
    body: bytes
    """Its bytes."""


class InboxRoute(NamedTuple):
    """One route of the inbox."""

    template: str
    """Its path, with at most one `{name}` in it."""
    method: str
    """Its HTTP method."""
    answer: Callable[[InboxRequest], Awaitable[Any]]
    """Gives the JSON of the reply."""


@checks_types
def routes_of(inbox: Inbox) -> list[InboxRoute]:
    """Every route that the page needs. Their errors are `AdapterError`s.

    Args:
        inbox: Answers the requests.
    """

    async def decide(asked: InboxRequest) -> Any:
        body = body_as(DecisionBody, decode_exactly(asked.body or b"{}"))
        return await inbox.decide(asked.reviewer, asked.name, body)

    async def settle(asked: InboxRequest) -> Any:
        body = body_as(SettlementBody, decode_json(asked.body or b"{}"))
        return await inbox.settle(asked.reviewer, asked.name, body)

    one = "/approvals/{approval_id}"
    return [
        InboxRoute("/reviewer", "GET", lambda asked: inbox.about(asked.reviewer)),
        InboxRoute("/approvals", "GET", lambda asked: inbox.listing(asked.reviewer, asked.query)),
        InboxRoute(one, "GET", lambda asked: inbox.read(asked.reviewer, asked.name)),
        InboxRoute(f"{one}/context", "GET", lambda a: inbox.context(a.reviewer, a.name)),
        InboxRoute(f"{one}/decision", "POST", decide),
        InboxRoute(f"{one}/settle", "POST", settle),
        InboxRoute("/grants", "GET", lambda asked: inbox.grants(asked.reviewer)),
        InboxRoute("/grants/{grant_id}/revoke", "POST", lambda a: inbox.revoke(a.reviewer, a.name)),
    ]
