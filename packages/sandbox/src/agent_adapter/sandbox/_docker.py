"""A container for each run, through the `docker` command."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from agent_adapter.authoring import checks_types, require_amount, require_count, require_type
from agent_adapter.errors import ConfigError
from agent_adapter.runtime import call_off_loop, new_id

from ._checks import checked_languages
from ._guarded import GuardedSandbox
from ._port import CODE_FILES, Limits, SandboxRequest, SandboxResult
from ._process import inside, launch


@dataclass(frozen=True, slots=True)
class DockerStatus:
    """Whether Linux containers can run."""

    available: bool
    """Whether they can."""
    client_version: str = ""
    """The client's version."""
    server_version: str = ""
    """The engine's version."""
    reason: str = ""
    """Why they cannot."""


@checks_types
def docker_status(docker: str = "docker", *, timeout_s: float = 10.0) -> DockerStatus:
    """Ask the client and its engine for their versions; any failure is in the answer.

    Args:
        docker: The Docker program to run.
        timeout_s: How many seconds it may take.
    """
    try:
        done = _ask([docker, "version", "--format", "{{json .}}"], timeout_s)
    except subprocess.TimeoutExpired:
        return DockerStatus(False, reason=f"{docker!r} did not answer in {timeout_s:g} s")
    except (OSError, ValueError, TypeError) as error:
        return DockerStatus(False, reason=f"cannot run {docker!r}: {error}")
    client = server = system = ""
    with suppress(ValueError, LookupError, TypeError):
        found = json.loads(done.stdout)
        client = str(found["Client"]["Version"])
        server, system = str(found["Server"]["Version"]), str(found["Server"]["Os"])
    if done.returncode or not server:
        return DockerStatus(False, client, reason=done.stderr.strip() or "no engine answered")
    if system != "linux":
        return DockerStatus(
            False, client, server, f"the engine runs {system} containers, not Linux"
        )
    return DockerStatus(True, client, server)


def _ask(command: list[str], timeout_s: float) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=timeout_s,
        check=False,
    )


@checks_types
class DockerSandbox(GuardedSandbox):
    """Runs code in a new container with a read-only root, no capabilities and no host folder.

    Args:
        image: An image that is pulled already. It must have `python`, whatever the language.
        cpus: How many cores a run may use.
        memory_mb: For all of its processes together.
        pids: The most processes and threads.
        network: Whether a run may ask for the network.
        user: Who it runs as, which must not be root.
        runtime: Another container runtime, such as gVisor's `runsc`.
        workdir_mb: The size of its folder.
        tmp_mb: The size of its `/tmp`.
        python: The Python program to run.
        docker: The Docker program to run.
        languages: The languages that it accepts.
        name: Its name in events and errors.
        limits: What a run may return.
        grace_s: How many seconds past a run's time limit it is given up.
        capture_content: Whether events hold the content too.

    Raises:
        ConfigError: The image's name is invalid, or the user is root.
    """

    def __init__(
        self,
        image: str = "python:3.12-slim",
        *,
        cpus: float = 1.0,
        memory_mb: int = 512,
        pids: int = 128,
        network: bool = False,
        user: str = "65534:65534",
        runtime: str | None = None,
        workdir_mb: int = 64,
        tmp_mb: int = 16,
        python: str = "python3",
        docker: str = "docker",
        languages: Iterable[str] = ("python",),
        name: str = "",
        limits: Limits | None = None,
        grace_s: float = 30.0,
        capture_content: bool = False,
    ) -> None:
        super().__init__(
            name=name,
            languages=checked_languages(languages, CODE_FILES),
            network=network,
            limits=limits,
            grace_s=grace_s,
            capture_content=capture_content,
        )
        if not require_type("image", image, str)[:1].isalnum():
            raise ConfigError(f"image must be a name such as 'python:3.12-slim', got {image!r}")
        if require_type("user", user, str).partition(":")[0].lstrip("0") in ("", "root"):
            raise ConfigError(f"user must not be root, got {user!r}: try '65534:65534'")
        self.image, self._docker, self._python = image, docker, python
        self._options = [
            *("--rm", "--interactive", "--init", "--read-only", "--pull=never"),
            *("--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none"),
            f"--user={user}",
            f"--cpus={require_amount('cpus', cpus):g}",
            f"--memory={require_count('memory_mb', memory_mb)}m",
            f"--memory-swap={memory_mb}m",
            f"--pids-limit={require_count('pids', pids, minimum=8)}",
            f"--tmpfs=/work:rw,exec,mode=1777,size={require_count('workdir_mb', workdir_mb)}m",
            f"--tmpfs=/tmp:rw,mode=1777,size={require_count('tmp_mb', tmp_mb)}m",
            *("--workdir=/work", "--env=HOME=/tmp", f"--entrypoint={python}"),
            *([f"--runtime={runtime}"] if runtime else []),
        ]

    async def _run(self, request: SandboxRequest) -> SandboxResult:
        container = new_id("agent-adapter-")
        command = [self._docker, "run", f"--name={container}", *self._options]
        command += [f"--network={'bridge' if request.network else 'none'}", self.image]
        try:
            return await launch(
                [*command, *inside(self._python)[1:]],
                request,
                advice=f"check docker_status(), and run `docker pull {self.image}`",
            )
        except BaseException:
            # The end of the client is not the end of its container.
            with suppress(OSError, subprocess.TimeoutExpired):
                await call_off_loop(_ask, [self._docker, "rm", "--force", container], 10)
            raise
