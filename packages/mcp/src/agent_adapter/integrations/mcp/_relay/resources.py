"""Which upstream has a resource. A URI is never tried on one that has given no sign of it."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote, unquote

from mcp import MCPError
from mcp.types import INVALID_PARAMS

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.authoring import log_failure

from .._results import Wire
from .reads import RemoteResources

_LIST_WITHIN_S = 10.0
_MOST_LISTS, _COMPARED = 2000, 8
_DOT_SEGMENT = re.compile(r"(^|[:/\\])\.\.?([/\\]|$)")
_ODD_SPELLING = re.compile(
    r"[\x00-\x1f]|^ | $|%(3[0-9]|[46][1-9a-fA-F]|[57][0-9aA])|^[a-z0-9+.-]*[A-Z][\w+.-]*:"
)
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


def named_by(uri: str, specs: Sequence[ToolSpec]) -> list[ToolSpec]:
    return [spec for spec in specs if uri.startswith(_prefix(spec))]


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
    names, known = frozenset(item[_KEYS[kind]] for item in items), remote.listed
    known.pop((ctx.owner, kind), None)
    # Most callers are told the same, and can share one copy.
    recent = islice(reversed(known.values()), _COMPARED)
    known[ctx.owner, kind] = next((it for it in recent if it == names), names)
    if len(known) > _MOST_LISTS:
        known.popitem(last=False)
    return items


def _known(spec: ToolSpec, owner: str) -> list[frozenset[str]]:
    """Its URIs and its templates. What it has told another caller decides nothing."""
    return [_remote(spec).listed.get((owner, kind), frozenset()) for kind in _KEYS]


async def find(specs: Sequence[ToolSpec], uri: str, ctx: ToolContext, *, is_only: bool) -> Found:
    """`specs` are those that the caller may see; `is_only` if just one server has resources."""
    found = await _find(specs, uri, ctx, is_only)
    if _is_ambiguous(found.uri) and (ctx.owner, found.uri) not in found.remote.upstream.links:
        await asyncio.gather(*(listed([found.spec], kind, ctx) for kind in _KEYS))
        uris, templates = _known(found.spec, ctx.owner)
        starts = (template.partition("{")[0] for template in templates)
        own = max((start for start in starts if found.uri.startswith(start)), key=len, default="")
        if found.uri not in uris and (not own or _is_ambiguous("/" + found.uri[len(own) :])):
            fix = "write the URI as the server lists it, with no . or .. and no needless % escapes"
            raise MCPError(INVALID_PARAMS, fix, {"uri": uri})
    return found


def _is_ambiguous(uri: str) -> bool:
    """Whether a server may take it for another URI than the policy does."""
    path = unquote(re.split("[?#]", uri)[0])
    return bool(_ODD_SPELLING.search(uri) or _DOT_SEGMENT.search(path))


async def _find(specs: Sequence[ToolSpec], uri: str, ctx: ToolContext, is_only: bool) -> Found:
    for spec in named_by(uri, specs):
        return Found(spec, _remote(spec), uri.removeprefix(prefix := _prefix(spec)), prefix)
    found = specs[0] if specs and is_only else None
    if found is None and all(
        (ctx.owner, kind) in _remote(spec).listed for spec in specs for kind in _KEYS
    ):
        found = _claimant(specs, uri, ctx.owner)
    if found is None:
        await asyncio.gather(*(listed(specs, kind, ctx) for kind in _KEYS))
        found = _claimant(specs, uri, ctx.owner) or _of_its_scheme(specs, uri, ctx.owner)
    if found is None:
        raise MCPError(INVALID_PARAMS, "Resource not found", {"uri": uri})
    return Found(found, _remote(found), uri, "")


def _claimant(specs: Sequence[ToolSpec], uri: str, owner: str) -> ToolSpec | None:
    def fit(spec: ToolSpec) -> int:
        uris, templates = _known(spec, owner)
        if uri in uris:
            return len(uri) + 2
        if (owner, uri) in _remote(spec).upstream.links:
            return len(uri) + 1
        starts = (template.partition("{")[0] for template in templates)
        return max((len(start) for start in starts if uri.startswith(start)), default=0)

    best = max(specs, key=fit, default=None)
    return best if best is not None and fit(best) else None


def _of_its_scheme(specs: Sequence[ToolSpec], uri: str, owner: str) -> ToolSpec | None:
    scheme = f"{uri.partition(':')[0]}:"
    users = [
        spec
        for spec in specs
        if any(known.startswith(scheme) for names in _known(spec, owner) for known in names)
    ]
    return users[0] if len(users) == 1 else None
