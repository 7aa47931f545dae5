"""Reading what a host's model function returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, get_args

from pydantic import ValidationError

from agent_adapter._calls import ToolCall
from agent_adapter._encoding import to_text
from agent_adapter._messages import FinishReason, LLMResponse, ProviderRaw, Usage
from agent_adapter.errors import ModelError

from ._reply import make_response

HostResult = LLMResponse | str | Mapping[str, Any]
_UsageReader = Callable[[Any], Usage]

_LABELS = ("provider", "model", "id", "raw_finish_reason")
_COMMON_KEYS = frozenset({"text", "tool_calls", "usage", "finish_reason"})
_KEYS = _COMMON_KEYS | {*_LABELS, "parsed", "raw"}
_FINISH_REASONS = get_args(FinishReason)
_CALL_KEYS = frozenset({"name", "arguments", "id", "call_id", "type", "index", "malformed"})
_WHOLE_CALL = frozenset({"name", "arguments", "id"})
# Without `__init__` around it.
_validate_call: Callable[[Any], ToolCall] = ToolCall.__pydantic_validator__.validate_python


class _Unreadable(Exception):
    """Says what is wrong with a reply, without quoting it."""


def read_reply(
    reply: Any, provider: str, model: str, read_usage: _UsageReader = Usage.model_validate
) -> LLMResponse:
    """Turn what a host's function returned into an `LLMResponse`.

    Args:
        reply: Text, a mapping or an `LLMResponse`.
        provider: The provider's name, such as "openai".
        model: The model's name.
        read_usage: Turns the mapping's `usage` into a `Usage`.

    Raises:
        ModelError: It is none of those, or is malformed.
    """
    if isinstance(reply, str):
        return make_response(provider=provider, model=model, text=reply)
    try:
        if type(reply) is dict or isinstance(reply, Mapping):
            return _read_mapping(reply, provider, model, read_usage)
        if isinstance(reply, LLMResponse):
            return reply
        problem = f"expected text, a mapping or an LLMResponse, got {type(reply).__name__}"
    except _Unreadable as error:
        problem = str(error)
    except ValidationError as error:
        fields = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        problem = f"invalid {error.title} ({'; '.join(fields)})"
    raise ModelError(
        f"the function of model {model!r} returned an unusable reply: {problem}",
        provider=provider,
        model=model,
    )


def _read_mapping(
    reply: Mapping[str, Any], provider: str, model: str, read_usage: _UsageReader
) -> LLMResponse:
    plain = _COMMON_KEYS.issuperset(reply)
    if not plain and {"message", "provider", "model"} <= reply.keys():
        return LLMResponse.model_validate(reply)
    if not plain and not _KEYS.issuperset(reply):
        raise _Unreadable(_unknown_keys(reply, _KEYS))
    text = reply.get("text") or ""
    if not isinstance(text, str):
        raise _Unreadable(f"'text' must be a string, got {type(text).__name__}")
    finish: Any = reply.get("finish_reason") or "stop"
    if finish not in _FINISH_REASONS:
        raise _Unreadable(f"'finish_reason' must be one of {sorted(_FINISH_REASONS)}")
    calls, usage = reply.get("tool_calls"), reply.get("usage")
    response = make_response(
        provider=provider,
        model=model,
        text=text,
        tool_calls=_read_calls(calls, finish not in (None, "stop", "tool_calls")) if calls else (),
        usage=None if usage is None else read_usage(usage),
        finish_reason=finish,
    )
    return response if plain else _add_details(response, reply)


def _add_details(response: LLMResponse, reply: Mapping[str, Any]) -> LLMResponse:
    changes: dict[str, Any] = {key: str(reply[key]) for key in _LABELS if reply.get(key)}
    message = response.message
    if reply.get("raw") is not None:
        message = message.copy_with(raw=ProviderRaw.model_validate(reply["raw"]))
    if (parsed := reply.get("parsed")) is not None:
        text = response.text or to_text(parsed)
        changes.update(parsed=parsed, text=text)
        message = message.copy_with(content=text)
    return response.copy_with(message=message, **changes)


def _read_calls(calls: Any, cut_off: bool) -> list[ToolCall]:
    if not isinstance(calls, (list, tuple)):
        raise _Unreadable(f"'tool_calls' must be a list, got {type(calls).__name__}")
    read = []
    for number, call in enumerate(calls, 1):
        is_read = type(call) is ToolCall
        read.append(call if is_read else _read_call(call, cut_off and number == len(calls)))
    return read


def _read_call(call: Any, cut_off: bool) -> ToolCall:
    is_whole = type(call) is dict and call.keys() == _WHOLE_CALL
    if is_whole and call["id"] and type(call["arguments"]) is dict:
        return _validate_call(call)
    if type(call) is not dict and hasattr(call, "model_dump"):
        call = call.model_dump()
    if type(call) is not dict and not isinstance(call, Mapping):
        raise _Unreadable(f"a tool call is a ToolCall or a mapping, got {type(call).__name__}")
    function = call.get("function", call)
    # A misspelt "arguments" would otherwise run the tool with its defaults.
    if "function" not in call and "arguments" not in call and not _CALL_KEYS.issuperset(call):
        raise _Unreadable(f"a tool call has {_unknown_keys(call, _CALL_KEYS)}")
    if (type(function) is not dict and not isinstance(function, Mapping)) or "name" not in function:
        raise _Unreadable("a tool call needs a 'name'")
    name, arguments = function["name"], function.get("arguments")
    call_id = call.get("call_id") or call.get("id") or ""
    if isinstance(arguments, str):
        return ToolCall.from_json(name, arguments, id=call_id, cut_off=cut_off)
    fields = {"name": name, "id": call_id, "malformed": call.get("malformed", "")}
    fields["arguments"] = {} if arguments is None else arguments
    return _validate_call(fields)


def _unknown_keys(given: Mapping[str, Any], known: frozenset[str]) -> str:
    unknown = sorted(map(str, given.keys() - known))
    return f"unknown keys {unknown}; the keys are {sorted(known)}"
