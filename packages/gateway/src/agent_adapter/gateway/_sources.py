"""The remote sources, and the tools that each offers now."""

from __future__ import annotations

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import StdioServerParameters
from mcp.types import Tool

from agent_adapter import Registry, ToolSpec
from agent_adapter.authoring import suggestion
from agent_adapter.cache import digest
from agent_adapter.errors import AdapterError, ConfigError, IntegrationError, ToolDefinitionError
from agent_adapter.integrations.mcp import (
    Relay,
    Upstream,
    import_mcp,
    list_mcp_tools,
    relayed_prompt,
    relayed_resources,
)
from agent_adapter.integrations.openapi import import_openapi
from agent_adapter.state import wait_for

from ._download import download, has_same_origin
from ._lock import Definition, is_same
from ._logins import SourceLogin, login_for
from ._secrets import Secrets
from ._settings import Api, McpServer, Remote, Settings, is_url

_ANSWER_WITHIN_S = 60.0
_MCP_CALL_WITHIN_S = 300.0
_MAX_SESSIONS = 1000
_SETTLE_S = 0.1
_ADMITTED_WITHIN_S = 10.0
"""How long a source that a reload has replaced waits for calls that are still being admitted."""
_RESOURCES = "resources:"
_ANCESTORS = "AA_GATEWAY_ANCESTORS"


@dataclass(frozen=True)
class Offer:
    definition: Definition
    spec: ToolSpec | None
    problem: str = ""
    """Why there is no spec."""


class Source(ABC):
    def __init__(
        self, name: str, settings: Remote, secrets: Secrets, login: SourceLogin | None
    ) -> None:
        self.login = login
        self.name, self.settings, self._secrets = name, settings, secrets
        self.address = digest(settings.address)
        """Where its calls go. An approval is for no other place."""
        self.is_seen = self.is_retired = False
        self._changed = asyncio.Event()
        self.offers: dict[str, Offer] = {}
        """As last seen, so a source that is down keeps its place in clients' lists."""
        self.problem = ""
        """Why the latest `refresh` failed."""
        self._only = settings.tools
        prefix = f"{name}_" if settings.prefix is None else settings.prefix
        self._options: dict[str, Any] = {"prefix": prefix, "tags": {name, *settings.tags}}
        if login is not None:
            self._options["tags"].add(login.tag)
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
            said = str(error) if isinstance(error, AdapterError) else type(error).__name__
            self.problem = self._secrets.masked(said)
        self.is_seen = True

    async def until_changed(self, most_s: float) -> None:
        await asyncio.sleep(_SETTLE_S)  # a burst of changes is looked at once
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), most_s - _SETTLE_S)
        self._changed.clear()

    async def recall(self, locked: dict[str, Definition]) -> None:
        """Like `refresh`, but it starts no program: the lock has what one would say."""
        await self.refresh()

    def is_as_locked(self, tool: str, locked: Definition | None) -> bool:
        # The lock can be older than the variable that now holds one of its values.
        return is_same(self._secrets.masked(locked), self.offers[tool].definition)

    def missing(self) -> list[str]:
        """A line for each name under `tools` that the source does not have."""
        return []

    @abstractmethod
    async def _fetch(self) -> dict[str, Offer]: ...

    @abstractmethod
    async def close(self) -> None: ...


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
        for prompt in await self._client.listed("prompts"):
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
        return Offer(definition, spec)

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
        env=settings.environment | {_ANCESTORS: ancestors},
        cwd=settings.cwd and Path(settings.cwd).expanduser(),
    )


class ApiSource(Source):
    def __init__(
        self, name: str, settings: Api, secrets: Secrets, login: SourceLogin | None
    ) -> None:
        super().__init__(name, settings, secrets, login)
        self._settings = settings
        self._written_at: int | None = None
        self._text, self._etag = "", ""

    async def _fetch(self) -> dict[str, Offer]:
        api = self._settings
        if not is_url(api.document):
            return await asyncio.to_thread(self._read)
        headers = api.headers if has_same_origin(api.document, api.base_url) else {}
        text, etag = await download(api.document, headers, self._etag) or (self._text, self._etag)
        offers = self.offers
        if not self._text or text != self._text:
            # Without a line end it could be taken for a path.
            offers = await asyncio.to_thread(self._imported, f"{text}\n")
        self._text, self._etag = text, etag
        return offers

    def _read(self) -> dict[str, Offer]:
        path = Path(self._settings.document).expanduser()
        if not path.is_file():
            raise ConfigError(f"there is no file {path}")
        if (written_at := path.stat().st_mtime_ns) == self._written_at:
            return self.offers
        offers, self._written_at = self._imported(path), written_at
        return offers

    def _imported(self, document: Path | str) -> dict[str, Offer]:
        try:
            specs = import_openapi(
                Registry(),
                document,
                base_url=self._settings.base_url,
                headers=self._settings.headers,
                credentials=self.login.for_api if self.login else None,
                operations=self._only,
                **self._options,
            )
        except ToolDefinitionError as error:
            fix = "mend these operations, or leave them out with `tools`"
            raise ConfigError(f"{fix}: {'; '.join(error.problems)}") from error
        return {spec.name: Offer(self._secrets.masked(_operation(spec)), spec) for spec in specs}

    async def close(self) -> None:
        """Its HTTP clients end with their event loop."""


def _operation(spec: ToolSpec) -> Definition:
    route = vars(spec.func)["route"]
    return {"route": route, "description": spec.description, "inputSchema": spec.parameters}


def sources_in(
    settings: Settings, lock: Path, known: Sequence[Source] = (), relay: Relay | None = None
) -> list[Source]:
    """Those of `known` whose settings have not changed are kept, with their connections."""
    # A pasted file can list this gateway too, and then each process would start another.
    above, own = os.environ.get(_ANCESTORS, "").splitlines(), str(lock.resolve())
    if own in above:
        raise ConfigError("this gateway is one of its own sources: take it out of mcpServers")
    secrets, ancestors = settings.secrets, "\n".join([*above, own])
    sources = [
        *(
            McpSource(name, it, secrets, ancestors, relay, login_for(name, it, settings))
            for name, it in settings.mcp_servers.items()
        ),
        *(
            ApiSource(name, it, secrets, login_for(name, it, settings))
            for name, it in settings.openapi.items()
        ),
    ]
    kept = {source.name: source for source in known}
    return [
        old if (old := kept.get(new.name)) and old.settings == new.settings else new
        for new in sources
    ]
