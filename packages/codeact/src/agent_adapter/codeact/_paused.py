"""A paused script as it is stored: signed, since an edited snapshot could run anything."""

from __future__ import annotations

import hmac
import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from agent_adapter import ToolCall
from agent_adapter.errors import ConfigError

VERSION = 1
REFUSED = "the paused script was not resumed, because"


class Paused(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    snapshot: bytes
    call: ToolCall
    """The one that it waits for."""
    calls_made: int
    printed: str


class Seal:
    """Signs for one script of one caller's run, so that a snapshot is of no use in another."""

    def __init__(self, key: bytes, *, owner: str, run_id: str, code: str) -> None:
        self._key, self._scope = key, ["codeact", VERSION, owner, run_id, code]

    def close(self, paused: Paused) -> dict[str, Any]:
        body = paused.model_dump_json()
        return {"version": VERSION, "body": body, "signature": self._signature(body)}

    def open(self, stored: Any) -> Paused:
        stored = stored if isinstance(stored, Mapping) else {}
        if (version := stored.get("version", VERSION)) != VERSION:
            raise ConfigError(f"{REFUSED} it has format {version!r}: upgrade, and resume again")
        given = ascii(stored.get("signature"))
        if not hmac.compare_digest(given, ascii(self._signature(stored.get("body")))):
            raise ConfigError(
                f"{REFUSED} its signature is wrong. If this process has another signing_key than "
                "the one that paused it, resume with that key; if it was edited, abandon the turn"
            )
        return Paused.model_validate_json(stored["body"])

    def _signature(self, body: Any) -> str:
        return hmac.new(self._key, json.dumps([*self._scope, body]).encode(), "sha256").hexdigest()
