"""An `LLMRequest` as the arguments of `messages.create`."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field

from agent_adapter import LLMRequest
from agent_adapter.authoring.models import output_instruction
from agent_adapter.errors import ModelBadRequest
from agent_adapter.models.base import family_of, layered, sampling_for
from agent_adapter.schema import safe_name

from ._definitions import Json, output_format, tool_definitions
from ._generations import generation_of
from ._history import container_of, system_and_turns

_log = logging.getLogger("agent_adapter.models")
_THINKING_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}
# With a reply of 4,096 tokens, these fit the lowest output limit of any model that thinks.
_LONG_THINKING = {"xhigh": 24576, "max": 27648}
# The SDK has no parameters for these, though older models and other servers take them.
_SAMPLING = ("temperature", "top_p", "top_k")


@dataclass(frozen=True)
class RequestBuilder:
    """Holds the settings of one `AnthropicModel`."""

    model: str
    provider: str
    max_tokens: int
    defaults: Json
    strict_tools: bool
    send_media: bool
    _warned: set[str] = field(default_factory=set, init=False)

    def build(self, request: LLMRequest) -> Json:
        """The SDK's arguments; this API has no `seed`."""
        model = request.model or self.model
        has_strict = generation_of(model).has_strict_schemas
        system, turns = system_and_turns(request.messages, model, self.send_media)
        schema, output = request.output_schema, None
        if schema is not None and not (has_strict and (output := output_format(schema))):
            system.append({"type": "text", "text": output_instruction(schema)})
        strict = self.strict_tools and has_strict
        built: Json = {
            "model": model,
            "max_tokens": request.max_output_tokens,
            "system": system or None,
            "messages": turns,
            "tools": tool_definitions(request.tools, strict=strict, beside=schema) or None,
            "tool_choice": _tool_choice(request),
            "stop_sequences": list(request.stop) or None,
            "container": container_of(request.messages, model),
            "output_config": {"format": output} if output else None,
        }
        if effort := family_of(model).effort(request.reasoning):
            built |= self._thinking(request, model, effort, built["output_config"] or {})
        if "container" in self.defaults:
            del built["container"]
        defaults = {"max_tokens": self.max_tokens, **self.defaults}
        thinking = layered(defaults, built, request).get("thinking") or {}
        is_on = thinking.get("type") in ("enabled", "adaptive")
        built |= sampling_for(request, model, "on" if is_on else "none")
        kwargs = layered(defaults, built, request)
        if request.stream and thinking.get("type") == "adaptive":  # newer models hide it by default
            kwargs["thinking"] = {"display": "summarized", **thinking}
        if sampling := {name: kwargs.pop(name) for name in _SAMPLING if name in kwargs}:
            kwargs["extra_body"] = {**(kwargs.get("extra_body") or {}), **sampling}
        self._soften_forced_choice(kwargs, model)
        return kwargs

    def _thinking(self, request: LLMRequest, model: str, effort: str, output: Json) -> Json:
        generation, limit = generation_of(model), request.max_output_tokens
        if effort == "none":
            return {"thinking": {"type": generation.no_thinking}}
        # Thinking counts against the limit, so it gets room of its own.
        reply = self.defaults.get("max_tokens", self.max_tokens)
        if generation.has_adaptive_thinking:
            return {
                "thinking": {"type": "adaptive"},
                "output_config": {**output, "effort": "low" if effort == "minimal" else effort},
                "max_tokens": limit or reply + _LONG_THINKING.get(effort, 0),
            }
        budget, least = (_THINKING_BUDGETS | _LONG_THINKING)[effort], _THINKING_BUDGETS["minimal"]
        if limit is None:
            limit = reply + budget
        elif limit > least:
            budget = max(least, min(budget, limit // 2))
        else:
            raise ModelBadRequest(
                f"model {model!r} needs max_output_tokens above {least} for `reasoning`",
                provider=self.provider,
                model=model,
            )
        return {"thinking": {"type": "enabled", "budget_tokens": budget}, "max_tokens": limit}

    def _soften_forced_choice(self, kwargs: Json, model: str) -> None:
        choice = kwargs.get("tool_choice") or {}
        has_budget = (kwargs.get("thinking") or {}).get("type") == "enabled"
        is_refused = has_budget or not generation_of(model).takes_forced_calls
        if choice.get("type") not in ("any", "tool") or not is_refused:
            return
        # The tools and the prompt stay as they are, or this turn's thinking would not replay.
        kwargs["tool_choice"] = {**{k: v for k, v in choice.items() if k != "name"}, "type": "auto"}
        if model not in self._warned:
            self._warned.add(model)
            _log.warning(
                "model %r refuses a forced tool_choice while it thinks, so 'auto' is sent: ask "
                "for the tool in the prompt, or use an output_schema",
                model,
            )


def _tool_choice(request: LLMRequest) -> Json | None:
    kind = {"auto": "auto", "none": "none", "required": "any"}.get(request.tool_choice, "tool")
    choice: Json = {"type": kind}
    if kind == "tool":
        choice["name"] = safe_name(request.tool_choice)
    if request.parallel_tool_calls is False and kind != "none":
        choice["disable_parallel_tool_use"] = True
    return None if choice == {"type": "auto"} else choice
