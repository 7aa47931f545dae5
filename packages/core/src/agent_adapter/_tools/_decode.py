"""Reading the argument text that a model wrote."""

from __future__ import annotations

import json
from typing import Any


def decode_arguments(text: str, *, cut_off: bool = False) -> dict[str, Any]:
    """The JSON object in `text`; the `ValueError` for anything else never quotes the text."""
    value = json.loads(text) if text.strip() else {}
    if not isinstance(value, dict):
        raise ValueError("the arguments must be a JSON object")
    return value
