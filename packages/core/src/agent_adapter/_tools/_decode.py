"""Reading the argument text that a model wrote."""

from __future__ import annotations

import json
from typing import Any

from ._json import MAX_BYTES, MAX_DEPTH, JsonCopier, too_many_bytes, too_many_levels

_CUT_OFF = (
    "the arguments were cut off, most likely at the reply's token limit, so the tool did not run; "
    "call it again with shorter arguments"
)
# Not strict: a raw line break inside a string has only one possible meaning.
_parse = json.JSONDecoder(strict=False).decode


def decode_arguments(
    text: str, *, cut_off: bool = False, max_bytes: int = MAX_BYTES, max_depth: int = MAX_DEPTH
) -> dict[str, Any]:
    """Return the JSON object in a model's argument text.

    Blank text and `null` are no arguments. A code fence or a second layer of encoding is removed.

    Args:
        text: The arguments as the model wrote them.
        cut_off: Whether the reply ended early. Only a complete object is then accepted.
        max_bytes: The longest text to read.
        max_depth: How deeply the values may be nested.

    Raises:
        ValueError: The text is not such an object. The message never quotes it.
    """
    size = len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))
    if size > max_bytes:
        raise too_many_bytes(max_bytes)
    value, problem = _read(text if cut_off else _unfenced(text) or "{}", max_depth)
    if cut_off and not isinstance(value, dict):
        raise ValueError(_CUT_OFF)
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value, problem = _read(value, max_depth)
    if problem:
        raise problem
    if not isinstance(value, dict | None):
        raise ValueError("the arguments must be a JSON object of names and values")
    arguments: dict[str, Any] = JsonCopier(max_bytes, max_depth).copy(value or {})
    return arguments


def _read(text: str, max_depth: int) -> tuple[Any, ValueError | None]:
    # The error is returned, not raised: the one that it would chain to holds the text.
    try:
        return _parse(text), None
    except json.JSONDecodeError as error:
        where = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        return None, ValueError(f"the arguments are not valid JSON: {where}")
    except RecursionError:
        return None, too_many_levels(max_depth)
    except ValueError:
        return None, ValueError("the arguments hold a number with too many digits")


def _unfenced(text: str) -> str:
    text = text.removeprefix("\ufeff").strip()
    if len(text) >= 6 and text.startswith("```") and text.endswith("```"):
        return text[3:-3].removeprefix("json").removeprefix("JSON").strip()
    return text
