"""Telling a reply's answer from the `<think>` blocks that open models write into its text."""

from __future__ import annotations

import json
import re
from contextlib import suppress

_TAG_OR_JSON = re.compile(r'</?think(?:ing)?>|[{\[]\s*"')
_decode = json.JSONDecoder(strict=False).raw_decode


def without_thinking(text: str) -> str:
    """`text` without its thinking, where drafts are. A tag inside a JSON value is data.

    A chat template may open the block in the prompt, so a lone closing tag ends a thought too.

    Args:
        text: The reply's text.
    """
    if "think>" not in text and "thinking>" not in text:
        return text
    kept: list[str] = []
    start, position, is_open = 0, 0, False
    while found := _TAG_OR_JSON.search(text, position):
        position = found.end()
        if found[0].startswith("</"):
            kept, start, is_open = kept if is_open else [], position, False
        elif not found[0].startswith("<"):
            with suppress(ValueError, RecursionError):
                position = _decode(text, found.start())[1]
        elif not is_open:
            kept.append(text[start : found.start()])
            is_open = True
    return "".join(kept if is_open else [*kept, text[start:]]).lstrip()
