"""The server's log, which names callers only by a keyed hash."""

from __future__ import annotations

import hmac
import logging
import os

from agent_adapter import Principal
from agent_adapter.errors import ConfigError

log = logging.getLogger("agent_adapter.server")
_MIN_KEY_BYTES = 16
_key = os.urandom(32)


def set_log_key(key: bytes) -> None:
    """Give every worker the same key, so that a caller has one `principal_ref` in all logs.

    Args:
        key: Secret random bytes.

    Raises:
        ConfigError: The key is too short.
    """
    global _key
    if not isinstance(key, bytes) or len(key) < _MIN_KEY_BYTES:
        raise ConfigError(f"the log key must be at least {_MIN_KEY_BYTES} bytes: os.urandom(32)")
    _key = key


def principal_ref(principal: Principal | None) -> str:
    if principal is None:
        return "-"
    return hmac.digest(_key, principal.id.encode(errors="replace"), "sha256")[:8].hex()
