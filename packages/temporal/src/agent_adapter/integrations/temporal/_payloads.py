"""Temporal's limit on one payload. A worker that passes it is told to try again, without end."""

from __future__ import annotations

from temporalio.converter import DataConverter

from ._workflow import Json

MAX_PAYLOAD_BYTES = 2 * 1024 * 1024
_ENVELOPE_BYTES = 1024


async def excess(value: Json, converter: DataConverter, limit: int) -> str:
    """Why `value` cannot be sent, or nothing if it can."""
    (payload,) = converter.payload_converter.to_payloads([value])
    if payload.ByteSize() + _ENVELOPE_BYTES > limit:  # a codec or an external store may shrink it
        (payload,) = await converter.encode([value])
    if (size := payload.ByteSize() + _ENVELOPE_BYTES) <= limit:
        return ""
    return (
        f"takes {size:,} bytes, and a Temporal payload holds {limit:,} (max_payload_bytes); keep "
        "large values in a store of your own, or give Temporal's client an external storage"
    )
