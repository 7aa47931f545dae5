"""Keeping what came from the environment out of errors, the log and the lock file."""

from __future__ import annotations

import json
import logging
import os
import re
from datetime import UTC, datetime
from typing import Any

from agent_adapter.errors import AdapterError
from agent_adapter.hooks import Hook, ToolInvocation

_SHORTEST = 8


class Secrets(Hook):
    """Writes `${NAME}` where a source has repeated that variable's value."""

    def __init__(self) -> None:
        self._references: dict[str, str] = {}

    def add(self, name: str, value: str) -> None:
        # A model has to read paths such as that of ${HOME}, and a short value matches by chance.
        if len(value) >= _SHORTEST and not os.path.exists(value):  # noqa: PTH110 (Path can raise)
            reference = f"${{{name}}}"
            self._references |= {value: reference, reference: reference}

    def masked(self, data: Any) -> Any:
        """A text or JSON data without them. Masking it again changes nothing."""
        if isinstance(data, dict):
            return {key: self.masked(value) for key, value in data.items()}
        if isinstance(data, list):
            return list(map(self.masked, data))
        if not (isinstance(data, str) and self._references):
            return data
        pattern = "|".join(map(re.escape, sorted(self._references, key=len, reverse=True)))
        return re.sub(pattern, lambda found: self._references[found[0]], data)

    async def on_tool_error(self, inv: ToolInvocation, error: BaseException, /) -> None:
        if isinstance(error, AdapterError) and (told := self.masked(str(error))) != str(error):
            error.args = (told,)


class MaskingFormatter(logging.Formatter):
    def __init__(self, secrets: Secrets, as_json: bool = False) -> None:
        super().__init__("%(message)s" if as_json else "%(levelname)s: %(message)s")
        self._secrets, self._as_json = secrets, as_json

    def format(self, record: logging.LogRecord) -> str:
        # The SDK's tracebacks quote what a server sent, cut short where no mask would match.
        if record.name.startswith("mcp."):
            record = logging.makeLogRecord(vars(record) | {"exc_info": None, "exc_text": None})
        text = str(self._secrets.masked(super().format(record)))
        if not self._as_json:
            return text
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps(
            {"time": time, "level": record.levelname, "logger": record.name, "message": text}
        )
