"""An `LLMRequest` as the arguments of `generate_content`."""

from __future__ import annotations

from dataclasses import dataclass

from google.genai import types

from agent_adapter import LLMRequest, ToolDef
from agent_adapter.authoring.models import output_instruction
from agent_adapter.models import OutputSchema
from agent_adapter.models.base import family_of, layered, per_definition
from agent_adapter.schema import gemini_schema, safe_name

from ._history import Json, is_before_3, system_and_contents

_THINKING_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24576}


def declaration(tool: ToolDef) -> Json:
    """A function declaration; its schema is shared, so leave it as it is."""
    return {
        "name": safe_name(tool.name),
        "description": tool.description,
        "parameters_json_schema": _schema(tool, False),
    }


@per_definition
def _schema(source: ToolDef | OutputSchema, strict: bool) -> Json:
    is_output = isinstance(source, OutputSchema)
    return gemini_schema(getattr(source, "json_schema" if is_output else "parameters")).schema


@dataclass(frozen=True)
class RequestBuilder:
    """Holds the settings of one `GeminiModel`."""

    model: str
    provider: str
    thinking: Json
    defaults: Json
    send_media: bool

    def build(self, request: LLMRequest) -> Json:
        """The SDK's `model`, `contents` and `config`; this API has no `parallel_tool_calls`."""
        model = request.model or self.model
        system, contents = system_and_contents(request.messages, model, self.send_media)
        declarations = [declaration(tool) for tool in request.tools]
        built: Json = {
            "tools": [{"function_declarations": declarations}] if declarations else None,
            "tool_config": _tool_config(request.tool_choice),
            "temperature": request.temperature,
            "top_p": request.top_p,
            "max_output_tokens": request.max_output_tokens,
            "seed": request.seed,
            "stop_sequences": list(request.stop) or None,
            "thinking_config": self._thinking(request, model) or None,
        }
        if (schema := request.output_schema) is not None:
            if declarations and is_before_3(model):
                system.append(output_instruction(schema))
            else:
                built["response_mime_type"] = "application/json"
                built["response_json_schema"] = _schema(schema, False)
        built["system_instruction"] = "\n\n".join(system) or None
        config = layered(self.defaults, built, request)
        # Otherwise the SDK would itself run a function that `defaults` or `extra` holds.
        config["automatic_function_calling"] = {"disable": True}
        return {"model": model, "contents": contents, "config": config}

    def _thinking(self, request: LLMRequest, model: str) -> Json:
        if (effort := family_of(model).effort(request.reasoning)) is None:
            return self.thinking
        amounts = ("thinking_budget", "thinking_level")  # the provider refuses the two together
        rest = {name: value for name, value in self.thinking.items() if name not in amounts}
        if request.stream and effort != "none":
            rest.setdefault("include_thoughts", True)
        if is_before_3(model):
            return {**rest, "thinking_budget": _THINKING_BUDGETS[effort]}
        level = "MINIMAL" if effort == "none" else effort.upper()
        is_known = level in types.ThinkingLevel.__members__
        return {**rest, "thinking_level": level if is_known else "HIGH"}


def _tool_config(choice: str) -> Json | None:
    if choice == "auto":
        return None
    calling: Json = {"mode": "NONE" if choice == "none" else "ANY"}
    if choice not in ("none", "required"):
        calling["allowed_function_names"] = [safe_name(choice)]
    return {"function_calling_config": calling}
