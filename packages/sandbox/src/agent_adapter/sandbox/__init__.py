"""Sandboxes for a model's code, and the tool that runs code in one."""

from ._bubblewrap import BubblewrapSandbox
from ._callable import CallableSandbox, RunFn
from ._docker import DockerSandbox, DockerStatus, docker_status
from ._guarded import GuardedSandbox
from ._local import LocalSubprocessSandbox
from ._port import (
    CODE_FILES,
    InputFiles,
    Limits,
    SandboxError,
    SandboxFile,
    SandboxPort,
    SandboxRequest,
    SandboxResult,
)
from ._tool import CODE_KIND, OnResult, code_tool

__all__ = [
    "CODE_FILES",
    "CODE_KIND",
    "BubblewrapSandbox",
    "CallableSandbox",
    "DockerSandbox",
    "DockerStatus",
    "GuardedSandbox",
    "InputFiles",
    "Limits",
    "LocalSubprocessSandbox",
    "OnResult",
    "RunFn",
    "SandboxError",
    "SandboxFile",
    "SandboxPort",
    "SandboxRequest",
    "SandboxResult",
    "code_tool",
    "docker_status",
]
