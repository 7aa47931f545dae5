"""Approving and denying calls in Slack."""

from ._notifier import SlackNotifier

__all__ = ["SlackNotifier"]
