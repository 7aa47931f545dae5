"""Where entries go."""

from __future__ import annotations

import inspect
import json
import secrets
import threading
from collections.abc import Callable
from typing import Protocol, runtime_checkable

from agent_adapter.authoring import reset_after_fork
from agent_adapter.errors import ConfigError

from ._chain import OPEN, SEAL, Chain
from ._entries import AuditEntry
from ._signing import AuditRecord, Key


@runtime_checkable
class AuditStore(Protocol):
    """Keeps entries, signed and in order."""

    def write(self, entry: AuditEntry, /) -> None:
        """Keep `entry`. After an exception it is not kept, and the sink offers it again.

        Args:
            entry: The fact to log.
        """

    def digest(self, text: str, /) -> str:
        """A keyed hash of `text`, which the log holds in its place.

        Args:
            text: Something that must not be in the log itself, such as a caller's id.
        """

    def close(self) -> None:
        """Seal what was written."""


class CallableAuditStore:
    """Signs and chains entries, and hands each record to a function that ships it elsewhere.

    Ship every record whole, the opening and the seal too; `verify_records` checks them.

    Args:
        fn: A sync function of the record. It is called in a thread.
        key: At least 16 bytes; by default, those in `AA_AUDIT_KEY`.

    Raises:
        ConfigError: `fn` is not a sync function, or there is no key.
    """

    def __init__(
        self, fn: Callable[[AuditRecord], None], *, key: str | bytes | None = None
    ) -> None:
        if not callable(fn) or inspect.iscoroutinefunction(fn):
            raise ConfigError("CallableAuditStore takes a sync function, and calls it in a thread")
        self._fn, self._key, self._log_id = fn, Key(key), secrets.token_hex(16)
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._chain = Chain(self._key, self._log_id, secrets.token_hex(8))

    def write(self, entry: AuditEntry, /) -> None:
        with self._lock:
            if self._chain.seq < 0:
                self._chain.add(OPEN, self._ship, key_id=self._key.id)
            self._chain.add_entry(entry, self._ship)

    def digest(self, text: str, /) -> str:
        return self._key.digest(text)

    def close(self) -> None:
        with self._lock:
            if self._chain.seq >= 0:
                self._chain.add(SEAL, self._ship)
                self._chain = Chain(self._key, self._log_id, secrets.token_hex(8))

    def _ship(self, line: bytes) -> None:
        self._fn(json.loads(line))
