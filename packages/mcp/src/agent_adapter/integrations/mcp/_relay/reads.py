"""An upstream's prompts and resources as specs, so that reading one is a call like any other."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mcp import MCPError

from agent_adapter import ToolContext, ToolSpec, spec_from_schema
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ToolError

from .._remote import CONTEXT, failure_of
from .._results import Wire
from .._tools import RELAYED
from .._transports import is_ours
from .media import without_media
from .peer import Peer
from .upstream import Upstream

_RESOURCE = {
    "type": "object",
    "properties": {"uri": {"type": "string"}, "subscribe": {"type": "boolean"}},
    "required": ["uri"],
}


@dataclass(eq=False, repr=False)
class RemotePrompt:
    upstream: Upstream
    definition: Wire
    served_as: str

    async def __call__(self, /, **arguments: Any) -> Wire:
        ctx = arguments.pop(CONTEXT)
        params = {"name": self.definition["name"], "arguments": arguments}
        return await _read(self.upstream, "prompts/get", params, ctx)


@dataclass(eq=False, repr=False)
class RemoteResources:
    upstream: Upstream
    label: str
    listed: OrderedDict[tuple[str, str], frozenset[str]] = field(default_factory=OrderedDict)
    """The URIs or the templates that it last listed, by caller and by kind of list."""

    async def __call__(self, /, **arguments: Any) -> Wire:
        if arguments.get("subscribe"):  # the call only asks whether this caller may
            return {}
        params = {"uri": arguments["uri"]}
        return await _read(self.upstream, "resources/read", params, arguments[CONTEXT])


@checks_types
def relayed_prompt(
    upstream: Upstream,
    definition: Mapping[str, Any],
    *,
    name: str,
    served_as: str,
    tags: Iterable[str] = (),
    timeout: float | None = None,
) -> ToolSpec:
    """A spec of the kind "prompt", which a server with a relay serves as a prompt.

    Args:
        upstream: The server that has it.
        definition: An item of `upstream.listed("prompts")`.
        name: Its name for the policy and in events.
        served_as: Its name for clients.
        tags: As for a tool.
        timeout: As for a tool.

    Raises:
        ToolDefinitionError: If no spec can be made of it.
    """
    arguments = definition.get("arguments") or ()
    schema = {
        "type": "object",
        "properties": {it["name"]: {"type": "string"} for it in arguments},
        "required": [it["name"] for it in arguments if it.get("required")],
    }
    about = (definition.get("description") or "").strip() or served_as
    remote = RemotePrompt(upstream, dict(definition), served_as)
    return _spec(name, about, schema, remote, "prompt", tags, timeout)


@checks_types
def relayed_resources(
    upstream: Upstream,
    *,
    name: str,
    label: str,
    tags: Iterable[str] = (),
    timeout: float | None = None,
) -> ToolSpec:
    """A spec of the kind "resource", by which a server with a relay serves all its resources.

    Its arguments are `uri`, and `subscribe` for a subscription.

    Args:
        upstream: The server that has them.
        name: Its name for the policy and in events.
        label: Where two servers have one URI, that of the later `name` is `relay://LABEL/URI`.
        tags: As for a tool.
        timeout: As for a tool.
    """
    remote = RemoteResources(upstream, label)
    return _spec(name, f"Read a resource of {label}.", _RESOURCE, remote, "resource", tags, timeout)


def _spec(
    name: str,
    about: str,
    schema: Wire,
    remote: Any,
    kind: str,
    tags: Iterable[str],
    timeout: float | None,
) -> ToolSpec:
    options: Wire = {"kind": kind, "tags": tags, "timeout": timeout, "targets": {RELAYED}}
    return spec_from_schema(
        name, about, schema, remote, context_param=CONTEXT, effects="read", **options
    )


async def _read(upstream: Upstream, method: str, params: Wire, ctx: ToolContext) -> Wire:
    peer = Peer.of(ctx)
    try:
        result = await upstream.request(method, params, ctx)
    except MCPError as error:
        failure = failure_of(error, params.get("name", ""))
        if peer is not None and isinstance(failure, ToolError) and not is_ours(error):
            peer.keep(failure, error)
        raise failure from error
    return without_media(result, [] if peer is None else peer.media)
