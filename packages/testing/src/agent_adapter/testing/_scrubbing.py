"""Keeping secrets out of a file that will be committed."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agent_adapter.authoring import to_jsonable
from agent_adapter.hooks import PIIGuard, redact

_SECRETS = PIIGuard(kinds=["secret", "card"])
# These hold counts and schemas under names such as `input_tokens` and `password`.
_NO_VALUES = ("usage", "tools", "output_schema")


class Scrubber:
    """Scrubbing twice changes nothing, so a replayed value matches the call that it led to."""

    def __init__(self, own: Callable[[str], str] | None) -> None:
        self._own = own

    def __call__(self, value: Any) -> Any:
        data = to_jsonable(value)
        is_model_call = isinstance(data, dict) and ("messages" in data or "finish_reason" in data)
        kept = {key: data[key] for key in _NO_VALUES if is_model_call and key in data}
        masked = self._texts(redact(data))
        return masked | kept if kept else masked

    def _texts(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._texts(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._texts(item) for item in value]
        if not isinstance(value, str):
            return value
        with suppress(ValueError, RecursionError):
            # A tool's result reaches the model as JSON text.
            if isinstance(inside := json.loads(value), dict | list):
                masked = self._texts(redact(inside))
                return value if masked == inside else json.dumps(masked, ensure_ascii=False)
        verdict = _SECRETS.screen("result", [value])
        text = value if verdict.allowed else verdict.replacement[0]
        return text if self._own is None else self._own(text)
