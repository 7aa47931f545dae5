"""The only way to the files: it keeps every path inside one folder."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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

    def read(self, path: str) -> str:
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
        with suppress(UnicodeDecodeError):
            if b"\0" not in data:
                return data.decode()
        raise ToolError("the file is not UTF-8 text: use the shell")

    def write(self, path: str, text: str) -> None:
        """Replace the file whole, so that neither a failure nor a hard link spreads the change."""
        with self._parent(path, create=True) as (folder, name):
            mode, draft = None, new_id(".draft-")
            with suppress(FileNotFoundError):
                mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
                _require_file(mode)
            handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
            try:
                with os.fdopen(handle, "wb") as file:
                    if mode is not None:
                        os.fchmod(handle, mode & 0o777)
                    file.write(text.encode())
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def files(self, path: str) -> Iterator[str]:
        """The files at or under `path`, in order; no linked folder is entered."""
        start = self.root / self.inside(path)
        if not start.is_dir():
            if not start.exists():
                raise ToolError("there is no such file or folder")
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
        opened: list[int] = []
        try:
            opened.append(os.open(self.root, os.O_DIRECTORY))
            for step in steps:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(step, dir_fd=opened[-1])
                opened.append(os.open(step, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=opened[-1]))
            yield opened[-1], name
        except OSError as error:
            raise ToolError(f"cannot use that path: {error.strerror}") from error
        finally:
            for handle in opened:
                os.close(handle)


def _require_file(mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise ToolError("that path is not a plain file; list a folder with glob")
