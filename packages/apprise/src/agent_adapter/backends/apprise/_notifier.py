"""Sending a notice to Apprise URLs."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from apprise import Apprise, NotifyFormat

from agent_adapter.approval import Notice
from agent_adapter.authoring import checks_types
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError, Unavailable
from agent_adapter.review import (
    CALLS_FOR_ACTION,
    NoticeKind,
    arguments_text,
    checked_inbox_url,
    checked_kinds,
    fact_lines,
    headline,
    link_to,
)
from agent_adapter.runtime import in_thread

_LONGEST_ARGUMENTS = 20_000
_PREFIXES = {"reminder": "Reminder. ", "escalated": "Escalated. "}
# Apprise escapes markup, but chat services also read mentions in plain text.
_MENTION = re.compile(r"[@<](?=\S)")


@checks_types
class AppriseNotifier:
    """A `notify=` that tells people of requests through Apprise. They decide in the inbox.

    Args:
        urls: One or more Apprise URLs, such as `mailtos://user:password@example.com?to=...`.
        groups: A group of approvers -> its own URLs, in place of `urls`.
        inbox_url: The inbox's address, for a link to the request. Opening it decides nothing.
        include_arguments: Send the arguments too, with the secret ones masked.
        on: The kinds of notice to send.

    Raises:
        ConfigError: Apprise does not know one of the URLs.
    """

    def __init__(
        self,
        urls: str | Sequence[str],
        *,
        groups: Mapping[str, str | Sequence[str]] | None = None,
        inbox_url: str = "",
        include_arguments: bool = False,
        on: Collection[NoticeKind] = CALLS_FOR_ACTION,
    ) -> None:
        self._urls = _checked("urls", urls)
        self._groups = {
            name: _checked(f"groups[{name!r}]", own) for name, own in (groups or {}).items()
        }
        self._inbox_url, self._kinds = checked_inbox_url(inbox_url), checked_kinds(on)
        self._includes_arguments = include_arguments

    async def send(self, notice: Notice) -> None:
        """Send `notice` to each URL that has not had it. A tool's question is not sent.

        Raises:
            Unavailable: A URL could not be reached. The outbox tries it again.
        """
        if notice.kind not in self._kinds or notice.request.question is not None:
            return
        wanted = [url for group in notice.groups for url in self._groups.get(group, self._urls)]
        if notice.memo.get("id") != notice.id:
            notice.memo.update(id=notice.id, reached=[])
        reached, failures = notice.memo["reached"], 0
        for url in dict.fromkeys(wanted or self._urls):
            if (name := digest(url)[:8]) in reached:  # a URL holds a password
                continue
            if await in_thread(partial(self._deliver, url, notice)):
                reached.append(name)
            else:
                failures += 1
        if failures:
            raise Unavailable(
                f"Apprise could not reach {failures} of its URLs; its own log says why"
            )

    def _deliver(self, url: str, notice: Notice) -> bool:
        record = notice.record
        title, lines = _PREFIXES.get(notice.kind, "") + headline(record), fact_lines(record)
        if self._includes_arguments:
            text = arguments_text(record)
            lines += [
                "",
                text if len(text) <= _LONGEST_ARGUMENTS else "The arguments are too long to send.",
            ]
        body = "\n".join([headline(record), *lines])
        if not url.startswith(("mailto:", "mailtos:")):
            title, body = (_MENTION.sub("\\g<0>\u2060", text) for text in (title, body))
        body += f"\n\n{link_to(self._inbox_url, record) or record.approval_id}"
        return bool(Apprise(url).notify(body, title, body_format=NotifyFormat.TEXT))


def _checked(setting: str, given: str | Sequence[str]) -> list[str]:
    urls = [given] if isinstance(given, str) else given
    if not isinstance(urls, Sequence) or not urls:
        raise ConfigError(f"{setting} takes an Apprise URL, or a list of them")
    for number, url in enumerate(urls, 1):
        # The first URL has Apprise import its plug-ins, and one of them uses a deprecated module.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            is_known = isinstance(url, str) and Apprise().add(url)
        if not is_known:
            raise ConfigError(
                f"Apprise cannot use URL {number} of {setting}: check its form in Apprise's docs"
            )
    return list(urls)
