"""Finding a document's operations, and the server of each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from agent_adapter.authoring import suggestion
from agent_adapter.errors import ConfigError

from ._documents import Document, Fault, part
from ._schemas import free_name
from ._swagger import upgraded

EFFECTS = {
    **dict.fromkeys(("get", "head", "options", "trace", "query"), "read"),
    **dict.fromkeys(("post", "put", "patch"), "write"),
    "delete": "destructive",
}
VARIABLE = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    method: str
    path: str
    node: dict[str, Any]
    path_item: dict[str, Any]

    @property
    def route(self) -> str:
        return f"{self.method.upper()} {self.path}"

    def description(self, document: Document) -> str:
        said = self.route
        for node in (self.path_item, self.node):
            texts = (document.text(node, key) for key in ("summary", "description"))
            said = "\n\n".join(dict.fromkeys(filter(None, texts))) or said
        # A tool's name is ASCII, so one in another script would be lost.
        named = "" if self.name.isascii() or self.name in said else f"{self.name}: "
        return named + said + "\n\nDeprecated." * (self.node.get("deprecated") is True)

    def server(self, document: Document) -> str:
        for node in (self.node, self.path_item, document.root):
            if servers := document.part(node, "servers", list):
                server = document.follow(servers[0], "a server")
                url = part(server, "url", str)
                for name, variable in document.part(server, "variables", dict).items():
                    if (default := document.follow(variable, name).get("default")) is not None:
                        url = url.replace(f"{{{name}}}", str(default))
                return url
        return ""


def select(document: Document, wanted: Iterable[str] | None) -> tuple[list[Operation], list[str]]:
    """The operations that `wanted` names, or all of them, and the faults met on the way."""
    found, problems = _find(document)
    if wanted is None:
        return found, problems
    if isinstance(wanted, str):
        raise ConfigError(f"operations must be a list, such as [{wanted!r}]")
    known = {key: operation for operation in found for key in (operation.name, operation.route)}
    names = list(wanted)
    if unknown := [f"{n!r}{suggestion(str(n), known)}" for n in names if n not in known]:
        skipped = "".join(f"\n  not read: {problem}" for problem in problems)
        raise ConfigError(f"{document.name} has no operation {', nor '.join(unknown)}{skipped}")
    return list({known[name].name: known[name] for name in names}.values()), []


def _find(document: Document) -> tuple[list[Operation], list[str]]:
    found: dict[str, Operation] = {}
    problems = []
    try:
        paths = document.part(document.root, "paths", dict)
    except Fault as fault:
        return [], [f"paths: {fault}"]
    for path, item in paths.items():
        if path.startswith("x-") or item is None:
            continue
        try:
            if not path.startswith("/"):
                raise Fault("a path must start with '/'")
            item = document.follow(item, "a path item")
        except Fault as fault:
            problems.append(f"{path}: {fault}")
            continue
        for key in (key for key in item if key.lower() in EFFECTS):
            try:
                operation = _operation(document, key.lower(), path, item, item[key])
                name = free_name(operation.name, found)
                found[name] = replace(operation, name=name)
            except Fault as fault:
                problems.append(f"{key.upper()} {path}: {fault}")
    return list(found.values()), problems


def _operation(
    document: Document, method: str, path: str, item: dict[str, Any], given: Any
) -> Operation:
    node = document.follow(given, "an operation")
    if document.is_swagger:
        node, item = upgraded(document, item, node), {}
    slug = "_".join([method, *re.findall(r"[^\W_]+", path)])
    return Operation(str(node.get("operationId") or slug).strip(), method, path, node, item)
