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
    if isinstance(event, list):  # from EventBridge Pipes
        records = event
    elif isinstance(event, Mapping) and "Records" in event:
        records = event["Records"]
    else:
        return None
    if not isinstance(records, list) or not all(map(_is_from_sqs, records)):
        # To return would tell the source that its records were handled.
        raise IntegrationError(
            "these records are not from SQS; for another source, call handle_envelope on each"
        )
    sequences: dict[Any, list[Mapping[str, Any]]] = {}
    for position, record in enumerate(records):
        group = (record.get("attributes") or {}).get("MessageGroupId")
        is_ordered = group and str(record.get("eventSourceARN")).endswith(".fifo")
        sequences.setdefault(group if is_ordered else position, []).append(record)
    return list(sequences.values())


def from_invocation(event: Any, request_id: str) -> Delivery:
    """A direct call. Lambda keeps the request's id when it retries an asynchronous one."""
    if isinstance(event, Mapping) and event and not event.keys() & {"tool", "approval_id"}:
        # Sources such as Kafka and Amazon MQ read no reply, and take any return for success.
        raise IntegrationError(
            "this event has neither 'tool' nor 'approval_id', and is not from SQS or EventBridge; "
            "for another source, call handle_envelope on each of its messages"
        )
    return Delivery(event, request_id, "lambda")


def _is_from_sqs(record: Any) -> bool:
    if not isinstance(record, Mapping):
        return False
    return record.get("eventSource", "aws:sqs") == "aws:sqs" and bool(record.get("messageId"))
