"""One upstream's tokens for each caller, encrypted in the state store."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from agent_adapter import state as st
from agent_adapter.runtime import uncancelled

from ._client import Tokens, hashed
from ._http import IssuerUnavailable

_EARLY_S = 60.0
_RENEWED_WITHIN_S = 45.0  # longer than a dead worker's lease

Renew = Callable[[str], Awaitable[Tokens | None]]
"""New tokens for a refresh token, or None if the login is over."""


class Held(NamedTuple):
    access: str
    refresh: str
    renew_at: float | None
    expires_at: float | None

    def __repr__(self) -> str:
        return "<tokens>"

    @property
    def is_due(self) -> bool:
        return self.renew_at is not None and self.renew_at <= time.time()

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()


def held_from(tokens: Tokens, earlier_refresh: str = "") -> Held:
    refresh = tokens.refresh or earlier_refresh
    if (lasts_s := tokens.lasts_s) is None:
        return Held(tokens.access, refresh, None, None)
    ends = time.time() + lasts_s
    return Held(tokens.access, refresh, ends - min(_EARLY_S, lasts_s / 4), ends)


class Vault:
    """`purpose` is all that says where tokens come from and go; under another, none is found."""

    def __init__(self, store: st.StateStore, keys: Sequence[str], name: str, purpose: str) -> None:
        self._store, self._name, self._purpose = store, name, purpose
        self._cipher = MultiFernet([Fernet(f"{hashed('upstream-login', key)}=") for key in keys])

    def seal(self, what: str, owner: str, value: Any) -> str:
        bound = [hashed(self._purpose, what, owner), value]
        return self._cipher.encrypt(json.dumps(bound).encode()).decode()

    def unseal(self, what: str, owner: str, sealed: str, within_s: int | None = None) -> Any:
        """The value, or None if it was sealed for another owner or use, or with another key."""
        try:
            binding, value = json.loads(self._cipher.decrypt(sealed, within_s))
        except (InvalidToken, ValueError):
            return None
        return value if binding == hashed(self._purpose, what, owner) else None

    async def keep(self, owner: str, tokens: Tokens) -> None:
        def plan(old: st.Record | None) -> tuple[list[st.Write], None]:
            return [self._put(owner, held_from(tokens), st.version_of(old))], None

        with st.failing_closed():
            await st.update(self._store, [self._key(owner)], plan)

    async def current(self, owner: str, renew: Renew, refused: str, *, needs_login: bool) -> str:
        """An access token other than `refused`, or "" if the owner has to log in."""

        async def attempt() -> str | None:
            (record,) = await self._store.get([key := self._key(owner)])
            opened = record and self.unseal("tokens", owner, record.body["sealed"])
            held = Held(*opened) if opened else None
            if held is None and needs_login:
                return ""
            usable = (
                held.access if held and not held.is_expired and held.access != refused else None
            )
            if held and usable and not (held.is_due and (held.refresh or not needs_login)):
                return usable
            # A refresh token may work only once, and a second use can end the whole login.
            lease = st.Lease(self._store, st.Key("upstream-refresh", key.id))
            if not await lease.take([st.Check(key, version := st.version_of(record))]):
                return usable
            try:
                return await uncancelled(self._renewed(lease, owner, version, held, renew))
            except IssuerUnavailable:
                if usable is None:
                    raise
                return usable

        with st.failing_closed():
            try:
                async with asyncio.timeout(_RENEWED_WITHIN_S):
                    return await st.wait_for(attempt, every_s=0.2)
            except TimeoutError:
                raise IssuerUnavailable("renewing the login took too long: try again") from None

    async def _renewed(
        self, lease: st.Lease, owner: str, version: str, held: Held | None, renew: Renew
    ) -> str | None:
        """None if the login was replaced or erased meanwhile."""
        refresh = held.refresh if held else ""
        async with lease:
            if (tokens := await renew(refresh)) is None:
                is_gone = await self._store.commit([st.Delete(self._key(owner), version)])
                return "" if is_gone else None
            put = self._put(owner, held_from(tokens, refresh), version)
            return tokens.access if await self._store.commit([put]) else None

    def _key(self, owner: str) -> st.Key:
        return st.Key("upstream-login", hashed(self._name, owner))

    def _put(self, owner: str, held: Held, version: str) -> st.Put:
        body = {"format": 1, "source": self._name, "sealed": self.seal("tokens", owner, held)}
        return st.Put(self._key(owner), body, version, owner=owner)
