"""A file's source with its tools on a registry, and the patch that gets it there."""

from __future__ import annotations

import ast
import difflib
import io
import tokenize
from collections.abc import Sequence

from ._finding import Definition


def rewritten(source: bytes, tree: ast.Module, moved: Sequence[Definition]) -> bytes:
    """Each name stays bound to a tool of its framework, so the code that uses it is unchanged."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
    text = source.decode(encoding)
    lines, newline = io.StringIO(text, newline="").readlines(), "\r\n" if "\r\n" in text else "\n"
    names = _Names(tree)
    registry, top = names.free("registry"), names.imported("", "agent_adapter", "aa")
    edits: list[tuple[int, int, str]] = []
    for found in moved:
        function, decorator = found.function, found.decorator
        options = ", ".join(f"{key}={value}" for key, value in found.options.items())
        first = next(n for n in range(decorator.lineno - 1, -1, -1) if lines[n].startswith("@"))
        ours = f"@{registry}.tool({options})" if options else f"@{registry}.tool"
        edits.append((first, decorator.end_lineno or decorator.lineno, f"{ours}\n"))
        end = function.end_lineno or function.lineno
        closer = "" if lines[end - 1].endswith("\n") else "\n"
        edits.append((end, end, f"{closer}\n\n{_export(found, registry, names)}\n"))
    start = min(edit[0] for edit in edits)
    imports = (node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    after = max((end for node in imports if (end := node.end_lineno or 0) <= start), default=start)
    header = "".join(f"{line}\n" for line in names.imports.values())
    edits.insert(0, (after, after, f"\n{header}\n{registry} = {top}.Registry()\n"))
    edits.sort(key=lambda edit: edit[:2])
    for first, end, new in reversed(edits):
        lines[first:end] = [new.replace("\n", newline)]
    return "".join(lines).encode(encoding, "backslashreplace")


def _export(found: Definition, registry: str, names: _Names) -> str:
    module = f"agent_adapter.integrations.{found.framework.integration}"
    name = found.options.get("name", repr(found.function.name))
    tool = f"{names.imported(module, found.framework.export)}({registry}.get({name}))"
    if not found.agent:
        return f"{found.function.name} = {tool}"
    toolset, held = (
        names.imported("pydantic_ai", "FunctionToolset"),
        f"_{found.function.name}_tools",
    )
    return f"{held} = {toolset}([{tool}])\n{found.agent}.toolset(lambda ctx: {held})"


class _Names:
    """Names that the module does not use yet, and the imports that bind them."""

    def __init__(self, tree: ast.Module) -> None:
        self._taken = {
            str(getattr(node, field)).split(".")[0]
            for node in ast.walk(tree)
            for field in ("id", "name", "asname")
            if getattr(node, field, None)
        }
        self._bound: dict[tuple[str, str], str] = {}
        self.imports: dict[str, str] = {}

    def free(self, name: str) -> str:
        while name in self._taken:
            name = f"aa_{name}"
        self._taken.add(name)
        return name

    def imported(self, module: str, name: str, wanted: str = "") -> str:
        if (module, name) not in self._bound:
            local = self._bound[module, name] = self.free(wanted or name)
            statement = f"from {module} import {name}" if module else f"import {name}"
            self.imports[local] = statement + (f" as {local}" if local != name else "")
        return self._bound[module, name]


def patch(path: str, old: bytes, new: bytes) -> bytes:
    """A unified diff in the file's own bytes, which is what `git apply` compares."""
    label = path.encode("utf-8", "surrogateescape") + b"\t" * (" " in path)
    sides = (io.BytesIO(old).readlines(), io.BytesIO(new).readlines())
    lines = difflib.diff_bytes(difflib.unified_diff, *sides, b"a/" + label, b"b/" + label)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)
