"""The client's side of the tasks extension."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal

import anyio
from mcp import ClientSession, MCPError
from mcp.client import ClientRequestContext
from mcp.client.extension import ClaimContext, ClientExtension, ResultClaim
from mcp.types import (
    CONNECTION_CLOSED,
    INTERNAL_ERROR,
    CallToolResult,
    ErrorData,
    InputRequest,
    Request,
    Result,
    TextContent,
)

from ._meta import ERROR_KIND_META, TASK_ID_META, TASKS_EXTENSION

_MIN_POLL_S = 0.05


class _TaskState(Result):
    task_id: str
    status: str
    status_message: str | None = None
    poll_interval_ms: float | None = None
    result: dict[str, Any] | None = None
    error: ErrorData | None = None
    input_requests: dict[str, InputRequest] | None = None


class _CreatedTask(Result):
    result_type: Literal["task"] = "task"
    task_id: str


class _TaskRequest(Request[dict[str, Any], str]):
    name_param: ClassVar[str | None] = "taskId"


class FollowsTasks(ClientExtension):
    """Polls a task to its end, so that `call_tool` still gives a result."""

    identifier = TASKS_EXTENSION

    def __init__(self, wait_s: float) -> None:
        self._wait_s = wait_s

    def claims(self) -> Sequence[ResultClaim[Any]]:
        return [ResultClaim(result_type="task", model=_CreatedTask, resolve=self._resolve)]

    async def _resolve(self, created: _CreatedTask, claim: ClaimContext) -> CallToolResult:
        follower = _Follower(claim.session, created.task_id)
        try:
            async with asyncio.timeout(self._wait_s):
                return await follower.result()
        except TimeoutError:
            return follower.unfinished(
                f"the call has not finished after {self._wait_s:g} s, and goes on as task "
                f"{created.task_id} ({follower.doing}); do not make it again",
                "task-running",
            )
        except asyncio.CancelledError:
            with anyio.move_on_after(2, shield=True), suppress(MCPError):
                await claim.session.send_request(follower.request("cancel"), Result)
            raise


class _Follower:
    def __init__(self, session: ClientSession, task_id: str) -> None:
        self._session, self._id = session, task_id
        self._answered: set[str] = set()
        self.doing = "working"

    def request(self, verb: str, **params: Any) -> _TaskRequest:
        return _TaskRequest(method=f"tasks/{verb}", params={"taskId": self._id, **params})

    def unfinished(self, text: str, kind: str) -> CallToolResult:
        meta = {TASK_ID_META: self._id, ERROR_KIND_META: kind}
        return CallToolResult(content=[TextContent(text=text)], is_error=True, _meta=meta)

    async def result(self) -> CallToolResult:
        pause = 1.0
        while True:
            try:
                task = await self._session.send_request(self.request("get"), _TaskState)
                await self._answer(task.input_requests or {})
            except MCPError as error:
                # Another worker may answer the next poll; the call is never sent again.
                if error.code not in (CONNECTION_CLOSED, INTERNAL_ERROR):
                    raise
            else:
                self.doing = task.status_message or task.status
                if task.status == "completed":
                    return CallToolResult.model_validate(task.result)
                if task.status == "cancelled":
                    return self.unfinished("the task was cancelled", "tool-cancelled")
                if task.status == "failed":
                    reason = task.error.message if task.error else self.doing
                    return self.unfinished(f"the task failed: {reason}", "tool-failed")
                pause = (task.poll_interval_ms or 1000) / 1000
            await asyncio.sleep(max(pause, _MIN_POLL_S))

    async def _answer(self, asked: dict[str, InputRequest]) -> None:
        for key in asked.keys() - self._answered:
            ctx = ClientRequestContext(session=self._session, request_id=key, meta=None)
            answer = await self._session.dispatch_input_request(ctx, asked[key])
            sent = {"action": "cancel"}
            if not isinstance(answer, ErrorData):
                sent = answer.model_dump(by_alias=True, mode="json", exclude_none=True)
            update = self.request("update", inputResponses={key: sent})
            await self._session.send_request(update, Result)
            self._answered.add(key)
