"""The message format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from agent_adapter.authoring import suggestion
from agent_adapter.cache import digest
from agent_adapter.integrations.base.serving import RequestRefused, decode_json
from agent_adapter.runtime import new_id, new_run_id

MAX_ENVELOPE_BYTES = 1024 * 1024
_MAX_ID_LENGTH = 256


@dataclass(frozen=True, slots=True)
class Envelope:
    """A call of `tool`, or the resume of the decided approval `approval_id`."""

    tool: str = ""
    """The tool's name."""
    arguments: dict[str, Any] = field(default_factory=dict, repr=False)
    """Its arguments."""
    run_id: str = ""
    """The id of the run."""
    call_id: str = ""
    """The call's id. A message that comes again has the same one."""
    approval_id: str = ""
    """The id of the request for approval."""


_KEYS = [each.name for each in fields(Envelope)]


def parse_envelope(
    payload: Mapping[str, Any] | str | bytes, *, message_id: str = "", source: str = ""
) -> Envelope:
    """Check a message's body, and give a call the ids that it lacks.

    Args:
        payload: The message's body.
        message_id: The queue's id for the message, from which a redelivery gets the same ids.
            Without one they are new.
        source: The queue's name.

    Raises:
        RequestRefused: The body is not an envelope.
    """
    data = decoded(payload)
    if not isinstance(data, dict):
        raise RequestRefused('an envelope is a JSON object, such as {"tool": "x", "arguments": {}}')
    for key in sorted(data.keys() - _KEYS):
        hint = suggestion(key, _KEYS) or f"; it takes {', '.join(_KEYS)}"
        raise RequestRefused(f"an envelope has no key {key[:64]!r}{hint}")
    given = {key: value for key, value in data.items() if value is not None}
    for key, value in given.items():
        if key == "arguments" and not isinstance(value, dict):
            raise RequestRefused("an envelope's 'arguments' must be an object")
        if key != "arguments" and not _is_name(value):
            wanted = f"a printable string of up to {_MAX_ID_LENGTH} characters"
            raise RequestRefused(f"an envelope's {key!r} must be {wanted}")
    envelope = Envelope(**given)
    if envelope.approval_id:
        if envelope != Envelope(approval_id=envelope.approval_id):
            raise RequestRefused("a resume holds only 'approval_id': the call is in the store")
        return envelope
    if not envelope.tool:
        raise RequestRefused("an envelope needs 'tool' for a call, or 'approval_id' for a resume")
    stem = digest([source, str(message_id)])[:32] if message_id else new_id()
    run_id = envelope.run_id or (f"run_{stem}" if message_id else new_run_id())
    call_id = envelope.call_id or f"call_{stem}"
    return replace(envelope, run_id=run_id, call_id=call_id)


def decoded(payload: Any) -> Any:
    """The JSON data of a body, within the limits."""
    if isinstance(payload, bytes | bytearray | memoryview):
        body = bytes(payload)
    elif isinstance(payload, str):
        body = payload.encode("utf-8", "surrogatepass")
    else:
        try:
            data = dict(payload) if isinstance(payload, Mapping) else payload
            body = json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode()
        except (RecursionError, TypeError, ValueError):
            raise RequestRefused("an envelope holds only JSON values, not too deep") from None
    if len(body) > MAX_ENVELOPE_BYTES:
        large = f"the envelope is larger than the limit of {MAX_ENVELOPE_BYTES} bytes"
        raise RequestRefused(large, status=413, kind="payload-too-large")
    return decode_json(body)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _MAX_ID_LENGTH and value.isprintable()
