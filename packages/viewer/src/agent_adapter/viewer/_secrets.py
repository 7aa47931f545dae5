"""Masking secrets in another program's traces, which hold most of their data as text."""

from __future__ import annotations

import json
import re
from typing import Any

from agent_adapter.hooks import redact

_KEY = re.compile(r"""["']([\w .-]{1,100})\\*["']\s{0,20}:""")


def masked(value: Any) -> Any:
    """`redact`, also inside texts that are JSON, however often they were encoded."""
    return _in_texts(redact(value))


def _in_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_texts(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_in_texts, value))
    if not isinstance(value, str):
        return value
    try:
        data = json.loads(value)
    except (ValueError, RecursionError):
        # Cut off by a length limit, or a Python repr: where the secret ends is not known.
        secret = next((key for key in _KEY.finditer(value) if redact({key[1]: ""})[key[1]]), None)
        return value if secret is None else f"{value[: secret.end()]} ***"
    if not isinstance(data, dict | list | str) or (hidden := masked(data)) == data:
        return value
    return json.dumps(hidden, ensure_ascii=False)
