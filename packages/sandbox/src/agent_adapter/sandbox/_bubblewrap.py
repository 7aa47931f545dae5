"""Linux namespaces, through `bwrap`."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from agent_adapter.authoring import checks_types, require_count
from agent_adapter.errors import ConfigError

from ._checks import checked_languages
from ._guarded import GuardedSandbox
from ._port import CODE_FILES, Limits, SandboxError, SandboxRequest, SandboxResult
from ._process import inside, launch
from ._watchdog import overrun

StrPath = str | os.PathLike[str]
_NOBODY = 65534
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_FOR_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs")
_OWN_FILES = {
    "/etc/passwd": f"nobody:x:{_NOBODY}:{_NOBODY}::/tmp:/bin/sh\n",
    "/etc/group": f"nogroup:x:{_NOBODY}:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "/etc/nsswitch.conf": "hosts: files dns\n",
}
_ADVICE = (
    "it needs bubblewrap 0.8+, user namespaces, prlimit and python3 in /usr, "
    "and paths that its user (nobody, if you are root) may read"
)


@checks_types
class BubblewrapSandbox(GuardedSandbox):
    """Runs code on Linux with the system's programs and nothing else of the host; no daemon.

    Args:
        workspace: A folder that the code runs in and may change, in place of an empty one.
        read_only: More paths that it may read, such as a virtual environment and its Python.
        memory_mb: For all of its processes together.
        pids: Processes and threads, five of which are the sandbox's own.
        network: Whether a run may ask for the network.
        workdir_mb: The size of the empty folder; in a workspace, of any one file.
        tmp_mb: The size of /tmp, and of /dev/shm.
        python: The interpreter, as seen from inside. A path's folder leads `PATH`.
        bwrap: The bubblewrap program to run.
        languages: The languages that it accepts.
        name: Its name in events and errors.
        limits: What a run may return.
        grace_s: How many seconds past a run's time limit it is given up.
        capture_content: Whether events hold the content too.

    Raises:
        ConfigError: A path does not exist, or a setting is invalid.
    """

    def __init__(
        self,
        *,
        workspace: StrPath | None = None,
        read_only: StrPath | Iterable[StrPath] = (),
        memory_mb: int = 512,
        pids: int = 128,
        network: bool = False,
        workdir_mb: int = 64,
        tmp_mb: int = 16,
        python: str = "python3",
        bwrap: str = "bwrap",
        languages: Iterable[str] = ("python",),
        name: str = "",
        limits: Limits | None = None,
        grace_s: float = 5.0,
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
        self.workspace = None if workspace is None else Path(workspace).resolve()
        if self.workspace is not None and not self.workspace.is_dir():
            raise ConfigError(f"workspace {str(workspace)!r} is not a folder")
        paths = [read_only] if isinstance(read_only, str | os.PathLike) else read_only
        self._read_only = [Path(path).absolute() for path in paths]
        for path in self._read_only:
            if not path.exists():
                raise ConfigError(f"{str(path)!r} in read_only does not exist")
        self._memory_mb = require_count("memory_mb", memory_mb, minimum=64)
        self._pids = require_count("pids", pids, minimum=8)
        self._workdir_bytes = require_count("workdir_mb", workdir_mb) << 20
        self._tmp_bytes = require_count("tmp_mb", tmp_mb) << 20
        self._python, self._bwrap = python, bwrap

    async def _run(self, request: SandboxRequest) -> SandboxResult:
        if (program := shutil.which(self._bwrap)) is None:
            raise SandboxError(
                f"{self._bwrap!r} is not installed: on Linux, `apt install bubblewrap`; "
                "elsewhere use DockerSandbox"
            )
        if self.workspace is not None:
            if request.files:
                raise ConfigError("a sandbox with a workspace takes no files=: put them in it")
            if request.language == "python":  # the script is elsewhere, and imports from here
                request = replace(request, env={"PYTHONPATH": str(self.workspace), **request.env})
        with ExitStack() as stack:
            own = {path: stack.enter_context(_piped(text)) for path, text in _OWN_FILES.items()}
            walls = self._walls(request.network, own)
            return await launch(
                [program, *walls, "--", *self._limits(), *inside(self._python)],
                request,
                advice=_ADVICE,
                # Not in /tmp, which may be the workspace.
                script_folder="" if self.workspace is None else "/dev/shm/.code/",
                watch=partial(overrun, memory_mb=self._memory_mb, pids=self._pids),
                cwd="/",
                env={},
                pass_fds=list(own.values()),
                **self._user(),
            )

    def _walls(self, network: bool, own_files: dict[str, int]) -> list[str]:
        search = "/usr/local/bin:/usr/bin:/bin"
        if "/" in self._python:
            search = f"{Path(self._python).parent}:{search}"
        words: list[object] = ["--unshare-all", "--unshare-user", "--disable-userns"]
        words += ["--share-net"] if network else []
        words += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        words += ["--uid", _NOBODY, "--gid", _NOBODY, "--hostname", "sandbox"]
        for variable in (("PATH", search), ("HOME", "/tmp"), ("LANG", "C.UTF-8")):
            words += ["--setenv", *variable]
        for path, source in own_files.items():
            words += ["--file", source, path]
        for path in (*_SYSTEM, *(_FOR_NETWORK if network else ())):
            words += ["--ro-bind-try", path, path]
        words += ["--proc", "/proc", "--dev", "/dev"]
        for path in ("/tmp", "/dev/shm"):
            words += ["--size", self._tmp_bytes, "--tmpfs", path]
        mounts = [(path, "--ro-bind") for path in self._read_only]
        if self.workspace is None:
            words += ["--size", self._workdir_bytes, "--tmpfs", "/sandbox"]
        else:
            mounts.append((self.workspace, "--bind"))
        for folder, how in sorted(mounts):  # outer ones first, or they would cover inner ones
            words += [how, folder, folder]
        words += [
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            "--chdir",
            self.workspace or "/sandbox",
        ]
        return list(map(str, words))

    def _limits(self) -> list[str]:
        # Not the address space, of which Node.js, Go and the JVM reserve far more than they use.
        memory = f"--data={self._memory_mb << 20}"
        size = f"--fsize={max(self._workdir_bytes, self._tmp_bytes)}"
        return ["prlimit", memory, size, f"--nproc={self._pids}", "--nofile=1024", "--core=0", "--"]

    def _user(self) -> dict[str, Any]:
        """Root is exempt from the kernel's process limit, even in a namespace, so step down."""
        if os.geteuid() != 0:
            return {}
        user = group = _NOBODY
        if self.workspace is not None:
            owner = self.workspace.stat()
            user, group = owner.st_uid, owner.st_gid
        return {"user": user, "group": group, "extra_groups": []}


@contextmanager
def _piped(text: str) -> Iterator[int]:
    source, inlet = os.pipe()
    try:
        with os.fdopen(inlet, "w") as pipe:
            pipe.write(text)
        yield source
    finally:
        os.close(source)
