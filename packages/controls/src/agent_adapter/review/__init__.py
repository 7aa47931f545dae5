"""For reviewers: asking at the console, notifying by webhook, and advice from past decisions."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

if TYPE_CHECKING:
    from ._console import ConsoleApproval, login_name
    from ._history import ApprovalContext, SimilarDecision, approval_context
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
else:
    __getattr__ = lazy_names(
        __name__,
        {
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
            "._webhook": ["WebhookNotifier", "verify_webhook"],
        },
    )

__all__ = [
    "AcceptedRule",
    "ApprovalContext",
    "Condition",
    "ConsoleApproval",
    "ProposedRule",
    "RuleConfirm",
    "RuleEvidence",
    "SimilarDecision",
    "WebhookNotifier",
    "accept",
    "approval_context",
    "confirm_from_config",
    "login_name",
    "propose_rules",
    "verify_webhook",
]
