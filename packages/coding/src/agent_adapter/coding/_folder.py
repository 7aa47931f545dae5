"""The only way to the files: it keeps every path inside one folder."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agent_adapter.errors import ConfigError, ToolError
from agent_adapter.runtime import new_id

MAX_FILE_BYTES = 4 << 20
_SKIPPED = frozenset({".git", ".hg", ".venv", "__pycache__", "node_modules"})


class Folder:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        if os.open not in os.supports_dir_fd:
            raise ConfigError("the coding tools need Linux or macOS; on Windows, use WSL")
        if not isinstance(root, str | os.PathLike) or root == "" or not Path(root).is_dir():
            raise ConfigError(f"folder must be a folder that exists, got {root!r}")
        self.root = Path(root).resolve()

    def inside(self, path: str) -> Path:
        """Where `path` leads, from the root, with links followed."""
        try:
            return Path(os.path.realpath(self.root / path)).relative_to(self.root)
        except ValueError:
            raise ToolError("that path is outside the project's folder") from None

    def read(self, path: str) -> bytes:
        with self._parent(path) as (folder, name):
            # Without O_NONBLOCK, opening a named pipe would wait for a writer.
            handle = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                _require_file(os.fstat(handle).st_mode)
                with open(handle, "rb", closefd=False) as file:
                    data = file.read(MAX_FILE_BYTES + 1)
            finally:
                os.close(handle)
        if len(data) > MAX_FILE_BYTES:
            raise ToolError(f"the file is over {MAX_FILE_BYTES >> 20} MiB: use the shell")
        return data

    def write(self, path: str, data: bytes) -> None:
        """Replace the file whole, so that neither a failure nor a hard link spreads the change."""
        with self._parent(path, create=True) as (folder, name):
            old, draft = None, new_id(".draft-")
            with suppress(FileNotFoundError):
                old = os.stat(name, dir_fd=folder, follow_symlinks=False)
                _require_file(old.st_mode)
                if not (old.st_mode & 0o222 and os.access(name, os.W_OK, dir_fd=folder)):
                    raise ToolError("the file is read-only: ask the user before you change that")
            mode = 0o666 if old is None else old.st_mode & 0o777
            handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
            try:
                with os.fdopen(handle, "wb") as file:
                    if old is None:
                        _give_to_owner_of(folder, handle)
                    else:
                        _keep_owner(old, handle)
                        os.fchmod(handle, mode)
                    file.write(data)
                    file.flush()
                    os.fsync(handle)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def files(self, path: str) -> Iterator[str]:
        """The files at or under `path`, in order; no linked folder is entered."""
        start = self.root / self.inside(path)
        with _as_tool_error():
            is_folder = stat.S_ISDIR(start.stat().st_mode)
        if not is_folder:
            yield start.relative_to(self.root).as_posix()
        for folder, inner, names in os.walk(start):
            inner[:] = sorted(set(inner) - _SKIPPED)
            for name in sorted(names):
                found = Path(folder, name).relative_to(self.root).as_posix()
                with suppress(ToolError):
                    if Path(folder, name).is_symlink():
                        self.inside(found)
                    yield found

    @contextmanager
    def _parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        """The open folder of a file. No step follows a link, in case one was just made."""
        *steps, name = self.inside(path).parts or (".",)
        with _as_tool_error(), ExitStack() as opened:
            folder = os.open(self.root, os.O_DIRECTORY)
            opened.callback(os.close, folder)
            for step in steps:
                is_new, outer = False, folder
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(step, dir_fd=outer)
                        is_new = True
                folder = os.open(step, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
                opened.callback(os.close, folder)
                if is_new:
                    _give_to_owner_of(outer, folder)
            yield folder, name


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"cannot use that path: {error.strerror}") from error


def _give_to_owner_of(folder: int, handle: int) -> None:
    """Root's shell runs as the folder's owner, who could not change what root had made."""
    if os.geteuid() == 0:
        _keep_owner(os.fstat(folder), handle)


def _keep_owner(like: os.stat_result, handle: int) -> None:
    with suppress(OSError):  # only root may give a file away, and not on every file system
        os.fchown(handle, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)


def _require_file(mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise ToolError("that path is not a plain file; list a folder with glob")
