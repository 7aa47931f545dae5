"""An MCP server as a source."""

from __future__ import annotations

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from mcp import StdioServerParameters
from mcp.types import Tool

from agent_adapter import Registry
from agent_adapter.authoring import suggestion
from agent_adapter.errors import AdapterError, IntegrationError, ToolDefinitionError
from agent_adapter.integrations.mcp import (
    Relay,
    Upstream,
    import_mcp,
    list_mcp_tools,
    relayed_prompt,
    relayed_resources,
)
from agent_adapter.state import wait_for

from ._lock import Definition, is_same
from ._log import log
from ._logins import SourceLogin
from ._secrets import Secrets
from ._source import Offer, Source
from ._source_settings import McpServer

_MCP_CALL_WITHIN_S = 300.0
_MAX_SESSIONS = 1000
_PROMPTS_WITHIN_S = 5.0
_ADMITTED_WITHIN_S = 10.0
"""How long a source that a reload has replaced waits for calls that are still being admitted."""
_RESOURCES = "resources:"
ANCESTORS = "AA_GATEWAY_ANCESTORS"


class McpSource(Source):
    settings: McpServer

    def __init__(
        self,
        name: str,
        settings: McpServer,
        secrets: Secrets,
        ancestors: str,
        relay: Relay | None,
        login: SourceLogin | None,
    ) -> None:
        super().__init__(name, settings, secrets, login)
        self._options.setdefault("timeout", _MCP_CALL_WITHIN_S)
        self._is_open = False
        self._names: list[str] = []
        self._last_prompts: list[Definition] = []
        self._client = Upstream(
            settings.url or _program(settings, ancestors),
            relay=relay,
            headers=settings.headers,
            sse=settings.is_sse,
            asks=settings.asks,
            shared=settings.shared,
            max_connections=_MAX_SESSIONS if settings.url else settings.max_processes,
            max_response_bytes=settings.max_response_bytes,
            idle_s=settings.idle_s,
            on_change=self._changed.set,
            **(login.for_mcp if login else {}),
        )

    async def until_changed(self, most_s: float) -> None:
        self._client.relist_s = most_s
        await super().until_changed(most_s)

    async def _fetch(self) -> dict[str, Offer]:
        if self.login is not None:
            await self.login.check_lister()
        if not self._is_open:
            try:
                await self._client.__aenter__()
            except IntegrationError as error:
                hint = self.login.hint if self.login else ""
                raise IntegrationError(f"{error}; check its command or url{hint}") from error
            self._is_open = True
        tools = await list_mcp_tools(self._client)
        self._names = list(tools)
        wanted = (tool for name, tool in tools.items() if self.settings.serves_tool(name))
        offers = {tool.name: await self._tool(tool) for tool in wanted}
        for prompt in await self._prompts():
            if self.settings.serves_prompt(prompt["name"]):
                offers[f"prompt:{prompt['name']}"] = self._prompt(prompt)
        if self.settings.serves_resources and self._has_resources():
            offers[_RESOURCES] = self.offers.get(_RESOURCES) or self._resources()
        return offers

    async def recall(self, locked: dict[str, Definition]) -> None:
        settings, self._names, self.is_seen = self.settings, list(locked), True
        for key, definition in locked.items():
            if "inputSchema" in definition:
                if settings.serves_tool(key):
                    self.offers[key] = await self._tool(Tool.model_validate(definition))
            elif key == _RESOURCES:
                self.offers |= {key: self._resources()} if settings.serves_resources else {}
            elif settings.serves_prompt(definition.get("name", "")):
                self.offers[key] = self._prompt(definition)

    async def _prompts(self) -> list[Definition]:
        """If it cannot list them, they stay as last seen, and its tools are still served."""
        try:
            async with asyncio.timeout(_PROMPTS_WITHIN_S):
                self._last_prompts = await self._client.listed("prompts")
        except (AdapterError, ValueError, TimeoutError) as error:
            log.debug("%s did not list its prompts: %s", self.name, type(error).__name__)
        return self._last_prompts

    def _has_resources(self) -> bool:
        return self._client.server_capabilities.resources is not None

    def _known(self, key: str, definition: Definition) -> Offer | None:
        """A new spec would tell every client that the list has changed."""
        known = self.offers.get(key)
        return known if known is not None and is_same(known.definition, definition) else None

    def _unusable(self, definition: Definition, error: ToolDefinitionError) -> Offer:
        return Offer(definition, None, self._secrets.masked("; ".join(error.problems)))

    async def _tool(self, tool: Tool) -> Offer:
        whole = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
        if known := self._known(tool.name, definition := self._secrets.masked(whole)):
            return known
        try:
            (spec,) = await import_mcp(Registry(), self._client, pinned=[tool], **self._options)
        except ToolDefinitionError as error:
            return self._unusable(definition, error)
        is_confirmed = self.settings.confirms(tool.name)
        return Offer(definition, replace(spec, confirm=True) if is_confirmed else spec)

    def _prompt(self, prompt: Definition) -> Offer:
        name, options = prompt["name"], self._options
        if known := self._known(f"prompt:{name}", definition := self._secrets.masked(prompt)):
            return known
        try:
            spec = relayed_prompt(
                self._client,
                prompt,
                name=f"{self.name}__prompt_{name}",
                served_as=options["prefix"] + name,
                tags=options["tags"],
                timeout=options["timeout"],
            )
        except ToolDefinitionError as error:
            return self._unusable(definition, error)
        return Offer(definition, spec)

    def _resources(self) -> Offer:
        """They come and go, so the lock holds only that they are served."""
        spec = relayed_resources(
            self._client,
            name=f"{self.name}__resources",
            label=self.name,
            tags=self._options["tags"],
            timeout=self._options["timeout"],
        )
        return Offer({"description": "Callers may list and read all its resources."}, spec)

    def served_name(self, key: str) -> str:
        if (offer := self.offers.get(key)) and offer.spec:  # an odd name has been rewritten
            return offer.spec.name
        if key == _RESOURCES:
            return f"{self.name}__resources"
        is_prompt = key.startswith("prompt:")
        return f"{self.name}__prompt_{key[7:]}" if is_prompt else self._options["prefix"] + key

    def missing(self) -> list[str]:
        absent = (name for name in self._only or () if name not in self._names)
        return [f"it has no tool {name!r}{suggestion(name, self._names)}" for name in absent]

    async def _is_idle(self) -> bool | None:
        return not self._client.is_busy or None

    async def close(self) -> None:
        try:
            if self.is_retired:  # a reload drops no call
                await asyncio.sleep(_ADMITTED_WITHIN_S)
                await wait_for(self._is_idle)
        finally:
            await self._client.__aexit__(None, None, None)


def _program(settings: McpServer, ancestors: str) -> StdioServerParameters:
    return StdioServerParameters(
        command=os.path.expanduser(settings.command or ""),  # noqa: PTH111 (Path drops a ./)
        args=settings.args,
        env=settings.environment | {ANCESTORS: ancestors},
        cwd=settings.cwd and Path(settings.cwd).expanduser(),
    )
