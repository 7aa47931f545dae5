"""Running a compiled flow without a `Runner` of your own."""

from __future__ import annotations

from contextlib import aclosing
from typing import Any
from uuid import uuid4

from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions import BaseSessionService
from google.adk.workflow import Workflow
from google.genai import types

from agent_adapter.authoring import checks_types
from agent_adapter.errors import (
    AdapterError,
    ApprovalNotFound,
    CheckpointConflict,
    ConfigError,
    ToolUsageError,
)
from agent_adapter.flow import FlowResult

from ._flows import ASKED, HIDDEN_CAUSE, SAVED_PREFIX, Driver, Shared

MAX_OPEN_SESSIONS = 1000
_APP = "agent_adapter"
_busy: dict[tuple[str, str, str], object] = {}


@checks_types
async def run_workflow(
    workflow: Workflow,
    state: Any,
    *,
    session_service: BaseSessionService | None = None,
    user_id: str = "user",
    session_id: str | None = None,
) -> FlowResult[Any]:
    """Run a workflow from `compile_flow` until it is done, paused or denied.

    Args:
        workflow: From `compile_flow`.
        state: The first state, or a `resume_message`.
        session_service: Keeps the runs; by default, the workflow's memory keeps unfinished ones.
        user_id: ADK's user, who is the caller unless a context names one.
        session_id: By default a new session, or on a resume the user's session that asked.

    Raises:
        ToolUsageError: The answer was refused, and the run still waits for one.
        CheckpointConflict: The session is already running.
        ConfigError: The workflow's own memory is full of open runs.
    """
    shared, ids = _shared(workflow), _answered_ids(state)
    is_ours = session_service is None
    service = shared.sessions if session_service is None else session_service
    app = f"{_APP}_{workflow.name}"
    if ids:
        session_id, key = await _asking(service, app, user_id, session_id, ids[0])
        message = state
    else:
        if is_ours and len(shared.open_sessions) >= MAX_OPEN_SESSIONS:
            raise ConfigError(
                f"{MAX_OPEN_SESSIONS} runs of this workflow are open: pass a session_service="
            )
        session_id, key, message = session_id or uuid4().hex, "", types.UserContent("Start")
    runner = Runner(
        app=App(name=app, root_agent=workflow), session_service=service, auto_create_session=True
    )
    # A second writer would make the first one's copy of the session stale, and fail it mid-run.
    place, turn = (app, user_id, session_id), object()
    if _busy.setdefault(place, turn) is not turn:
        raise CheckpointConflict(f"session {session_id!r} is already running: wait for its result")
    if not ids:
        shared.inputs[session_id] = state
    if is_ours:
        shared.open_sessions.add(session_id)
    stays, refusal = bool(ids), ""
    try:
        events = runner.run_async(user_id=user_id, session_id=session_id, new_message=message)
        async with aclosing(events):
            async for event in events:
                key = next(
                    (k for k in event.actions.state_delta if k.startswith(SAVED_PREFIX)), key
                )
                for call in event.get_function_calls():
                    if call.id in ids:
                        refusal = (call.args or {})["payload"].get("error", refusal)
        session = await service.get_session(app_name=app, user_id=user_id, session_id=session_id)
        if session is None:
            raise _not_waiting(user_id, ids[0] if ids else "")
        result = shared.compiled.load(session.state[key])
        stays = result.checkpoint is not None
    except AdapterError as error:
        raise error from vars(error).pop(HIDDEN_CAUSE, error.__cause__)
    finally:
        del _busy[place]
        shared.inputs.pop(session_id, None)
        if is_ours and not stays:
            shared.open_sessions.discard(session_id)
            await service.delete_session(app_name=app, user_id=user_id, session_id=session_id)
    if refusal:
        raise ToolUsageError(f"the run still waits: {refusal}")
    return result


def _shared(workflow: object) -> Shared:
    graph = workflow.graph if isinstance(workflow, Workflow) else None
    nodes = [node for node in graph.nodes if isinstance(node, Driver)] if graph else []
    if not nodes:
        raise ConfigError("run_workflow takes a workflow from compile_flow")
    return nodes[0].shared


def _answered_ids(message: object) -> list[str]:
    parts = message.parts or () if isinstance(message, types.Content) else ()
    return [part.function_response.id or "" for part in parts if part.function_response]


async def _asking(
    service: BaseSessionService, app: str, user_id: str, session_id: str | None, id: str
) -> tuple[str, str]:
    """The session that has the interrupt `id`, and the key of its run there."""
    if session_id is None:
        listed = (await service.list_sessions(app_name=app, user_id=user_id)).sessions
    else:
        named = await service.get_session(app_name=app, user_id=user_id, session_id=session_id)
        listed = [named] if named else []
    for session in listed:
        if key := session.state.get(ASKED, {}).get(id):
            return session.id, key
    raise _not_waiting(user_id, id)


def _not_waiting(user_id: str, id: str) -> ApprovalNotFound:
    return ApprovalNotFound(
        f"no run of user {user_id!r} waits for {id!r}: it has ended, or it was started with "
        "another session_service= or user_id=",
        approval_id=id,
    )
