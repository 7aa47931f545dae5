"""Which upstream has a resource. A URI is never tried on one that has given no sign of it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from mcp import MCPError
from mcp.types import INVALID_PARAMS

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.authoring import log_failure

from .._results import Wire
from .reads import RemoteResources

_LIST_WITHIN_S = 10.0
_KEYS = {"resources": "uri", "resourceTemplates": "uriTemplate"}
_log = logging.getLogger("agent_adapter.mcp")


class Found(NamedTuple):
    spec: ToolSpec
    remote: RemoteResources
    uri: str
    prefix: str
    """What goes before that URI, for the client."""


def _remote(spec: ToolSpec) -> RemoteResources:
    assert isinstance(spec.func, RemoteResources)
    return spec.func


def _prefix(spec: ToolSpec) -> str:
    return f"relay://{quote(_remote(spec).label, safe='')}/"


async def listed(specs: Sequence[ToolSpec], kind: str, ctx: ToolContext) -> list[Wire]:
    key, items = _KEYS[kind], dict[str, Wire]()
    lists = await asyncio.gather(*(_list(_remote(spec), kind, ctx) for spec in specs))
    for spec, own in zip(specs, lists, strict=True):
        earlier = set(items)
        for item in own:
            is_taken = item[key] in earlier or item[key].startswith("relay://")
            uri = _prefix(spec) * is_taken + item[key]
            items[uri] = item | {key: uri}
    return list(items.values())


async def _list(remote: RemoteResources, kind: str, ctx: ToolContext) -> list[Wire]:
    try:
        items = await asyncio.wait_for(remote.upstream.listed(kind, ctx), _LIST_WITHIN_S)
    except Exception as error:  # the other servers' are still worth having
        log_failure(_log, f"listing the {kind} of {remote.label}", error)
        return []
    remote.listed.add(kind)
    if kind == "resources":
        remote.uris = frozenset(item["uri"] for item in items)
    else:
        remote.templates = tuple(item["uriTemplate"] for item in items)
    return items


async def find(specs: Sequence[ToolSpec], uri: str, ctx: ToolContext, *, is_only: bool) -> Found:
    """`specs` are those that the caller may see; `is_only` if just one server has resources."""
    for spec in specs:
        if uri.startswith(prefix := _prefix(spec)):
            return Found(spec, _remote(spec), uri.removeprefix(prefix), prefix)
    found = specs[0] if specs and is_only else None
    if found is None and all(_remote(spec).listed == _KEYS.keys() for spec in specs):
        found = _claimant(specs, uri, ctx.owner)
    if found is None:
        await asyncio.gather(*(listed(specs, kind, ctx) for kind in _KEYS))
        found = _claimant(specs, uri, ctx.owner) or _of_its_scheme(specs, uri)
    if found is None:
        raise MCPError(INVALID_PARAMS, "Resource not found", {"uri": uri})
    return Found(found, _remote(found), uri, "")


def _claimant(specs: Sequence[ToolSpec], uri: str, owner: str) -> ToolSpec | None:
    def fit(spec: ToolSpec) -> int:
        remote = _remote(spec)
        if uri in remote.uris:
            return len(uri) + 2
        if (owner, uri) in remote.upstream.links:
            return len(uri) + 1
        starts = (template.partition("{")[0] for template in remote.templates)
        return max((len(start) for start in starts if uri.startswith(start)), default=0)

    best = max(specs, key=fit, default=None)
    return best if best is not None and fit(best) else None


def _of_its_scheme(specs: Sequence[ToolSpec], uri: str) -> ToolSpec | None:
    scheme = f"{uri.partition(':')[0]}:"
    users = [
        spec
        for spec in specs
        if any(
            known.startswith(scheme) for known in (*_remote(spec).uris, *_remote(spec).templates)
        )
    ]
    return users[0] if len(users) == 1 else None
