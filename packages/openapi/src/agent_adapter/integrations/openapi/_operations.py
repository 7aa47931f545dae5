"""Finding a document's operations, and the server of each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from agent_adapter.authoring import suggestion
from agent_adapter.errors import ConfigError

from ._documents import Document, Fault, part
from ._schemas import free_name

EFFECTS = {
    **dict.fromkeys(("get", "head", "options", "trace"), "read"),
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

    @property
    def description(self) -> str:
        for node in (self.node, self.path_item):
            texts = (str(node.get(key) or "").strip() for key in ("summary", "description"))
            if said := "\n\n".join(dict.fromkeys(filter(None, texts))):
                return said + ("\n\nDeprecated." if self.node.get("deprecated") is True else "")
        return self.route

    def server(self, document: Document) -> str:
        for node in (self.node, self.path_item, document.root):
            if servers := part(node, "servers", list):
                server = document.follow(servers[0], "a server")
                url = part(server, "url", str)
                for name, variable in part(server, "variables", dict).items():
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
    for path, item in document.root["paths"].items():
        if path.startswith("x-") or item is None:
            continue
        try:
            if not path.startswith("/"):
                raise Fault("a path must start with '/'")
            item = document.follow(item, "a path item")
            for key in item:
                if (method := key.lower()) in EFFECTS:
                    node = part(item, key, dict)
                    slug = "_".join([method, *re.findall(r"[A-Za-z0-9]+", path)])
                    name = free_name(str(node.get("operationId") or slug).strip(), found)
                    found[name] = Operation(name, method, path, node, item)
        except Fault as fault:
            problems.append(f"{path}: {fault}")
    return list(found.values()), problems
