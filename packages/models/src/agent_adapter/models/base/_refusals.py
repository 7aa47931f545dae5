"""Asking again without what a model has refused and the request can do without."""

from __future__ import annotations

import logging
import re

from agent_adapter import LLMRequest
from agent_adapter.errors import ModelBadRequest

_log = logging.getLogger("agent_adapter.models")
_STRICT, _LOADING, _EFFORT = "strict schemas", "deferred tools", "that level of reasoning"
_OPTIONAL = ("top_p", "temperature", "seed", "parallel_tool_calls")
# What to try in place of a level that is refused; after the others, the model's own default.
_USUAL_EFFORT = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
_ABOUT_EFFORT = re.compile(r"effort|thinking[ _]level")
_ABOUT_LOADING = re.compile(r"defer_loading|tool_reference|additional_tools|namespace")
_NOT_TAKEN = re.compile(
    r"unsupported|(not|n't) support|deprecated|cannot both|not (allowed|permitted)"
    r"|(when|with) thinking|unknown (name|field|parameter)|must be one of"
)
_BAD_SCHEMA = re.compile(
    r"grammar|schema is too complex|too many (optional|strict|parameters with union)"
    r"|invalid schema for|\bstrict\b|(input_schema|format\.schema|custom): .*not supported"
)
_MAX_REMEMBERED = 256


class Refusals:
    """What one port's models have refused, so that each refusal costs one request."""

    def __init__(self, model: str, *, remembers: bool) -> None:
        self._model = model
        self._remembers = remembers
        self._known: dict[tuple[object, ...], tuple[str, ...]] = {}

    def fitted(self, request: LLMRequest) -> LLMRequest:
        """`request` without what was refused in one like it."""
        while self._known and (known := self._known.get(self._key(request))):
            before = request
            for refused in known:
                request = _without(request, refused)
            if request.reasoning == before.reasoning:  # or else it now has another key
                break
        return request

    def after(self, error: ModelBadRequest, request: LLMRequest) -> LLMRequest:
        """The request to send next; `error` is raised if it blames nothing that can go."""
        if (refused := _blamed(error, request)) is None:
            raise error
        _log.warning("asking again without %s: %s", refused, error)
        if self._remembers:
            if len(self._known) >= _MAX_REMEMBERED:
                self._known.clear()
            key = self._key(request)
            self._known[key] = tuple({*self._known.get(key, ()), refused})
        return _without(request, refused)

    def _key(self, request: LLMRequest) -> tuple[object, ...]:
        output = request.output_schema and request.output_schema.name
        names = (tool.name for tool in request.tools)
        return (request.model or self._model, request.reasoning, output, *names)


def _blamed(error: ModelBadRequest, request: LLMRequest) -> str | None:
    if type(error) is not ModelBadRequest or error.status is None:
        return None
    words = str(error).lower()
    if _ABOUT_LOADING.search(words) and any(tool.runs_found_by for tool in request.tools):
        return _LOADING
    if _NOT_TAKEN.search(words):
        for name in _OPTIONAL:
            if getattr(request, name) is not None and re.search(rf"\b{name}\b", words):
                return name
        # Where reasoning and tools exclude each other, the error says which API has both.
        if request.reasoning and _ABOUT_EFFORT.search(words) and "function tools" not in words:
            return _EFFORT
    is_strict = any(each and each.strict for each in (*request.tools, request.output_schema))
    return _STRICT if is_strict and _BAD_SCHEMA.search(words) else None


def _without(request: LLMRequest, refused: str) -> LLMRequest:
    if refused == _EFFORT:
        return request.copy_with(reasoning=_USUAL_EFFORT.get(request.reasoning or ""))
    if refused == _LOADING:
        return request.copy_with(tools=tuple(t.copy_with(runs_found_by="") for t in request.tools))
    if refused != _STRICT:
        return request.copy_with(**{refused: None})
    output = request.output_schema
    return request.copy_with(
        tools=tuple(tool.copy_with(strict=False) for tool in request.tools),
        output_schema=output and output.copy_with(strict=False),
    )
