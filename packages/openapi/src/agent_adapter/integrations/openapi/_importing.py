"""From a document to registered tools."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import httpx
from pydantic import SecretStr

from agent_adapter import Registry, ToolSpec, spec_from_schema
from agent_adapter.authoring import (
    checks_types,
    printable,
    require_amount,
    require_count,
    require_type,
    suggestion,
    to_jsonable,
)
from agent_adapter.errors import ConfigError, ToolDefinitionError
from agent_adapter.files import MAX_DOCUMENT_BYTES
from agent_adapter.schema import safe_name

from ._arguments import Arguments, Supplied
from ._auth import Auth, Credentials, HeaderAuth, QueryAuth, header_value
from ._bodies import is_json
from ._calling import CONTEXT, Api, Endpoint
from ._clients import default_client
from ._documents import Document, Fault, part
from ._operations import EFFECTS, Operation, select
from ._schemas import Schemas

if TYPE_CHECKING:
    from agent_adapter.authoring import OperationOptions

_log = logging.getLogger("agent_adapter.openapi")


@checks_types
def import_openapi(
    registry: Registry,
    spec: Mapping[str, Any] | str | PathLike[str],
    *,
    base_url: str | None = None,
    auth: Auth | None = None,
    headers: Mapping[str, str] | None = None,
    operations: Iterable[str] | None = None,
    prefix: str = "",
    timeout: float = 30.0,
    client_factory: Callable[..., Any] | None = None,
    credentials: Credentials | None = None,
    max_response_bytes: int = 10 * 1024 * 1024,
    max_document_bytes: int = MAX_DOCUMENT_BYTES,
    ref_folder: str | PathLike[str] | None = None,
    **policy: Unpack[OperationOptions],
) -> list[ToolSpec]:
    """Register a tool for each operation of a document.

    An operation that cannot be used is left out with a warning, unless `operations` names it.

    Args:
        registry: Gets the tools.
        spec: The document: its path, its JSON or YAML text, or its data.
        base_url: Takes the place of the document's `servers`.
        auth: Signs every request.
        headers: Go with every request; a parameter of such a name is not shown to the model.
        operations: Those to import, by `operationId` or as "GET /pets"; None is all.
        prefix: Goes before each tool's name.
        timeout: Seconds for a whole call.
        client_factory: Makes a new `httpx.AsyncClient`; each caller gets one.
        credentials: Gets each call's `ToolContext`, and returns that user's `Auth` or headers, or
            None to refuse the call; sync or async.
        max_response_bytes: The most of a response to read, once it is decompressed.
        max_document_bytes: The largest document, with its other files and its YAML aliases.
        ref_folder: Where a `$ref` may lead; by default, the document's own folder.
        **policy: Fields of `ToolSpec`, such as `confirm` or `tags`. `cache_ttl` reaches only the
            operations that read, and each item of `fixed` those that have that argument.

    Raises:
        ToolDefinitionError: The document, or an operation that was asked for, cannot be used.
        ConfigError: A setting is invalid.
    """
    require_type("registry", registry, Registry)
    require_type("prefix", prefix, str)
    require_amount("timeout", timeout)
    _check_settings(base_url, auth, credentials, policy)
    api = Api(
        auth,
        credentials,
        {name: header_value(name, value) for name, value in (headers or {}).items()},
        client_factory or default_client,
        require_count("max_response_bytes", max_response_bytes),
    )
    folder = None if ref_folder is None else Path(ref_folder)
    document = Document(spec, require_count("max_document_bytes", max_document_bytes), folder)
    chosen, problems = select(document, operations)
    importer = _Importer(document, api, base_url, prefix, {**policy, "timeout": timeout})
    specs = []
    faulty: dict[str, list[str]] = {}
    for operation in chosen:
        try:
            specs.append(importer.tool(operation))
        except (Fault, ToolDefinitionError, RecursionError) as error:
            said = "a schema is nested too deeply" if isinstance(error, RecursionError) else error
            for problem in getattr(error, "problems", None) or [str(said)]:
                faulty.setdefault(problem, []).append(operation.name)
    for problem, (first, *others) in faulty.items():
        problems.append(f"{first}{f' and {len(others)} more' if others else ''}: {problem}")
    if problems and (operations is not None or not specs):
        raise ToolDefinitionError(
            f"cannot import {document.name}; mend these, or leave them out with operations=",
            problems=map(printable, problems),
        )
    for problem in problems:
        _log.warning("left out of %s: %s", document.name, printable(problem))
    for name in policy.get("fixed") or ():
        if name not in importer.argument_names:
            hint = suggestion(name, importer.argument_names)
            raise ConfigError(f"fixed names {name!r}, an argument of no imported operation{hint}")
    return registry.add_many(specs)


def _check_settings(base_url: Any, auth: Any, credentials: Any, policy: Mapping[str, Any]) -> None:
    if base_url is not None and not _is_address(base_url):
        raise ConfigError(
            "base_url must be like 'https://api.example.com/v1', with no query and no password"
        )
    if auth is not None and not isinstance(auth, Auth):
        raise ConfigError(
            f"auth must be an Auth such as BearerAuth(token), got {type(auth).__name__}; "
            "a function of the ToolContext goes in credentials="
        )
    if credentials is not None and policy.get("cache_scope") == "global":
        raise ConfigError(
            "cache_scope='global' would give one user what another's credentials fetched; "
            "with credentials=, use 'run' or 'thread'"
        )
    if not isinstance(policy.get("fixed") or {}, Mapping):
        raise ConfigError("fixed must be a mapping of argument names to values")


def _is_address(text: Any) -> bool:
    with suppress(httpx.InvalidURL, TypeError):
        url = httpx.URL(text)
        is_bare = not (url.userinfo or {"?", "#", "{"} & set(str(text)))
        return url.scheme in ("http", "https") and bool(url.host) and is_bare
    return False


def _sendable(value: Any) -> Any:
    return value.get_secret_value() if isinstance(value, SecretStr) else to_jsonable(value)


class _Importer:
    def __init__(
        self,
        document: Document,
        api: Api,
        base_url: str | None,
        prefix: str,
        policy: Mapping[str, Any],
    ) -> None:
        self._document, self._api, self._schemas = document, api, Schemas(document)
        self._base_url, self._prefix, self._policy = base_url, prefix, policy
        self.argument_names: set[str] = set()
        self._supplied: Supplied = {("header", name.lower()) for name in api.headers}
        if isinstance(api.auth, HeaderAuth):
            self._supplied.add(("header", api.auth.name.lower()))
        elif isinstance(api.auth, QueryAuth):
            self._supplied.add(("query", api.auth.name))

    def tool(self, operation: Operation) -> ToolSpec:
        if not _is_address(server := self._base_url or operation.server(self._document)):
            raise Fault("the document gives no full address under 'servers'; pass base_url=")
        layout = Arguments(operation, self._document, self._schemas, self._supplied)
        self.argument_names.update(names := layout.schema["properties"])
        options = {"effects": EFFECTS[operation.method], **self._policy}
        reads = options["effects"] == "read"
        options.setdefault("parallel_safe", reads)
        options["fixed"] = {
            k: _sendable(v) for k, v in (options.get("fixed") or {}).items() if k in names
        }
        if not reads:
            options.pop("cache_ttl", None)
        name = self._prefix + operation.name
        endpoint = Endpoint(
            self._api,
            operation,
            layout,
            tool=safe_name(name),
            server=str(server).rstrip("/"),
            accept=self._accept(operation),
            fixed=options["fixed"],
            is_repeatable=reads or options.get("idempotent") is True,
        )
        about = operation.description(self._document)
        return spec_from_schema(
            name, about, layout.schema, endpoint, context_param=CONTEXT, **options
        )

    def _accept(self, operation: Operation) -> str:
        offered: list[str] = []
        with suppress(Fault):  # a call does not need its responses' description
            for status, response in self._document.part(operation.node, "responses", dict).items():
                if status.startswith("2"):
                    offered += part(self._document.follow(response, status), "content", dict)
        preferred = [name for name in offered if is_json(name)] or offered
        return ", ".join(dict.fromkeys(preferred)) or "application/json, */*;q=0.8"
