"""Signing a run, so that an edit, a gap or a cut in its entries shows."""

from __future__ import annotations

import hmac
import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from agent_adapter.errors import CheckpointStoreCorrupt, ConfigError

from ._store import StoredRun

FORMAT_VERSION = 1
_MIN_KEY_BYTES = 16


def checked_key(key: bytes | None) -> bytes:
    """Return a checkpoint key if it is long enough.

    Args:
        key: What was given as `checkpoint_key=`.

    Raises:
        ConfigError: It is missing, too short or not bytes.
    """
    if not isinstance(key, bytes) or len(key) < _MIN_KEY_BYTES:
        raise ConfigError(
            f"checkpoints are signed: pass checkpoint_key= with at least {_MIN_KEY_BYTES} secret "
            "bytes, the same in every worker"
        )
    return key


def sign(key: bytes, text: str) -> str:
    """Return the signature of a text, in hex.

    Args:
        key: The checkpoint key.
        text: What is to be stored.
    """
    return hmac.digest(key, text.encode("utf-8", "surrogatepass"), "sha256").hex()


def is_signed(key: bytes, text: str, signature: object) -> bool:
    """Return whether a signature is that of a text.

    Args:
        key: The checkpoint key.
        text: What was stored.
        signature: What was stored with it.
    """
    return hmac.compare_digest(sign(key, text).encode(), str(signature).encode("utf-8", "replace"))


def extend(chain: bytes, entries: Iterable[str]) -> bytes:
    for entry in entries:
        chain = sha256(chain + str(entry).encode("utf-8", "surrogatepass")).digest()
    return chain


def sealed_text(
    run: StoredRun, chain: bytes, status: str, waiting: tuple[str, ...], length: int
) -> str:
    return json.dumps([run.owner, run.run_id, run.name, status, waiting, length, chain.hex()])


def opened(key: bytes, run: StoredRun, entries: list[str]) -> tuple[list[dict[str, Any]], bytes]:
    """The entries as data and their hash chain, if the seal holds."""
    chain = extend(b"", entries)
    text = sealed_text(run, chain, run.status, run.waiting, run.length)
    if len(entries) != run.length or not is_signed(key, text, run.seal):
        raise corrupt(f"run {run.run_id!r}")
    data: list[dict[str, Any]] = list(map(json.loads, entries))
    require_known_format(data[0].get("format"), f"run {run.run_id!r}")
    return data, chain


def require_known_format(version: object, what: str) -> None:
    """Refuse stored data that another release wrote.

    Args:
        version: The format that the data says it has.
        what: The data's name, for the error.

    Raises:
        ConfigError: This release does not read that format.
    """
    if version != FORMAT_VERSION:
        raise ConfigError(
            f"{what} is in format {version}, and this release reads format {FORMAT_VERSION}: "
            "upgrade Agent Adapter. It was left as it is"
        )


def corrupt(what: str) -> CheckpointStoreCorrupt:
    """Return the error for a signature that does not hold.

    Args:
        what: The data's name, for the error.
    """
    return CheckpointStoreCorrupt(
        f"the signature of {what} does not hold: checkpoint_key is not the one that it was saved "
        "with, or it was edited or cut. It was left as it is"
    )
