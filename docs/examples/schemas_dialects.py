from typing import Annotated

from pydantic import Field

import agent_adapter as aa
from agent_adapter.schema import anthropic_schema, gemini_schema, openai_schema


def search(query: str, limit: Annotated[int, Field(ge=1)] = 20) -> None:
    """Search the catalogue."""


spec = aa.build_spec(search)
for dialect in (openai_schema, anthropic_schema, gemini_schema):
    wire = dialect(spec.parameters)
    print(wire.strict, wire.schema["required"], wire.schema["properties"]["limit"])
