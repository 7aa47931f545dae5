"""The remote sources, and the tools that each offers now."""

from __future__ import annotations

import asyncio
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import StdioServerParameters
from mcp.types import Tool

from agent_adapter import Registry, ToolSpec
from agent_adapter.authoring import suggestion
from agent_adapter.errors import AdapterError, ConfigError, IntegrationError, ToolDefinitionError
from agent_adapter.integrations.mcp import import_mcp, list_mcp_tools, mcp_client
from agent_adapter.integrations.openapi import import_openapi

from ._lock import Definition, is_same
from ._settings import Api, McpServer, Remote, Settings

_ANSWER_WITHIN_S = 60.0


@dataclass(frozen=True)
class Offer:
    definition: Definition
    spec: ToolSpec | None
    problem: str = ""
    """Why there is no spec."""


class Source(ABC):
    def __init__(self, name: str, settings: Remote) -> None:
        self.name = name
        self.offers: dict[str, Offer] = {}
        """As last seen, so a source that is down keeps its place in clients' lists."""
        self.problem = ""
        """Why the latest `refresh` failed."""
        self._only = settings.tools
        prefix = f"{name}_" if settings.prefix is None else settings.prefix
        self._options: dict[str, Any] = {"prefix": prefix, "tags": {name, *settings.tags}}
        if settings.timeout_s is not None:
            self._options["timeout"] = settings.timeout_s

    async def refresh(self) -> None:
        """Look again. Whatever goes wrong stays with this source, as its `problem`."""
        try:
            async with asyncio.timeout(_ANSWER_WITHIN_S):
                self.offers, self.problem = await self._fetch(), ""
        except TimeoutError:
            self.problem = f"it gave no answer in {_ANSWER_WITHIN_S:.0f} s"
        except Exception as error:
            # Another library's message can hold a URL or a header, and so a secret.
            self.problem = str(error) if isinstance(error, AdapterError) else type(error).__name__

    def missing(self) -> list[str]:
        """A line for each name under `tools` that the source does not have."""
        return []

    @abstractmethod
    async def _fetch(self) -> dict[str, Offer]: ...

    @abstractmethod
    async def close(self) -> None: ...


class McpSource(Source):
    def __init__(self, name: str, settings: McpServer) -> None:
        super().__init__(name, settings)
        self._is_open = False
        self._names: list[str] = []
        if settings.command is None:
            self._client = mcp_client(settings.url, headers=settings.headers or None)
        else:
            program = StdioServerParameters(
                command=os.path.expanduser(settings.command),  # noqa: PTH111 (Path drops a ./)
                args=settings.args,
                env=settings.env,
                cwd=settings.cwd and Path(settings.cwd).expanduser(),
            )
            self._client = mcp_client(program)

    async def _fetch(self) -> dict[str, Offer]:
        if not self._is_open:
            try:
                await self._client.__aenter__()
            except IntegrationError as error:
                raise IntegrationError(f"{error}; check its command or url") from error
            self._is_open = True
        tools = await list_mcp_tools(self._client)
        self._names = list(tools)
        wanted = (tool for name, tool in tools.items() if self._only is None or name in self._only)
        return {tool.name: await self._offer(tool) for tool in wanted}

    async def _offer(self, tool: Tool) -> Offer:
        definition = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
        known = self.offers.get(tool.name)
        if known is not None and is_same(known.definition, definition):
            return known  # a new spec would tell every client that the list has changed
        try:
            (spec,) = await import_mcp(Registry(), self._client, pinned=[tool], **self._options)
        except ToolDefinitionError as error:
            return Offer(definition, None, "; ".join(error.problems))
        return Offer(definition, spec)

    def missing(self) -> list[str]:
        absent = (name for name in self._only or () if name not in self._names)
        return [f"it has no tool {name!r}{suggestion(name, self._names)}" for name in absent]

    async def close(self) -> None:
        await self._client.__aexit__(None, None, None)


class ApiSource(Source):
    def __init__(self, name: str, settings: Api) -> None:
        super().__init__(name, settings)
        if "://" in settings.document:
            raise ConfigError(f"openapi.{name}.document is a URL: download it, and name the file")
        self._settings = settings
        self._written_at: int | None = None

    async def _fetch(self) -> dict[str, Offer]:
        return await asyncio.to_thread(self._read)

    def _read(self) -> dict[str, Offer]:
        path = Path(self._settings.document).expanduser()
        if not path.is_file():
            raise ConfigError(f"there is no file {path}")
        if (written_at := path.stat().st_mtime_ns) == self._written_at:
            return self.offers
        specs = import_openapi(
            Registry(),
            path,
            base_url=self._settings.base_url,
            headers=self._settings.headers,
            operations=self._only,
            **self._options,
        )
        self._written_at = written_at
        return {spec.name: Offer(_operation(spec), spec) for spec in specs}

    async def close(self) -> None:
        """Its HTTP clients end with their event loop."""


def _operation(spec: ToolSpec) -> Definition:
    route = vars(spec.func)["route"]
    return {"route": route, "description": spec.description, "inputSchema": spec.parameters}


def sources_in(settings: Settings) -> list[Source]:
    servers = [McpSource(name, server) for name, server in settings.mcp_servers.items()]
    return [*servers, *(ApiSource(name, api) for name, api in settings.openapi.items())]
