"""Checking a reply against the request's output schema."""

from __future__ import annotations

import json
import re
from typing import Any, NoReturn

from agent_adapter._encoding import to_jsonable
from agent_adapter._messages import LLMRequest, LLMResponse, OutputSchema
from agent_adapter.errors import ModelOutputInvalid

from ._endings import can_go_on, is_finished, unfinished_error, with_calls_held
from ._sources import with_sources
from ._thinking import without_thinking

_FENCE = re.compile(r"```[a-zA-Z]*(.*)```", re.DOTALL)
_MAX_FAULTS = 10


def finalise_output(request: LLMRequest, response: LLMResponse) -> LLMResponse:
    """`response` with `parsed` set, if it is the final reply to a request with an output schema.

    The JSON may be inside a code fence, or follow a `<think>` block. A reply that already has
    `parsed` is left as it is. The calls of a reply that did not finish become `malformed`.
    The message of a reply that used server tools names them as `untrusted`.

    Args:
        request: What the model is asked.
        response: The model's reply.

    Raises:
        ModelOutputInvalid: The text is not JSON, or does not match; `usage` is what it cost.
    """
    response = with_sources(response)
    schema = request.output_schema
    if schema is None or response.tool_calls or can_go_on(response) or response.parsed is not None:
        return with_calls_held(response)
    if not is_finished(response):
        raise unfinished_error(response)
    from agent_adapter.schema import SchemaValidator

    def fail(problem: str) -> NoReturn:
        raise ModelOutputInvalid(
            f"the reply of model {response.model!r} is not a valid {schema.name!r}: {problem}",
            provider=response.provider,
            model=response.model,
            usage=response.usage,
        ) from None

    try:
        value = _parse(response.text)
    except (ValueError, RecursionError):
        fail("it is not JSON" if response.text.strip() else "it is empty")
    validator = SchemaValidator(schema.json_schema)
    has_surrogates = "\\ud" in response.text.lower()  # an escape may be half of a pair
    value = validator.repair(to_jsonable(value) if has_surrogates else value)
    if faults := validator.errors(value):
        fail("; ".join(f"{f['field']}: {f['message']}" for f in faults[:_MAX_FAULTS]))
    return response.copy_with(parsed=value)


def output_instruction(schema: OutputSchema) -> str:
    """The system text that asks for `schema`, where the provider cannot enforce it.

    Args:
        schema: What the reply must match.
    """
    shape = json.dumps(schema.json_schema, ensure_ascii=False)
    return f"Give your final answer as JSON alone, matching this JSON Schema:\n{shape}"


def _parse(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except ValueError:
        text = without_thinking(text)
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except ValueError:
        if (fenced := _FENCE.search(text)) is None:
            raise
        return json.loads(fenced[1], parse_constant=_refuse_constant)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
