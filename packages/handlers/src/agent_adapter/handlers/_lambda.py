"""An entry point for AWS Lambda."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from agent_adapter import Executor, Principal
from agent_adapter.authoring import (
    checks_types,
    printable,
    require_amount,
    require_methods,
    require_type,
)
from agent_adapter.errors import ConfigError, IntegrationError, ToolTimeout
from agent_adapter.integrations.base.serving import RequestRefused
from agent_adapter.runtime import LoopRunner

from ._calls import Reply, check_settings, error_reply, handle_envelope, log
from ._envelope import Envelope, parse_envelope
from ._events import Delivery, from_eventbridge, from_invocation, from_sqs, sqs_sequences
from ._runners import Runner

MAX_AT_ONCE = 10
_shared = LoopRunner(name="agent_adapter-handlers")
_NOTICES_S = 3.0


class Handler(Protocol):
    """What Lambda calls."""

    def __call__(self, event: Any, context: Any = None) -> dict[str, Any]: ...


@checks_types
def tool_handler(
    executor: Executor,
    *,
    tools: Collection[str] | None = None,
    timeout: float = 60.0,
    margin_s: float = 1.0,
    runner: Runner | None = None,
    principal: Principal | None = None,
    synchronous: bool = False,
) -> Handler:
    """A Lambda handler for a direct call, an SQS batch or an EventBridge event.

    Args:
        executor: Runs the calls.
        tools: The only tools that a message may call or resume; None is all of them.
        timeout: Seconds for one invocation.
        margin_s: How long before Lambda's own deadline to stop and answer.
        runner: Runs the event loop; by default one that stays warm between invocations.
        principal: Who the handler acts as.
        synchronous: Every direct invocation waits for its reply, so return a failure as one.
            Otherwise it is raised, with the reply as JSON for its message, since Lambda takes
            any return from an asynchronous invocation for success.

    Raises:
        ConfigError: A setting is wrong, or `tools` names one that the registry does not have.
    """
    check_settings(executor, tools, principal)
    require_amount("timeout", timeout)
    require_amount("margin_s", margin_s, allow_zero=True)
    require_type("synchronous", synchronous, bool)
    require_methods("runner", runner, "run")
    if unknown := sorted(name for name in tools or () if name not in executor.registry):
        raise ConfigError(f"tools names {unknown}, which the executor's registry does not have")
    consumer, loop = _Consumer(executor, tools, principal), runner or _shared

    def handler(event: Any, context: Any = None) -> dict[str, Any]:
        try:
            return answer(event, context)
        finally:
            # Lambda freezes the outbox's thread once the handler has returned.
            if (outbox := getattr(executor.approval, "outbox", None)) is not None:
                loop.run(partial(outbox.flush, min(_NOTICES_S, time_left(context) + margin_s / 2)))

    def time_left(context: Any) -> float:
        remaining = getattr(context, "get_remaining_time_in_millis", None)
        return min(timeout, remaining() / 1000 - margin_s) if remaining else timeout

    def answer(event: Any, context: Any) -> dict[str, Any]:
        seconds = time_left(context)
        if (sequences := sqs_sequences(event)) is not None:
            return loop.run(partial(consumer.batch, sequences, seconds))
        if (delivery := from_eventbridge(event)) is None:
            direct = from_invocation(event, getattr(context, "aws_request_id", ""))
            reply = loop.run(partial(consumer.one, direct, seconds))
            if not (synchronous or _is_awaited(context) or _is_dealt_with(direct, reply)):
                raise IntegrationError(json.dumps(reply))
            return reply
        reply = loop.run(partial(consumer.one, delivery, seconds))
        if not _is_dealt_with(delivery, reply):
            # EventBridge reads no reply: only an error gets a retry, and then the dead letters.
            raise IntegrationError(_failure(delivery, reply))
        return reply

    return handler


class _Consumer:
    def __init__(
        self, executor: Executor, tools: Collection[str] | None, principal: Principal | None
    ) -> None:
        self._handle = partial(handle_envelope, executor, tools=tools, principal=principal)

    async def one(self, delivery: Delivery, seconds: float) -> Reply:
        try:
            envelope = _envelope(delivery)
        except RequestRefused as refusal:
            return error_reply(refusal, Envelope())
        if seconds <= 0:
            late = "no time was left to start the call; raise the function's timeout"
            return error_reply(ToolTimeout(late), envelope)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._handle(envelope)
        late = "the call was stopped at the handler's deadline, and may have had its effect"
        return error_reply(ToolTimeout(late), envelope)

    async def batch(
        self, sequences: list[list[Mapping[str, Any]]], seconds: float
    ) -> dict[str, Any]:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        left = dict.fromkeys(record["messageId"] for each in sequences for record in each)

        async def work(waiting: Iterator[list[Mapping[str, Any]]]) -> None:
            for sequence in waiting:
                for record in sequence:
                    reply = await self.one(delivery := from_sqs(record), deadline - clock())
                    if not _is_dealt_with(delivery, reply):
                        log.warning("%s", _failure(delivery, reply))
                        break  # what follows it in a FIFO group must wait for it
                    left.pop(record["messageId"], None)

        waiting = iter(sequences)
        await asyncio.gather(*(work(waiting) for _ in range(MAX_AT_ONCE)))
        return {"batchItemFailures": [{"itemIdentifier": message_id} for message_id in left]}


def _is_awaited(context: Any) -> bool:
    """Whether someone is sure to read the reply. Only a synchronous caller can send a context."""
    is_from_lambda = hasattr(context, "aws_request_id")
    return not is_from_lambda or getattr(context, "client_context", None) is not None


def _envelope(delivery: Delivery) -> Envelope:
    return parse_envelope(delivery.body, message_id=delivery.message_id, source=delivery.source)


def _is_dealt_with(delivery: Delivery, reply: Reply) -> bool:
    """Whether the message can go: its call ran, was decided against, or waits in the store."""
    if reply["status"] == "pending":
        return not _envelope(delivery).approval_id  # an early resume has to come back
    if reply["status"] == "denied":
        return "approval_id" in reply and not reply["error"]["retryable"]
    return bool(reply["ok"])


def _failure(delivery: Delivery, reply: Reply) -> str:
    error = reply["error"]
    return printable(f"message {delivery.message_id} failed ({error['kind']}): {error['message']}")
