"""The audit log and the recorded runs, which each hook process adds to."""

from __future__ import annotations

import os
import secrets
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agent_adapter.audit import KEY_ENV, AuditEntry, AuditSink, AuditUnavailable, FileAuditStore
from agent_adapter.cache import canonical_json
from agent_adapter.errors import ConfigError
from agent_adapter.exec import Admission
from agent_adapter.runs import Recorder
from agent_adapter.tracing import Event, EventType

from ._agents import Agent

FOLDER = ".agent_adapter"
AT_THE_PROMPT = "the agent's user"
# Each process verifies the last two segments before it adds to them.
_SEGMENT_BYTES = 32_000
_FLUSH_S = 5.0


def folder_beside(policy: Path) -> Path:
    folder = policy.absolute().parent / FOLDER
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("*\n", "utf-8")
    return folder


class Logs:
    """An event sink for both."""

    def __init__(self, folder: Path, agent: Agent) -> None:
        key = os.environ.get(KEY_ENV) or _key_in(folder)
        store = FileAuditStore(folder / "audit", key=key, max_bytes=_SEGMENT_BYTES, keep_open=True)
        self._audit, self._agent = AuditSink(store, all_calls=True), agent
        self._runs: Recorder | None = None
        with suppress(ConfigError):  # a recording is no reason to stop a call
            self._runs = Recorder(
                folder / "runs",
                capture_content=True,
                capture_confirm_content=True,
                source=agent.title,
                writer="hook",
            )

    def emit(self, event: Event, /) -> None:
        # Nobody has answered the agent's question yet; `approved_at_the_prompt` tells of that.
        if event.data.get("decided_by") != AT_THE_PROMPT:
            self._log(event)

    def admitted(self, admission: Admission) -> None:
        """Log a call before it runs, since the agent may never report its end."""
        call, store = admission.call, self._audit.store
        data = {"tool": call.name, "arguments_digest": store.digest(canonical_json(call.arguments))}
        self._audit.record(
            AuditEntry("tool.admitted", time.time(), admission.run_id, call.id, data, "hook")
        )

    def approved_at_the_prompt(self, admission: Admission) -> None:
        call = admission.call
        data = {"tool": call.name, "approval_id": admission.approval_id, "approved": True}
        data |= {"decided_by": AT_THE_PROMPT, "edited": False}
        self._log(
            Event(EventType.APPROVAL_DECIDED, admission.run_id, call.id, "", time.time(), data)
        )

    def close(self) -> None:
        """Raises `AuditUnavailable` unless all of it is in the audit log."""
        if self._runs is not None:
            self._runs.stop()
        if not self._audit.flush(_FLUSH_S):
            raise AuditUnavailable("the audit log cannot be written")
        self._audit.stop()

    def _log(self, event: Event) -> None:
        self._audit.emit(event)
        if self._runs is not None:  # results are whole files, which the agent's transcript has
            data = {name: value for name, value in event.data.items() if name != "result"}
            self._runs.emit(replace(event, data=data))


def _key_in(folder: Path) -> str:
    if not (file := folder / "audit.key").exists():
        with tempfile.NamedTemporaryFile("w", dir=folder, encoding="ascii") as draft:
            draft.write(secrets.token_hex(32))
            draft.flush()
            with suppress(FileExistsError):  # of hooks that start at once, the first one's holds
                file.hardlink_to(draft.name)
    return file.read_text("ascii").strip()
