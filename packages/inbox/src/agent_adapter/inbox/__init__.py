"""The page and the API on which people decide parked calls. It needs no web framework."""

from ._bodies import DecisionBody, GrantBody, SettlementBody
from ._inbox import APPROVER_SCOPE, DecisionAuthorizer, Inbox
from ._listing import MAX_LISTED, STATUSES
from ._page import Page, inbox_page
from ._routes import InboxRequest, InboxRoute, routes_of
from ._views import STATES, is_invoker, state_of

__all__ = [
    "APPROVER_SCOPE",
    "MAX_LISTED",
    "STATES",
    "STATUSES",
    "DecisionAuthorizer",
    "DecisionBody",
    "GrantBody",
    "Inbox",
    "InboxRequest",
    "InboxRoute",
    "Page",
    "SettlementBody",
    "inbox_page",
    "is_invoker",
    "routes_of",
    "state_of",
]
