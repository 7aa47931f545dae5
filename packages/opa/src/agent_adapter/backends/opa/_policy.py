"""A call as a question to OPA's Data API."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from typing import Any

import httpx2
from pydantic import BaseModel, ConfigDict, ValidationError

from agent_adapter.authoring import checks_types, require_amount, to_jsonable
from agent_adapter.errors import ConfigError, PolicyDenied, Unavailable
from agent_adapter.exec import PolicyBase
from agent_adapter.hooks import ToolInvocation


class _Decision(BaseModel):
    model_config = ConfigDict(strict=True)

    allow: bool = False
    deny: bool | list[Any] = False
    confirm: bool = False
    reason: str = ""
    rule: str = "opa"


@checks_types
class OpaPolicy(PolicyBase):
    """Allows a call only if an OPA server says so.

    Args:
        url: That of a rule or a package, such as `http://localhost:8181/v1/data/agents`.
        headers: Sent with each request, such as its `Authorization`.
        timeout_s: After this long with no answer, the call is not run.

    Raises:
        ConfigError: `url` is not such an address.
    """

    checks_again = True

    def __init__(
        self, url: str, *, headers: Mapping[str, str] | None = None, timeout_s: float = 5.0
    ) -> None:
        if not url.startswith(("http://", "https://")) or "/v1/data/" not in url:
            raise ConfigError("url must be like http://localhost:8181/v1/data/PACKAGE")
        # Or a built-in that fails leaves its rule undefined, and a `deny` would not hold.
        self._url = httpx2.URL(url).copy_set_param("strict-builtin-errors", "true")
        # A sync client, since an async one belongs to one event loop and a policy does not.
        self._client = httpx2.Client(
            headers={**(headers or {}), "Content-Type": "application/json"},
            timeout=require_amount("timeout_s", timeout_s),
        )

    async def check(self, inv: ToolInvocation, /) -> None:
        """Ask the server about a call.

        Raises:
            PolicyDenied: It does not allow the call.
        """
        decision = await asyncio.to_thread(self._ask, json.dumps({"input": _input(inv)}))
        if decision.deny or not decision.allow:
            messages = map(str, decision.deny) if isinstance(decision.deny, list) else ()
            reason = "; ".join(messages) or decision.reason or "OPA does not allow it"
            raise PolicyDenied(reason, tool=inv.spec.name, rule=decision.rule)
        if decision.confirm:
            inv.require_approval(decision.reason or "OPA asks for approval")

    def close(self) -> None:
        """Close its connections."""
        self._client.close()

    def _ask(self, body: str) -> _Decision:
        try:
            reply = self._client.post(self._url, content=body)
        except httpx2.HTTPError as error:  # its message can hold the URL, and so a password
            raise _unavailable(f"gave no answer ({type(error).__name__})") from None
        if reply.status_code != 200:
            raise _unavailable(f"answered with HTTP {reply.status_code}")
        try:
            result = reply.json().get("result", {"reason": "OPA has no decision at this URL"})
            return _Decision.model_validate({"allow": result} if type(result) is bool else result)
        except (ValidationError, ValueError, AttributeError):
            raise _unavailable("gave neither a boolean nor an object with allow") from None


def _input(inv: ToolInvocation) -> Any:
    spec, ctx, principal = inv.spec, inv.ctx, inv.ctx.principal
    tool = {"name": spec.name, "kind": spec.kind, "tags": sorted(spec.tags)}
    caller = {
        "user": ctx.user_id,
        "principal": principal.id if principal else "",
        "scopes": sorted(principal.scopes) if principal else [],
        "claims": principal.claims if principal else {},
    }
    return to_jsonable(
        {
            "tool": tool | {"effects": spec.effects or "unknown"},
            "arguments": inv.arguments,
            "caller": caller,
            "run_id": ctx.run_id,
            "thread_id": ctx.thread_id,
            "state": ctx.state,
        }
    )


def _unavailable(why: str) -> Unavailable:
    return Unavailable(f"OPA {why}, so the call was not run")
