"""The checks before a run and the bounds after it, which no backend is trusted with."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from agent_adapter.authoring import checks_types, require_amount, require_count, require_type
from agent_adapter.runtime import current_context
from agent_adapter.tracing import EventType, emit, make_event

from ._checks import checked_env, checked_files, checked_languages, require_network, stays_inside
from ._port import KILLED, InputFiles, Limits, SandboxRequest, SandboxResult


@checks_types
class GuardedSandbox(ABC):
    """The base of a backend, which has only `_run` to write.

    Args:
        name: The `backend` of its results; the class's name by default.
        languages: Those that a run may ask for.
        network: Whether a run may ask for the network.
        limits: On the files of a result.
        grace_s: How long past a run's time limit the backend has, before it is cancelled.
        capture_content: Put the code and its output in the `sandbox.run` event.
    """

    isolated = True
    """Whether the code is kept from the host."""

    def __init__(
        self,
        *,
        name: str = "",
        languages: Iterable[str] = ("python",),
        network: bool = False,
        limits: Limits | None = None,
        grace_s: float = 30.0,
        capture_content: bool = False,
    ) -> None:
        self.name = require_type("name", name, str) or type(self).__name__
        self.languages = checked_languages(languages)
        self.network = require_type("network", network, bool)
        self.limits = require_type("limits", Limits() if limits is None else limits, Limits)
        self.grace_s = require_amount("grace_s", grace_s, allow_zero=True)
        self.capture_content = capture_content

    @abstractmethod
    async def _run(self, request: SandboxRequest) -> SandboxResult:
        """Run the code, and stop it at `request.timeout_s` or when cancelled."""

    async def run(
        self,
        code: str,
        *,
        language: str = "python",
        timeout_s: float = 30.0,
        max_output_bytes: int = 64_000,
        network: bool = False,
        files: InputFiles | None = None,
        env: Mapping[str, str] | None = None,
    ) -> SandboxResult:
        """Run `code` in a folder that holds `files`; each stream is cut at `max_output_bytes`."""
        checked_languages([language], self.languages)
        require_network(network, self.network)
        request = SandboxRequest(
            require_type("code", code, str),
            language,
            require_amount("timeout_s", timeout_s),
            require_count("max_output_bytes", max_output_bytes),
            network,
            checked_files(files, [language]),
            checked_env(env),
            self.limits,
        )
        began = time.monotonic()
        try:
            async with asyncio.timeout(timeout_s + self.grace_s) as deadline:
                result = await self._run(request)
        except TimeoutError:
            if not deadline.expired():
                raise
            result = SandboxResult(exit_code=KILLED, timed_out=True)
        update = {"backend": self.name, "duration_ms": (time.monotonic() - began) * 1000}
        result = result.model_copy(update=update | _bounds(result, request))
        self._report(request, result)
        return result

    def _report(self, request: SandboxRequest, result: SandboxResult) -> None:
        if (ctx := current_context()) is None or ctx.sink is None:
            return
        facts = result.model_dump(include={"backend", "exit_code", "timed_out", "duration_ms"})
        facts["language"] = request.language
        if self.capture_content:
            facts |= {"input": request.code, "text": result.stdout + result.stderr}
        emit(ctx.sink, make_event(EventType.SANDBOX_RUN, ctx, **facts))


def _bounds(result: SandboxResult, request: SandboxRequest) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for stream in ("stdout", "stderr"):
        data = getattr(result, stream).encode(errors="replace")
        changed[stream] = data[: request.max_output_bytes].decode(errors="ignore")
        if len(data) > request.max_output_bytes:
            changed[f"{stream}_truncated"] = True
    most = request.limits.max_file_bytes
    # The host may save these, so a name must not lead out of the folder that it picks.
    kept = [file for file in result.files if stays_inside(file.name)][: request.limits.max_files]
    changed["files"] = files = tuple(
        file.model_copy(update={"data": file.data[:most], "size": max(file.size, len(file.data))})
        for file in kept
    )
    if len(files) < len(result.files) or any(len(file.data) < file.size for file in files):
        changed["files_truncated"] = True
    return changed
