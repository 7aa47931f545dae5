"""The messages in AWS's events."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base.serving import RequestRefused

from ._envelope import decoded


@dataclass(frozen=True, slots=True)
class Delivery:
    body: Any
    message_id: str = ""
    source: str = ""


def from_eventbridge(event: Any) -> Delivery | None:
    if isinstance(event, Mapping) and {"detail", "detail-type", "id"} <= event.keys():
        return Delivery(event["detail"], event["id"], event.get("source", ""))
    return None


def from_sqs(record: Mapping[str, Any]) -> Delivery:
    """A wrapped message keeps its first id, since EventBridge and SNS can enqueue it twice."""
    body = record.get("body")
    with suppress(RequestRefused):  # refused again, with a reply, when it is handled
        if wrapped := from_eventbridge(data := decoded(body)):
            return wrapped
        if isinstance(data, dict) and {"Message", "MessageId", "TopicArn"} <= data.keys():
            return Delivery(data["Message"], data["MessageId"], data["TopicArn"])
    return Delivery(body, record["messageId"], record.get("eventSourceARN", ""))


def sqs_sequences(event: Any) -> list[list[Mapping[str, Any]]] | None:
    """A batch's records, in lists that must each run in order; None if `event` is no batch."""
    if not isinstance(event, Mapping) or "Records" not in event:
        return None
    records = event["Records"]
    if not isinstance(records, list) or not all(map(_is_from_sqs, records)):
        # To return would tell the source that its records were handled.
        raise IntegrationError(
            "these Records are not from SQS; for another source, call handle_envelope on each"
        )
    sequences: dict[Any, list[Mapping[str, Any]]] = {}
    for position, record in enumerate(records):
        group = (record.get("attributes") or {}).get("MessageGroupId")
        is_ordered = group and str(record.get("eventSourceARN")).endswith(".fifo")
        sequences.setdefault(group if is_ordered else position, []).append(record)
    return list(sequences.values())


def _is_from_sqs(record: Any) -> bool:
    if not isinstance(record, Mapping):
        return False
    return record.get("eventSource", "aws:sqs") == "aws:sqs" and bool(record.get("messageId"))
