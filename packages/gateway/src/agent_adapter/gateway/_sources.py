"""An OpenAPI document as a source, and all the sources that a file lists."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from agent_adapter import Registry, ToolSpec
from agent_adapter.errors import ConfigError, ToolDefinitionError
from agent_adapter.integrations.mcp import (
    Relay,
)
from agent_adapter.integrations.openapi import import_openapi

from ._download import download, has_same_origin
from ._fields import is_url
from ._lock import Definition
from ._logins import SourceLogin, login_for
from ._mcp_source import ANCESTORS, McpSource
from ._secrets import Secrets
from ._settings import Settings
from ._source import Offer, Source
from ._source_settings import Api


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
    above, own = os.environ.get(ANCESTORS, "").splitlines(), str(lock.resolve())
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
