"""A principal's runs, and the context of their calls. A client sets no part of who it is."""

from __future__ import annotations

import re
from collections.abc import Callable
from hashlib import sha256

from agent_adapter import Principal, ToolContext
from agent_adapter.authoring import require_type
from agent_adapter.errors import ConfigError, Forbidden
from agent_adapter.runtime import new_run_id

from ._keys import Keys, digest

VIA_HTTP = {"via": "http"}
"""The `state` of this server's calls, by which it knows the parked ones that it can run."""
_TAG_LENGTH = 12
_MINTED = re.compile(
    r"run_([0-9a-f]{32})\.[0-9a-f]{12}|(run_t[0-9a-f]{8}x[0-9a-f]{20})[0-9a-f]{12}"
)


def context_of(principal: Principal) -> ToolContext:
    return ToolContext(principal=principal, state=dict(VIA_HTTP))


def mint_run_id(principal: Principal, seed: str = "") -> str:
    """`seed`, or a new run id, ending in a tag of whose it is, so that no worker has to ask."""
    start = (seed or new_run_id())[:-_TAG_LENGTH]
    return start + _tag(principal, start)


def derived_run_id(principal: Principal, nonce: str) -> str:
    """For a key whose store keeps no `seed`: an id that every worker makes alike."""
    return f"run_{nonce[:32]}.{_tag(principal, nonce[:32])}"


def _tag(principal: Principal, nonce: str) -> str:
    return sha256(f"{nonce}{principal.id}".encode(errors="replace")).hexdigest()[:_TAG_LENGTH]


class RunOwners:
    def __init__(
        self,
        owners: Keys,
        default_run_id: str | Callable[[], str],
        named_runs: bool | Callable[[], bool],
    ) -> None:
        if not callable(default_run_id):
            require_type("default_run_id", default_run_id, str)
        if not callable(named_runs) and not (
            require_type("named_runs", named_runs, bool) or default_run_id
        ):
            raise ConfigError(
                "named_runs=False needs default_run_id, the run that every call is in"
            )
        self._owners, self._default, self._named_runs = owners, default_run_id, named_runs

    @property
    def default_run_id(self) -> str:
        return self._default() if callable(self._default) else self._default

    async def place(self, ctx: ToolContext, run_id: str | None, thread_id: str | None) -> None:
        """Put a call in the run and the thread that its client has named, if clients may."""
        assert ctx.principal is not None
        if not (self._named_runs() if callable(self._named_runs) else self._named_runs):
            run_id, thread_id = "", thread_id and self.default_run_id  # limits count in both
        if run_id:
            await self.require_owner(ctx.principal, run_id)
        ctx.run_id, ctx.thread_id = run_id or self.default_run_id, thread_id or ""

    async def require_owner(self, principal: Principal, run_id: str) -> None:
        """A run whose id a client chose belongs to the first who names it.

        Events, entries and approvals are keyed by their owner too, so a lost claim leaks nothing.
        """
        if run_id == self.default_run_id:
            return
        if minted := _MINTED.fullmatch(run_id):
            is_owner = run_id.endswith(_tag(principal, minted[1] or minted[2]))
        else:
            key, owner = f"run:{digest(run_id)}", digest(principal.id)
            claim = await self._owners.claim(key, owner, context_of(principal).owner)
            is_owner = claim.state == "new" or claim.fingerprint == owner
        if not is_owner:
            raise Forbidden("another caller owns this run: omit run_id, or use an unguessable one")
