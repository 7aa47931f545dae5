"""Approval notices by mail, and by any other service that Apprise reaches."""

from ._notifier import AppriseNotifier

__all__ = ["AppriseNotifier"]
