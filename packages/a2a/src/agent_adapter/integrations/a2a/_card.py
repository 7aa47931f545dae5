"""The agent card: a skill for each tool, and the tools' schemas in an extension."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from a2a.types import AgentCapabilities, AgentCard, AgentExtension, AgentInterface, AgentSkill

from agent_adapter import Registry, ToolContext, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base import IntegrationBase, ToolRunner, exportable

from ._parts import JSON

TARGET = "a2a"
CARD_PATH = "/.well-known/agent-card.json"
TOOLS_EXTENSION = "urn:agent-adapter:a2a:tools:v1"
HOW_TO_CALL = 'send one data part, or JSON text, of the form {"tool": NAME, "arguments": {...}}'


def agent_skill(spec: ToolSpec) -> AgentSkill:
    """The skill for a tool; its id and name are the tool's name.

    Args:
        spec: The tool.
    """
    tags = sorted(spec.tags) or [spec.kind]  # the protocol wants at least one
    return AgentSkill(id=spec.name, name=spec.name, description=spec.description, tags=tags)


@checks_types
def agent_card(
    registry: Registry,
    *,
    url: str,
    name: str = "agent-adapter",
    description: str = "Tools served by agent-adapter.",
    version: str = "1.1.0",
    executor: ToolRunner | None = None,
) -> AgentCard:
    """The card of a JSON-RPC agent at `url`, with the tools that an anonymous caller may see.

    Args:
        registry: The tools.
        url: Where clients reach the agent.
        name: The agent's name.
        description: What it is for.
        version: Its version.
        executor: Has the policies that hide tools; by default, the default executor.
    """
    card = empty_card(url, name, description, version)
    return with_skills(card, exportable(registry, TARGET, executor, ToolContext()))


def empty_card(url: str, name: str, description: str, version: str) -> AgentCard:
    if (parts := urlsplit(url)).scheme not in ("http", "https") or not parts.hostname:
        raise ConfigError("url must be where clients reach the agent, as https://example.com/a2a/")
    interface = AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
    return AgentCard(
        name=name,
        description=description,
        version=version,
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=[JSON],
        default_output_modes=[JSON, "text/plain"],
    )


def with_skills(empty: AgentCard, specs: Iterable[ToolSpec]) -> AgentCard:
    card, tools = AgentCard(), {}
    card.CopyFrom(empty)
    for spec in specs:
        card.skills.append(agent_skill(spec))
        # Text, since a protobuf struct would reorder the properties and round the numbers.
        about: dict[str, Any] = {"inputSchema": json.dumps(spec.parameters)}
        hints = {"effects": spec.effects, "idempotent": spec.idempotent}
        tools[spec.name] = about | {key: hint for key, hint in hints.items() if hint is not None}
    extension = AgentExtension(uri=TOOLS_EXTENSION, description=f"To call a skill, {HOW_TO_CALL}")
    extension.params.update({"tools": tools})
    card.capabilities.extensions.append(extension)
    return card


class A2AIntegration(IntegrationBase):
    """Exports an `AgentSkill` for each tool; `a2a_app` or `a2a_executor` runs their calls."""

    name = extra = TARGET
    requires = ("a2a",)

    def export_tool(self, spec: ToolSpec, *, executor: ToolRunner | None = None) -> AgentSkill:
        return agent_skill(spec)


INTEGRATION = A2AIntegration()
