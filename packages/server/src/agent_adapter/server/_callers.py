"""A principal's runs, and the context of their calls. A client sets no part of who it is."""

from __future__ import annotations

import os
import re
from hashlib import sha256

from agent_adapter import Principal, ToolContext
from agent_adapter.errors import Forbidden

from ._keys import Keys, digest
from ._messages import ServiceResponse

VIA_HTTP = {"via": "http"}
"""The `state` of this server's calls, by which it knows the parked ones that it can run."""
_MINTED = re.compile(r"run_([0-9a-f]{32})\.[0-9a-f]{12}")


def context_of(principal: Principal) -> ToolContext:
    return ToolContext(principal=principal, state=dict(VIA_HTTP))


def mint_run_id(principal: Principal, nonce: str = "") -> str:
    """An id that shows whose it is, so that no worker has to store or ask that."""
    nonce = nonce[:32] or os.urandom(16).hex()
    tag = sha256(f"{nonce}{principal.id}".encode(errors="replace")).hexdigest()[:12]
    return f"run_{nonce}.{tag}"


class RunOwners:
    def __init__(self, owners: Keys) -> None:
        self._owners = owners

    async def require_owner(self, principal: Principal, run_id: str) -> None:
        """A run whose id a client chose belongs to the first who names it.

        Events, entries and approvals are keyed by their owner too, so a lost claim leaks nothing.
        """
        if minted := _MINTED.fullmatch(run_id):
            is_owner = run_id == mint_run_id(principal, minted[1])
        else:
            key, owner = f"run:{digest(run_id)}", digest(principal.id)
            claim = await self._owners.claim(key, owner)
            if claim.state == "new":
                await self._owners.complete(key, claim, ServiceResponse(204))
            is_owner = claim.state == "new" or claim.fingerprint == owner
        if not is_owner:
            raise Forbidden("another caller owns this run: omit run_id, or use an unguessable one")
