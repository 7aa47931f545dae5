"""Bytes to text, in the encodings that editors save."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path

from agent_adapter.errors import ConfigError

MAX_DOCUMENT_BYTES = 64 * 1024 * 1024


def read_text(
    path: str | os.PathLike[str],
    *,
    error: Callable[[str], Exception] = ConfigError,
    max_bytes: int = MAX_DOCUMENT_BYTES,
) -> str:
    """Read a user's text file, without its byte order mark and with plain line ends.

    Args:
        path: The file. It may be UTF-8, UTF-16 or UTF-32.
        error: Makes the exception for any fault, from a message.
        max_bytes: The largest file to read.
    """
    name = os.fspath(path)
    try:
        with Path(name).open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as cause:
        raise error(f"cannot read {name}: {cause.strerror}") from cause
    if len(data) > max_bytes:
        raise error(f"{name} is larger than the limit of {max_bytes} bytes (max_bytes)")
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as cause:
        line = data.count(b"\n", 0, cause.start) + 1
    else:
        return text.replace("\r\n", "\n").replace("\r", "\n")
    raise error(f"{name}, line {line}: the text is not valid {encoding}; save the file as UTF-8")
