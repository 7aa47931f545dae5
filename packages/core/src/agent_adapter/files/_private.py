"""Files that only their user can read."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def create_private(path: Path) -> None:
    """Make an empty file that only its user can read, and its folder, unless there is one.

    Args:
        path: Where the file goes.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Never reopen an existing file: closing any descriptor drops the process's SQLite locks.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def write_private(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file at `path` in one step, with one that only its user can read.

    Args:
        path: Where the file goes. Its folder is made if need be.
        data: Its whole content.
    """
    target = Path(path)
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(prefix=".draft-", dir=target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
