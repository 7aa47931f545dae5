"""No sandbox at all, for development."""

from __future__ import annotations

import os
import sys
import tempfile

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError

from ._guarded import GuardedSandbox
from ._port import Limits, SandboxRequest, SandboxResult
from ._process import inside, launch


@checks_types
class LocalSubprocessSandbox(GuardedSandbox):
    """Runs Python in a scratch folder, with your rights: it can reach your files and network.

    Args:
        allow_unsafe_local: Must be True, to say that you trust the code.
        python: The Python program to run.
        name: Its name in events and errors.
        limits: What a run may return.
        grace_s: How many seconds past a run's time limit it is given up.
        capture_content: Whether events hold the content too.

    Raises:
        ConfigError: `allow_unsafe_local` is not True.
    """

    isolated = False

    def __init__(
        self,
        *,
        allow_unsafe_local: bool = False,
        python: str = sys.executable,
        name: str = "",
        limits: Limits | None = None,
        grace_s: float = 10.0,
        capture_content: bool = False,
    ) -> None:
        if allow_unsafe_local is not True:
            raise ConfigError(
                "LocalSubprocessSandbox does not isolate the code from this machine: use "
                "BubblewrapSandbox or DockerSandbox, or pass allow_unsafe_local=True in development"
            )
        super().__init__(
            name=name, network=True, limits=limits, grace_s=grace_s, capture_content=capture_content
        )
        self._python = python

    async def _run(self, request: SandboxRequest) -> SandboxResult:
        env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        with tempfile.TemporaryDirectory(prefix="sandbox-", ignore_cleanup_errors=True) as folder:
            return await launch(
                inside(self._python),
                request,
                advice="check python=",
                cwd=folder,
                env={**env, "HOME": folder},
            )
