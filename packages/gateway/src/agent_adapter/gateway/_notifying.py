"""The notifiers that the file names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from agent_adapter import Principal
from agent_adapter.errors import MissingDependency
from agent_adapter.review import WebhookNotifier

if TYPE_CHECKING:
    from ._operating_settings import Notify, Slack


def notifiers(notify: Notify) -> dict[str, Any]:
    """By the key that each has in the file. Making one contacts nobody."""
    made: dict[str, Any] = {}
    if notify.slack:
        made["slack"] = _slack(notify.slack, notify.inbox_url)
    if notify.apprise:
        with _needing("apprise"):
            from agent_adapter.backends.apprise import AppriseNotifier
        made["apprise"] = AppriseNotifier(
            notify.apprise.urls,
            groups=notify.apprise.groups,
            inbox_url=notify.inbox_url,
            include_arguments=notify.apprise.include_arguments,
        )
    if hook := notify.webhook:
        made["webhook"] = WebhookNotifier(
            hook.url, hook.secret, include_arguments=hook.include_arguments
        )
    return made


def _slack(slack: Slack, inbox_url: str) -> Any:
    with _needing("slack"):
        from slack_sdk import WebClient

        from agent_adapter.backends.slack import SlackNotifier
    return SlackNotifier(
        WebClient(slack.token, base_url=slack.api_url, timeout=10),
        signing_secret=slack.signing_secret,
        channel=slack.channel,
        channels=slack.channels,
        users={
            member: Principal(user.id, claims={"groups": user.groups})
            for member, user in slack.users.items()
        },
        include_arguments=slack.include_arguments,
        inbox_url=inbox_url,
    )


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra(extra, f"approvals.notify.{extra}") from error
