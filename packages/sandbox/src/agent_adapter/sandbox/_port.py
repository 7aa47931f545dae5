"""What goes into a sandbox, and what comes out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict

from agent_adapter.authoring import checks_types, require_count
from agent_adapter.errors import ToolError

InputFiles = Mapping[str, bytes | str]
CODE_FILES = {"python": "main.py", "bash": "main.sh", "sh": "main.sh", "javascript": "main.js"}
"""The name that the code of each language is saved under."""
KILLED = 137


class SandboxError(ToolError):
    """The sandbox failed or is missing. Code that fails is a result, not this."""

    kind = "sandbox-error"


@checks_types
@dataclass(frozen=True, slots=True)
class Limits:
    """What a run may return."""

    max_files: int = 16
    """The most files."""
    max_file_bytes: int = 1_000_000
    """The most bytes of each."""

    def __post_init__(self) -> None:
        require_count("max_files", self.max_files, minimum=0)
        require_count("max_file_bytes", self.max_file_bytes, minimum=0)


@dataclass(frozen=True, slots=True)
class SandboxRequest:
    """A run that has passed the checks."""

    code: str
    """The program's source."""
    language: str
    """The language that it is in."""
    timeout_s: float
    """How many seconds it may run."""
    max_output_bytes: int
    """Where each of its two output streams is cut."""
    network: bool
    """Whether it may use the network."""
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Files to put in its folder first, by name."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Its environment variables."""
    limits: Limits = field(default=Limits())
    """What it may return."""


class _Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="base64", val_json_bytes="base64"
    )


class SandboxFile(_Record):
    """A file that the code made or changed; `data` is cut when it is shorter than `size`."""

    name: str
    """Its path in the folder."""
    data: bytes
    """Its content."""
    size: int
    """Its whole size in bytes."""


class SandboxResult(_Record):
    """How a run ended, with as much of its output and files as the limits allow."""

    exit_code: int
    """The program's exit code."""
    stdout: str = ""
    """Its standard output."""
    stderr: str = ""
    """Its standard error."""
    stdout_truncated: bool = False
    """Whether `stdout` was cut."""
    stderr_truncated: bool = False
    """Whether `stderr` was cut."""
    timed_out: bool = False
    """Whether it was stopped at its time limit."""
    duration_ms: float = 0.0
    """How long it ran."""
    files: tuple[SandboxFile, ...] = ()
    """The files that it made or changed."""
    files_truncated: bool = False
    """Whether some files were left out or cut."""
    backend: str = ""
    """The sandbox's name."""

    @property
    def ok(self) -> bool:
        """Whether the code ended in time, with status 0."""
        return self.exit_code == 0 and not self.timed_out


@runtime_checkable
class SandboxPort(Protocol):
    """Runs code that nobody trusts.

    A policy also reads the attributes `isolated` and `network`, and assumes the worst without them.
    """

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
        """Run `code` in a folder that holds `files`; each stream is cut at `max_output_bytes`.

        Args:
            code: The program's source.
            language: The language that it is in.
            timeout_s: How many seconds it may run.
            max_output_bytes: Where each of its two output streams is cut.
            network: Whether it may use the network.
            files: Files to put in its folder first, by name.
            env: Its environment variables.
        """
        ...
