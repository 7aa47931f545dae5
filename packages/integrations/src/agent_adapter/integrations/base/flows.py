"""A flow for a framework that schedules its supersteps and keeps its checkpoints."""

from __future__ import annotations

import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema

from agent_adapter import ToolContext
from agent_adapter.approval import ApprovalDecision, ApprovalRequest
from agent_adapter.authoring.runners import checked_key
from agent_adapter.cache import digest
from agent_adapter.errors import (
    AdapterError,
    ApprovalAlreadyDecided,
    ApprovalForbidden,
    ApprovalNotFound,
    CheckpointConflict,
    CheckpointNotFound,
    CheckpointStoreCorrupt,
    FlowCompileError,
    FlowError,
    ToolArgsInvalid,
)
from agent_adapter.exec import Executor
from agent_adapter.exec.checkpoints import CheckpointStore
from agent_adapter.flow import Flow, FlowCheckpoint, FlowResult, FlowRunner, FlowStatus
from agent_adapter.state import failing_closed

from ._contexts import call_context

__all__ = ["CompiledFlow"]

_PROCESS_KEY = secrets.token_bytes(32)
_ENDED = ("done", "denied")
_REFUSALS = (
    ApprovalAlreadyDecided,
    ApprovalForbidden,
    ApprovalNotFound,
    FlowError,
    ToolArgsInvalid,
)


class CompiledFlow:
    """Runs one superstep at a time, and turns each result into text for the framework's state.

    Args:
        flow: What to run.
        target: The framework's name.
        executor: Runs the calls.
        reserved: Names that the framework's state cannot give to a field.
        checkpoint_key: Signs the text; by default, a key that ends with this process.
        checkpoints: Makes runs durable.
        **options: For the `FlowRunner`.
    """

    def __init__(
        self,
        flow: Flow[Any],
        target: str,
        executor: Executor,
        *,
        reserved: Collection[str] = (),
        checkpoint_key: bytes | None = None,
        checkpoints: CheckpointStore | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(flow, Flow):
            message = f"compile_flow takes a Flow, got {type(flow).__name__}"
            raise FlowCompileError(message, target=target)
        self.flow, self.graph = flow, flow.graph()
        self._require_storable(target, reserved, "seal_encoder" in options)
        self._has_key = checkpoint_key is not None or checkpoints is not None
        key = checked_key(checkpoint_key) if self._has_key else _PROCESS_KEY
        self.runner = FlowRunner(executor, checkpoint_key=key, checkpoints=checkpoints, **options)

    async def begin(self, state: Any, native: ToolContext, task: str) -> FlowResult[Any]:
        """The first step. `task` names this start, and is the same if the framework retries it."""
        ctx = call_context(None, replace(native, run_id="", call_id=""))
        if not ctx.run_id:
            ctx = replace(ctx, run_id="run_" + digest([task])[:32], run=ToolContext().run)
            if self.runner.checkpoints is not None:
                with suppress(CheckpointNotFound):
                    return _to_retry(
                        await self.runner.status(self.flow, ctx.run_id, ctx=ctx),
                        self.graph.name,
                        ctx.owner,
                    )
        return await self.runner.advance(self.flow, state, ctx=ctx)

    async def go_on(
        self,
        at: FlowResult[Any],
        native: ToolContext,
        decision: ApprovalDecision | None = None,
        approval_id: str = "",
    ) -> FlowResult[Any]:
        """The next step, or `at` itself if it has ended or nothing that it waits for is decided."""
        if (checkpoint := at.checkpoint) is None:
            return at
        ctx = call_context(None, native)
        try:
            result = await self.runner.advance(
                self.flow, checkpoint, decision, approval_id=approval_id, ctx=ctx
            )
        except CheckpointConflict:
            if (
                self.runner.checkpoints is None
                or checkpoint.resume_data.get("stored_for") != ctx.owner
            ):
                raise
            # The store may be ahead of the framework, after a crash or another's resume.
            result = await self.runner.status(self.flow, at.run_id, ctx=ctx)
            if result.status not in _ENDED:
                raise
        return at if result.status == "paused" and result.checkpoint == checkpoint else result

    async def latest(self, request: ApprovalRequest) -> ApprovalRequest:
        """`request` with the edits that reviewers have stored since the run paused."""
        if (port := self.runner.executor.setup.deferred) is not None:
            with failing_closed("the approval store"), suppress(ApprovalNotFound):
                return (await port.store.get(request.approval_id)).request
        return request

    @staticmethod
    def is_refusal(error: AdapterError) -> bool:
        """Whether `go_on` refused the decision, which leaves the run as it was."""
        return isinstance(error, _REFUSALS) and not error.run_id

    def dump(self, result: FlowResult[Any]) -> str:
        """`result` as signed JSON. It is not encrypted."""
        checkpoint = result.checkpoint or FlowCheckpoint(
            self.graph.name,
            result.state,
            (),
            result.visits,
            {},
            result.steps,
            None,
            run_id=result.run_id,
            resume_data={"ended": result.status, "denied_at": result.denied_at},
        )
        return self.runner.dump_checkpoint(self.flow, checkpoint)

    def load(self, text: str) -> FlowResult[Any]:
        """The reverse of `dump`."""
        try:
            at = self.runner.load_checkpoint(self.flow, text)
        except CheckpointStoreCorrupt as error:
            if self._has_key:
                raise
            raise CheckpointStoreCorrupt(
                "this run was saved by another process, or was edited: to go on after a restart, "
                "compile the flow with the same checkpoint_key= in each process"
            ) from error
        ended, denied_at = at.resume_data.get("ended"), at.resume_data.get("denied_at")
        status: FlowStatus = ended or ("paused" if at.waiting else "running")
        checkpoint = None if ended else at
        return FlowResult(
            at.state, status, at.steps, at.visits, checkpoint, at.pending, denied_at, at.run_id
        )

    def _require_storable(self, target: str, reserved: Collection[str], is_encoded: bool) -> None:
        model = self.graph.state_model
        if taken := [name for name in model.model_fields if name in reserved]:
            raise FlowCompileError(
                f"the names {taken} have another use in the state of {target}: rename those "
                f"fields of {model.__name__}",
                target=target,
            )
        try:
            if not is_encoded:
                model.model_json_schema(schema_generator=_QuietSchema)
        except PydanticInvalidForJsonSchema as error:
            raise FlowCompileError(
                f"{target} saves the state at each step, and a field of {model.__name__} has no "
                "JSON form: keep live objects in ctx.extras, or run the flow with a FlowRunner",
                target=target,
            ) from error


def _to_retry(stored: FlowResult[Any], flow: str, owner: str) -> FlowResult[Any]:
    """A run that failed or is in doubt has no checkpoint, so it gets one that names its store."""
    if stored.status in _ENDED or stored.checkpoint is not None:
        return stored
    at = FlowCheckpoint(
        flow,
        stored.state,
        (),
        stored.visits,
        {},
        stored.steps,
        None,
        run_id=stored.run_id,
        resume_data={"stored_for": owner},
    )
    return replace(stored, status="running", checkpoint=at)


class _QuietSchema(GenerateJsonSchema):
    def emit_warning(self, kind: Any, detail: str) -> None:
        pass
