"""Telling another service of the calls that wait, in the Standard Webhooks format."""

from __future__ import annotations

import asyncio
import base64
import binascii
import hmac
import json
import time
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib import request as http
from urllib.error import HTTPError
from urllib.parse import urlsplit

from agent_adapter.approval import ApprovalRequest
from agent_adapter.authoring import (
    checks_types,
    checks_types_except,
    require_amount,
    require_count,
    require_methods,
)
from agent_adapter.errors import ConfigError, Unauthorized
from agent_adapter.runtime import in_thread

from ._notices import CALLS_FOR_ACTION, Notice, NoticeKind, checked_kinds

_PREFIX = "whsec_"
_MIN_KEY_BYTES = 16
_FIRST_WAIT_S = 0.2


@checks_types
class WebhookNotifier:
    """A `notify=` for `DeferredApproval` that posts each notice, signed, to `url`.

    Args:
        url: The receiver. A redirect is a failure, and is not followed.
        secret: At least 16 bytes, or `whsec_` and their base64.
        include_arguments: Send the arguments too, with the secret ones masked.
        timeout: Seconds for each attempt.
        retries: More attempts at once after a network fault, a 429 or a 5xx. The outbox goes on
            trying after that.
        on: The kinds of notice to post.

    Raises:
        ConfigError: The URL or the secret is invalid.
    """

    def __init__(
        self,
        url: str,
        secret: str | bytes,
        *,
        include_arguments: bool = False,
        timeout: float = 3.0,
        retries: int = 2,
        on: Collection[NoticeKind] = CALLS_FOR_ACTION,
    ) -> None:
        parts = urlsplit(url) if isinstance(url, str) else None
        if parts is None or parts.scheme not in ("http", "https") or not parts.hostname:
            raise ConfigError("a webhook's url starts with https:// or http://, and a host")
        self._url, self._key = url, _key_of(secret)
        self._includes_arguments = include_arguments
        self._timeout = require_amount("timeout", timeout)
        self._retries = require_count("retries", retries, minimum=0)
        self._kinds = checked_kinds(on)

    async def send(self, notice: Notice) -> None:
        """Post `notice`, if it is of a wanted kind."""
        if notice.kind not in self._kinds:
            return
        payload, record = self._payload(notice.request), notice.record
        if notice.kind != "requested":
            payload |= {"type": f"approval.{notice.kind}", "timestamp": _iso(time.time())}
            by = record.decision.voters if record.decision else record.votes
            payload["data"] |= {"status": record.status, "decided_by": [v.decided_by for v in by]}
        if notice.groups:
            payload["data"]["groups"] = notice.groups
        await self._deliver(notice.id, payload)

    async def __call__(self, request: ApprovalRequest) -> None:
        """Post that `request` waits, now and without an outbox."""
        await self._deliver(request.approval_id, self._payload(request))

    async def _deliver(self, message_id: str, payload: dict[str, Any]) -> None:
        body = json.dumps(payload).encode()
        for attempt in range(self._retries + 1):
            try:
                await in_thread(self._post, message_id, body)
                return
            except OSError as error:
                is_refusal = isinstance(error, HTTPError) and error.code < 500 and error.code != 429
                if is_refusal or attempt == self._retries:
                    raise
            await asyncio.sleep(_FIRST_WAIT_S * 2**attempt)

    def _payload(self, request: ApprovalRequest) -> dict[str, Any]:
        named = {"approval_id", "run_id", "call_id", "tool", "kind", "hint", "expires_at"}
        data = request.model_dump(mode="json", include=named)
        data |= request.caller.model_dump(mode="json", include={"user_id", "principal_id"})
        if self._includes_arguments:
            data["arguments"] = request.shown_arguments
        return {"type": "approval.requested", "timestamp": _iso(request.created_at), "data": data}

    def _post(self, message_id: str, body: bytes) -> None:
        now = str(int(time.time()))
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": now,
            "webhook-signature": _signature(self._key, message_id, now, body),
        }
        post = http.Request(self._url, body, headers)
        try:
            http.build_opener(_NoRedirects).open(post, timeout=self._timeout).close()
        except HTTPError as error:
            error.close()
            raise


class _NoRedirects(http.HTTPRedirectHandler):
    def redirect_request(self, *args: Any, **options: Any) -> None:
        return None


@checks_types_except("headers")  # those of Flask and http.server are no `Mapping`
def verify_webhook(
    body: bytes, headers: Mapping[str, str], secret: str | bytes, *, tolerance_s: float = 300.0
) -> dict[str, Any]:
    """For a receiver: check a webhook's signature, and return its JSON.

    Args:
        body: The bytes as they arrived.
        headers: The request's headers.
        secret: The one that the `WebhookNotifier` was given.
        tolerance_s: How many seconds old the signature may be.

    Raises:
        Unauthorized: The signature is wrong, or was not made within `tolerance_s` of now.
    """
    require_methods("headers", headers, "items")
    given = {name.lower(): value for name, value in headers.items()}
    sent = given.get("webhook-timestamp", "")
    expected = _signature(_key_of(secret), given.get("webhook-id", ""), sent, body).encode()
    offered = given.get("webhook-signature", "").encode(errors="replace").split()
    if not any(hmac.compare_digest(signature, expected) for signature in offered):
        raise Unauthorized("the webhook's signature is missing or wrong: check the secret")
    if abs(time.time() - int(sent)) > tolerance_s:
        raise Unauthorized("the webhook is too old or from the future: check both clocks")
    payload: dict[str, Any] = json.loads(body)
    return payload


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat()


def _signature(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    signed = f"{message_id}.{timestamp}.".encode(errors="replace") + body
    return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


def _key_of(secret: str | bytes) -> bytes:
    key = secret.encode() if isinstance(secret, str) else secret
    if isinstance(secret, str) and secret.startswith(_PREFIX):
        try:
            key = base64.b64decode(secret.removeprefix(_PREFIX), validate=True)
        except binascii.Error:
            raise ConfigError(f"a webhook secret has base64 after {_PREFIX}") from None
    if not isinstance(key, bytes) or len(key) < _MIN_KEY_BYTES:
        raise ConfigError(f"a webhook secret needs at least {_MIN_KEY_BYTES} bytes")
    return key
