"""The clients that are listening, and what each has subscribed to."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._results import Wire
from .peer import Peer

Hear = Callable[[str, Wire], None]
_GRACE_S = 30.0
_LEVEL_LASTS_S = 3600.0


@dataclass(eq=False)
class Listener:
    """A session, or since 2026-07-28 one `subscriptions/listen`."""

    level: str = "debug"
    hear: Hear | None = None
    peer: Peer | None = None
    """Reaches it outside any request, while its stream is open."""
    subscriptions: dict[str, Callable[[], None]] = field(default_factory=dict)
    """What ends each, by URI."""
    expiry: asyncio.TimerHandle | None = None

    def unsubscribe_all(self) -> None:
        while self.subscriptions:
            self.subscriptions.popitem()[1]()


class Relay:
    """Joins a server to the `Upstream`s behind it: give the same one to each, as `relay=`.

    The server then passes on their resources, prompts, completions, log messages and questions,
    and their tools' definitions and results as they are.
    """

    def __init__(self) -> None:
        self.audience: Any = Audience()
        """The server's and the upstreams' own record of who is listening."""


class Audience:
    def __init__(self) -> None:
        self._by_owner: dict[str, dict[object, Listener]] = {}

    def find(self, owner: str, session: object) -> Listener | None:
        return self._by_owner.get(owner, {}).get(session)

    def of(self, owner: str, session: object) -> Listener:
        """One with no stream open is forgotten in time, as its client may never say goodbye."""
        listener = self._by_owner.setdefault(owner, {}).setdefault(session, Listener())
        if listener.hear is None:
            self._expire(owner, session, listener)
        return listener

    @contextmanager
    def listening(
        self, owner: str, session: object, hear: Hear, peer: Peer | None = None
    ) -> Iterator[Listener]:
        listener = self.of(owner, session)
        listener.hear, listener.peer = hear, peer
        if listener.expiry is not None:
            listener.expiry.cancel()
        try:
            yield listener
        finally:
            if listener.hear is hear:  # or a newer stream has taken over
                listener.hear = listener.peer = None
                self._expire(owner, session, listener)

    def tell(self, owner: str | None, method: str, params: Wire) -> None:
        """Tell one caller's listeners, or with None everyone's."""
        owners = self._by_owner.values() if owner is None else [self._by_owner.get(owner, {})]
        for listener in (listener for own in owners for listener in own.values()):
            if listener.hear is not None:
                listener.hear(method, params)

    def peers(self, owner: str) -> list[Peer]:
        return [it.peer for it in self._by_owner.get(owner, {}).values() if it.peer is not None]

    def _expire(self, owner: str, session: object, listener: Listener) -> None:
        later = asyncio.get_running_loop().call_later

        def lapse() -> None:
            listener.unsubscribe_all()
            listener.expiry = later(_LEVEL_LASTS_S * (listener.level != "debug"), forget)

        def forget() -> None:
            del self._by_owner[owner][session]
            if not self._by_owner[owner]:
                del self._by_owner[owner]

        if listener.expiry is not None:
            listener.expiry.cancel()
        listener.expiry = later(_GRACE_S, lapse)
