"""For reviewers and operators: notices, grants, pauses, the console, and advice from the past."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

if TYPE_CHECKING:
    from ._agenda import Agenda, FollowUp
    from ._console import ConsoleApproval, login_name
    from ._grants import Grant, Grants, granted
    from ._history import ApprovalContext, SimilarDecision, approval_context
    from ._notices import CALLS_FOR_ACTION, Notice, NoticeKind, checked_kinds
    from ._outbox import Outbox
    from ._pauses import Pause, Pauses
    from ._proposing import propose_rules
    from ._rules import (
        AcceptedRule,
        Condition,
        ProposedRule,
        RuleConfirm,
        RuleEvidence,
        accept,
        confirm_from_config,
    )
    from ._webhook import WebhookNotifier, verify_webhook
    from ._wording import arguments_text, checked_inbox_url, fact_lines, headline, link_to
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._agenda": ["Agenda", "FollowUp"],
            "._grants": ["Grant", "Grants", "granted"],
            "._notices": ["CALLS_FOR_ACTION", "Notice", "NoticeKind", "checked_kinds"],
            "._outbox": ["Outbox"],
            "._pauses": ["Pause", "Pauses"],
            "._console": ["ConsoleApproval", "login_name"],
            "._history": ["ApprovalContext", "SimilarDecision", "approval_context"],
            "._proposing": ["propose_rules"],
            "._rules": [
                "AcceptedRule",
                "Condition",
                "ProposedRule",
                "RuleConfirm",
                "RuleEvidence",
                "accept",
                "confirm_from_config",
            ],
            "._wording": [
                "arguments_text",
                "checked_inbox_url",
                "fact_lines",
                "headline",
                "link_to",
            ],
            "._webhook": ["WebhookNotifier", "verify_webhook"],
        },
    )

__all__ = [
    "CALLS_FOR_ACTION",
    "AcceptedRule",
    "Agenda",
    "ApprovalContext",
    "Condition",
    "ConsoleApproval",
    "FollowUp",
    "Grant",
    "Grants",
    "Notice",
    "NoticeKind",
    "Outbox",
    "Pause",
    "Pauses",
    "ProposedRule",
    "RuleConfirm",
    "RuleEvidence",
    "SimilarDecision",
    "WebhookNotifier",
    "accept",
    "approval_context",
    "arguments_text",
    "checked_inbox_url",
    "checked_kinds",
    "confirm_from_config",
    "fact_lines",
    "granted",
    "headline",
    "link_to",
    "login_name",
    "propose_rules",
    "verify_webhook",
]
