"""Sending a message, and following its task."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

import httpx
from a2a.client import A2AClientError, Client
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
    Task,
    TaskState,
)
from a2a.utils.errors import A2AError, InternalError, InvalidAgentResponseError
from google.protobuf.json_format import ParseError

from agent_adapter.authoring import checks_types, require_amount, retry_after_of, to_text
from agent_adapter.errors import AdapterError, ToolError, ToolTimeout

from ._connection import A2AConnection
from ._parts import parts_of, value_of, whole_parts

_RUNNING = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_WAITING = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
# What the SDK raises for a reply that is not of the protocol, and the agent for its own faults.
_BROKEN = (ValueError, TypeError, ParseError, InternalError, InvalidAgentResponseError)
_FIRST_POLL_S = 0.02
_CANCEL_WITHIN_S = 2.0


class AgentUnreachable(ToolError):
    """The message did not reach the agent, so `retries=` may send it again."""

    retryable = True


class TaskWaiting(ToolError):
    """The task `task_id` needs another message."""

    kind = "task-input-required"
    task_id = ""


@checks_types
async def call_remote(
    connection: A2AConnection,
    skill_id: str,
    parts: list[Any],
    *,
    timeout_s: float = 300.0,
    poll_interval_s: float = 1.0,
    task_id: str = "",
) -> Any:
    """Send one message, poll its task until it stops, and return its result.

    Args:
        connection: From `connect_a2a`.
        skill_id: The skill to ask for.
        parts: The SDK's `Part`s, text, JSON data, images or files.
        timeout_s: How many seconds the task may take.
        poll_interval_s: The longest wait between polls.
        task_id: The task to go on with, if it waits for input.

    Raises:
        ToolError: The task did not complete. If it waits for input, the error has its `task_id`.
    """
    require_amount("timeout_s", timeout_s)
    require_amount("poll_interval_s", poll_interval_s)
    sent = [
        part for item in parts for part in ([item] if isinstance(item, Part) else parts_of(item))
    ]
    async with connection.for_one_call(None) as client:
        return await exchange(client, skill_id, sent, task_id, timeout_s, poll_interval_s)


async def exchange(
    client: Client,
    skill: str,
    parts: Sequence[Part],
    task_id: str,
    timeout_s: float,
    poll_s: float,
) -> Any:
    message = Message(message_id=str(uuid4()), role=Role.ROLE_USER, parts=parts, task_id=task_id)
    message.metadata.update({"skillId": skill})
    task = None
    try:
        async with asyncio.timeout(timeout_s):
            reply = await _send(client, message, skill)
            if isinstance(reply, Message):
                return value_of(reply.parts)
            task, pause = reply, _FIRST_POLL_S
            while task.status.state in _RUNNING:
                await asyncio.sleep(pause := min(pause, poll_s))
                task, pause = await _poll(client, task, skill), pause * 2
    except (TimeoutError, asyncio.CancelledError) as error:
        if task is not None:
            with suppress(Exception):
                cancelling = client.cancel_task(CancelTaskRequest(id=task.id))
                await asyncio.wait_for(cancelling, _CANCEL_WITHIN_S)
        if isinstance(error, asyncio.CancelledError):
            raise
        late = f"the agent did not finish in {timeout_s:g} s; the call may have had its effect"
        raise ToolTimeout(late, tool=skill) from None
    return _outcome(task, skill)


async def _send(client: Client, message: Message, skill: str) -> Message | Task:
    try:
        replies = [each async for each in client.send_message(SendMessageRequest(message=message))]
    except (A2AError, *_BROKEN) as error:
        failure = _send_failure(error, skill)
        failure.retry_after = _asked_wait(error) if failure.retryable else None
        raise failure from error
    return replies[-1].message if replies[-1].HasField("message") else replies[-1].task


def _asked_wait(error: Exception) -> float | None:
    if isinstance(cause := error.__cause__, httpx.HTTPStatusError):
        return retry_after_of(cause.response.headers)
    return None


def _send_failure(error: Exception, skill: str) -> AdapterError:
    cause = error.__cause__
    if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
        return AgentUnreachable("the agent could not be reached", tool=skill)
    status = cause.response.status_code if isinstance(cause, httpx.HTTPStatusError) else None
    if status == 429:
        return AgentUnreachable("the agent is taking no more messages: HTTP 429", tool=skill)
    if status is not None and status < 500:
        return ToolError(f"the agent refused the message: HTTP {status}", tool=skill)
    # The SDK has one class for an unknown error code and for a reply that is not JSON-RPC.
    is_garbled = isinstance(error, A2AClientError) and not str(error).startswith("JSON-RPC Error")
    if cause is not None or is_garbled or isinstance(error, _BROKEN):
        return ToolTimeout("the agent gave no answer; the call may have had its effect", tool=skill)
    return ToolError(f"the agent refused the message: {error}", tool=skill)


async def _poll(client: Client, task: Task, skill: str) -> Task:
    try:
        return await client.get_task(GetTaskRequest(id=task.id, history_length=0))
    except _BROKEN:
        return task
    except A2AError as error:
        cause = error.__cause__
        is_refusal = isinstance(cause, httpx.HTTPStatusError) and cause.response.status_code in (
            401,
            403,
        )
        if isinstance(error, A2AClientError) and not is_refusal:
            await asyncio.sleep(_asked_wait(error) or 0)  # within the call's timeout
            return task  # the task goes on, and the next poll may get through
        doubt = f"the agent no longer shows task {task.id}; the call may have had its effect"
        raise ToolTimeout(doubt, tool=skill) from error


def _outcome(task: Task, skill: str) -> Any:
    said = task.status.message.parts
    if task.status.state == TaskState.TASK_STATE_COMPLETED:
        return value_of([part for each in task.artifacts for part in whole_parts(each)] or said)
    state = TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower().replace("_", "-")
    reason = to_text(value_of([part for part in said if part.text] or said))
    message = f"the agent's task {task.id} is in state {state}" + (f": {reason}" if reason else "")
    if task.status.state not in _WAITING:
        raise ToolError(message, tool=skill)
    waiting = TaskWaiting(message, tool=skill)
    waiting.task_id = task.id
    raise waiting
