"""Posting requests to Slack, and taking the decisions that people make there."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from agent_adapter import Decision, Executor, Principal
from agent_adapter.approval import Notice, PreparedApproval
from agent_adapter.authoring import checks_types, log_failure, require_type
from agent_adapter.errors import (
    AdapterError,
    ApprovalAlreadyDecided,
    ApprovalExpired,
    ConfigError,
    Unauthorized,
    Unavailable,
)
from agent_adapter.integrations.base.serving import RequestRefused, read_body
from agent_adapter.review import checked_inbox_url
from agent_adapter.runtime import call_off_loop, in_thread

from ._clicks import Click, click_in
from ._messages import remark, request_message

Users = Mapping[str, Principal] | Callable[[str], Awaitable[Principal | None] | Principal | None]
_NOT_A_REVIEWER = "You are not a reviewer here, so nothing was decided."
_log = logging.getLogger("agent_adapter.approval")


@checks_types
class SlackNotifier:
    """A `notify=` that posts each request with Approve and Deny buttons, and keeps it up to date.

    Serve `app(executor)` at the Slack app's interactivity URL, so that the buttons work.

    Args:
        token: A bot token with the `chat:write` scope, or a `slack_sdk.WebClient`.
        signing_secret: The Slack app's. A request that it does not sign is refused.
        channel: Where requests go.
        users: A Slack user's id -> that reviewer, as a mapping or a function. Nobody else can
            decide. Give a person the id that they have in the inbox, so that they count once.
        channels: A group of approvers -> its own channel, in place of `channel`.
        include_arguments: Show the arguments, with secrets masked. Without them, a call can be
            denied in Slack but not approved.
        inbox_url: The inbox's address, for a button that opens the request there.

    Raises:
        ConfigError: A setting is missing or has the wrong type.
    """

    def __init__(
        self,
        token: str | WebClient,
        *,
        signing_secret: str,
        channel: str,
        users: Users,
        channels: Mapping[str, str] | None = None,
        include_arguments: bool = True,
        inbox_url: str = "",
    ) -> None:
        texts = {"signing_secret": signing_secret, "channel": channel}
        for name, text in (
            texts if isinstance(token, WebClient) else texts | {"token": token}
        ).items():
            if not isinstance(text, str) or not text.strip():
                raise ConfigError(f"SlackNotifier needs its {name}, as text")
        if not (isinstance(users, Mapping) or callable(users)):
            raise ConfigError(
                "users maps a Slack user's id to a Principal, or is a function that does"
            )
        for reviewer in users.values() if isinstance(users, Mapping) else ():
            require_type("each of users", reviewer, Principal)
        self._client = token if isinstance(token, WebClient) else WebClient(token, timeout=10)
        self._verifier, self._users = SignatureVerifier(signing_secret), users
        self._channel, self._channels = channel, dict(channels or {})
        link = checked_inbox_url(inbox_url)
        self._message = partial(request_message, shows_arguments=include_arguments, inbox_url=link)

    async def send(self, notice: Notice) -> None:
        """Post the request, or bring its messages up to date. A tool's question is not posted."""
        if notice.request.question is not None:
            return
        posts: dict[str, list[str]] = notice.memo.setdefault("posts", {})
        message, before = self._message(notice.record), dict(posts)
        if notice.kind in ("requested", "escalated"):
            wanted = [self._channels.get(group, self._channel) for group in notice.groups]
            for channel in wanted or [self._channel]:
                if channel not in posts:
                    posted = await self._post(channel=channel, **message)
                    posts[channel] = [posted["channel"], posted["ts"]]
        for channel, ts in before.values() if notice.kind != "requested" else ():
            if notice.kind == "reminder":
                reminder = remark("This still waits for a decision.")
                await self._post(channel=channel, thread_ts=ts, reply_broadcast=True, **reminder)
            elif notice.kind == "escalated":
                wider = remark(f"This can now be decided by {' or '.join(notice.groups)} too.")
                await self._post(channel=channel, thread_ts=ts, **wider)
            else:
                await self._ask("chat_update", channel=channel, ts=ts, **message)

    def app(self, executor: Executor) -> Starlette:
        """An ASGI app that takes Slack's POST requests at any path; mount it, or serve it alone.

        Args:
            executor: Stores the decisions that Slack's buttons bring.
        """
        _port_of(executor)

        async def interact(request: Request) -> Response:
            try:
                length = request.headers.get("content-length")
                body = await read_body(request.receive, content_length=length)
                await self.handle(executor, body, request.headers)
            except (Unauthorized, RequestRefused) as refusal:
                return PlainTextResponse(str(refusal), getattr(refusal, "status", 401))
            return Response()

        return Starlette(routes=[Route("/{path:path}", interact, methods=["POST"])])

    async def handle(self, executor: Executor, body: bytes, headers: Mapping[str, str]) -> None:
        """For another web framework: take one of Slack's requests, and then answer it with a 200.

        Args:
            executor: Stores the decision.
            body: The bytes as they arrived.
            headers: The request's headers.

        Raises:
            Unauthorized: Slack did not sign it within the last five minutes.
        """
        if not self._verifier.is_valid_request(body, headers):
            raise Unauthorized("the request's signature is missing, wrong or old: check the secret")
        if (click := click_in(body)) is None:
            return
        reply = await self._decide(executor, click)
        try:
            if reply:
                await self._ask(
                    "chat_postEphemeral", channel=click.channel, user=click.user, **remark(reply)
                )
        except (Unavailable, OSError) as error:
            log_failure(_log, "answering a reviewer in Slack", error)

    async def _decide(self, executor: Executor, click: Click) -> str:
        """What to tell the reviewer, if anything. The outbox updates the message."""
        users = self._users
        reviewer = (
            users.get(click.user)
            if isinstance(users, Mapping)
            else await call_off_loop(users, click.user)
        )
        if not isinstance(reviewer, Principal):
            return _NOT_A_REVIEWER
        decision = Decision(approved=click.approves, seen=click.revision)
        try:
            record = await executor.decide(click.approval_id, decision, decided_by=reviewer)
        except (ApprovalAlreadyDecided, ApprovalExpired):
            record = await _port_of(executor).store.get(click.approval_id)
            with suppress(Unavailable, OSError):  # it may be a copy that a crash left behind
                await self._ask(
                    "chat_update", channel=click.channel, ts=click.ts, **self._message(record)
                )
            who = (
                ", ".join(vote.decided_by for vote in record.decision.voters)
                if record.decision
                else ""
            )
            return (
                "This request has expired."
                if record.expired
                else f"This was already {record.status} by {who or 'the host'}."
            )
        except AdapterError as error:
            return f"Nothing was decided: {error}."
        needs = " and ".join(map(str, record.still_needs))
        return "" if record.decision else f"Your approval is counted. It needs {needs}."

    async def _post(self, **message: Any) -> Any:
        quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        return await self._ask("chat_postMessage", **message, **quiet)

    async def _ask(self, method: str, **arguments: Any) -> Any:
        try:
            return await in_thread(partial(getattr(self._client, method), **arguments))
        except SlackApiError as error:
            code = str(error.response.get("error") if isinstance(error.response.data, dict) else "")
            if code != "message_not_found":  # somebody has deleted it, and nothing is left to do
                raise Unavailable(
                    f"Slack refused {method}: {code[:60] or error.response.status_code}"
                ) from error


def _port_of(executor: Executor) -> PreparedApproval:
    if not isinstance(
        port := require_type("executor", executor, Executor).approval, PreparedApproval
    ):
        raise ConfigError(
            "Slack decides parked calls: give the executor state= or a DeferredApproval"
        )
    return port
