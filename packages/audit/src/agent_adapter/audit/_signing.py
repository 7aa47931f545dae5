"""The key, and the signed form of a record."""

from __future__ import annotations

import hmac
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from agent_adapter.errors import ConfigError

KEY_ENV = "AA_AUDIT_KEY"
FORMAT = 1
MAX_LINE_BYTES = 64 * 1024
AuditRecord = dict[str, Any]

_AS_THEY_ARE = frozenset({str, int, bool})
_MIN_KEY_BYTES = 16
_MAC_START, _MAC_END = b',"mac":"', b'"}\n'
_MAC_BYTES = len(_MAC_START) + 64 + len(_MAC_END)
# ASCII only, so that no text in a record can break its line or drive a terminal.
canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False).encode


class Key:
    def __init__(self, given: str | bytes | None) -> None:
        secret = os.environ.get(KEY_ENV) if given is None else given
        secret = secret.encode("utf-8", "surrogateescape") if isinstance(secret, str) else secret
        if not isinstance(secret, bytes) or len(secret) < _MIN_KEY_BYTES:
            raise ConfigError(
                f"the audit log needs a key of at least {_MIN_KEY_BYTES} bytes: "
                f"pass key=, or set {KEY_ENV}"
            )
        # Apart, or the digest of a text that a caller chose would be a record's signature.
        self._sign = _signer(hmac.digest(secret, b"audit record", "sha256"))
        self._digest = _signer(hmac.digest(secret, b"audit digest", "sha256"))
        self.id = hmac.digest(secret, b"audit key id", "sha256").hex()[:16]

    def digest(self, text: str) -> str:
        return self._digest(text.encode("utf-8", "surrogatepass"))[:32]

    def sign(self, record: Mapping[str, Any]) -> tuple[bytes, str]:
        """The record's line, which ends with its signature; and that signature."""
        return self.sign_text(canonical(record))

    def sign_text(self, text: str) -> tuple[bytes, str]:
        """`sign`, for a record that is already written as `canonical` would write it."""
        mac = self._sign(text.encode())
        return f'{text[:-1]},"mac":"{mac}"}}\n'.encode(), mac

    def signed(self, line: bytes) -> bool:
        """Whether each byte of `line` is as `sign` gave it."""
        mac = self._sign(line[:-_MAC_BYTES] + b"}").encode()
        return hmac.compare_digest(line[-_MAC_BYTES:], _MAC_START + mac + _MAC_END)


def _signer(key: bytes) -> Callable[[bytes], str]:
    keyed = hmac.new(key, digestmod="sha256")  # a copy of it takes half the time of a new one

    def sign(data: bytes) -> str:
        mac = keyed.copy()
        mac.update(data)
        return mac.hexdigest()

    return sign


def portable(value: Any) -> Any:
    """JSON data as it comes back from any JSON library, most of which write 2.0 as 2."""
    if isinstance(value, dict):
        return {
            k: item if type(item) in _AS_THEY_ARE else portable(item) for k, item in value.items()
        }
    if isinstance(value, list):
        return [portable(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def parsed(line: bytes) -> AuditRecord | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
