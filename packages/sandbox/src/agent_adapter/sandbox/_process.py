"""Running `_inside` through a launcher, and reading its answer with suspicion."""

from __future__ import annotations

import asyncio
import base64
import json
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from agent_adapter.authoring import printable

from ._port import CODE_FILES, KILLED, SandboxError, SandboxRequest, SandboxResult

Watch = Callable[[int], Awaitable[str]]
"""Given the launcher's process id, returns why the run must end, once it must."""
_LAST_WORDS_S = 0.25


@cache
def inside(python: str) -> list[str]:
    return [python, "-I", "-c", files(__package__).joinpath("_inside.py").read_text("utf-8")]


async def launch(
    command: Sequence[str],
    request: SandboxRequest,
    *,
    advice: str,
    script_folder: str = "",
    watch: Watch | None = None,
    **options: Any,
) -> SandboxResult:
    """Run the request; with a `script_folder`, the working folder is the host's, and left alone."""
    try:
        process = await _start(command, options)
    except OSError as error:
        raise SandboxError(f"cannot start {command[0]!r}: {error.strerror}; {advice}") from error
    assert process.stdout is not None
    assert process.stderr is not None
    limits = request.limits
    # JSON may take six bytes for one of output, and base64 takes four for three.
    most = 12 * request.max_output_bytes + limits.max_files * (2 * limits.max_file_bytes + 8192)
    talk = asyncio.gather(
        _read(process.stdout, most + 4096),
        _read(process.stderr, 2000),
        _write(process, _job(request, script_folder)),
    )
    watching = asyncio.ensure_future(watch(process.pid) if watch else asyncio.Future[str]())
    ending = asyncio.ensure_future(process.wait())
    try:
        await asyncio.wait([ending, watching], return_when=asyncio.FIRST_COMPLETED)
        reason = watching.result() if watching.done() else ""
        if reason and process.stdin is not None:
            process.stdin.write(b"?")
            await asyncio.wait([ending], timeout=_LAST_WORDS_S)
    finally:
        watching.cancel()
        ending.cancel()
        _kill(process)
        answer, complaint, _ = await talk
        status = await process.wait()
    if reason:
        return _stopped(answer, reason)
    with suppress(ValidationError):
        return SandboxResult.model_validate_json(answer)
    if status in (KILLED, -9):
        return SandboxResult(exit_code=KILLED, stderr="stopped: killed, perhaps for lack of memory")
    said = printable(" ".join(complaint.decode(errors="replace").split())) or "no result"
    raise SandboxError(f"{command[0]!r} ended with status {status} ({said}); {advice}")


def _stopped(answer: bytes, reason: str) -> SandboxResult:
    """The output up to a stop, with its reason first, where no cut can take it."""
    said = SandboxResult(exit_code=KILLED)
    with suppress(ValidationError):
        said = SandboxResult.model_validate_json(answer)
    stderr = f"stopped: {reason}\n{said.stderr}".rstrip()
    return SandboxResult(exit_code=KILLED, stdout=said.stdout, stderr=stderr)


async def _start(command: Sequence[str], options: dict[str, Any]) -> asyncio.subprocess.Process:
    pipe = asyncio.subprocess.PIPE
    starting = asyncio.create_task(
        asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, **options
        )
    )
    try:
        # Cancelled itself, asyncio would kill only the launcher, and not what that has forked.
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(OSError):
            _kill(process := await starting)
            await process.communicate()
        raise


def _job(request: SandboxRequest, script_folder: str) -> bytes:
    """Sent on stdin, since anyone on the host can read a command line."""
    script = script_folder + CODE_FILES[request.language]
    given = {**request.files, script: request.code.encode(errors="replace")}
    job = {
        "script": script,
        "collects": not script_folder,
        "files": {name: base64.b64encode(data).decode() for name, data in given.items()},
        "env": dict(request.env),
        "language": request.language,
        "timeout_s": request.timeout_s,
        "max_output_bytes": request.max_output_bytes,
        "max_files": request.limits.max_files,
        "max_file_bytes": request.limits.max_file_bytes,
    }
    return json.dumps(job).encode() + b"\n"


async def _write(process: asyncio.subprocess.Process, data: bytes) -> None:
    assert process.stdin is not None
    with suppress(ConnectionError):  # a launcher that fails does not read
        if not process.stdin.is_closing():
            process.stdin.write(data)
        await process.stdin.wait_closed()


async def _read(stream: asyncio.StreamReader, most: int) -> bytes:
    kept = bytearray()
    while chunk := await stream.read(65536):
        kept += chunk[: most - len(kept)]
    return bytes(kept)


def _kill(process: asyncio.subprocess.Process) -> None:
    assert process.stdin is not None
    if not process.stdin.is_closing():
        process.stdin.transport.abort()  # `_inside` ends at that, wherever it is
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
