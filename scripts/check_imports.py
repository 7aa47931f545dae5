"""Check that imports point towards core and never in a circle, and use only what is declared.

import-linter cannot see a namespace package, so it runs on a copy of core that is an ordinary one.
"""

from __future__ import annotations

import ast
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from workspace import ROOT, distributions, merge_sources, with_siblings

PACKAGE = "agent_adapter"


def modules_by_distribution(root: Path) -> dict[str, dict[str, Path]]:
    found: dict[str, dict[str, Path]] = {}
    for source in sorted(package.parent for package in root.glob(f"packages/*/src/{PACKAGE}")):
        files = sorted(source.rglob("*.py"))
        names = [".".join(file.relative_to(source).with_suffix("").parts) for file in files]
        modules = [name.removesuffix(".__init__") for name in names]
        found[source.parent.name] = dict(zip(modules, files, strict=True))
    return found


@cache
def tree_of(file: Path) -> ast.Module:
    return ast.parse(file.read_text("utf-8"))


def origin_of(module: str, file: Path, node: ast.ImportFrom) -> str:
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    base = package.rsplit(".", node.level - 1)[0] if node.level else ""
    return ".".join(filter(None, [base, node.module]))


def reexports_in(files: dict[str, Path]) -> dict[str, str]:
    """Each name that a package hands on, lazily or not, and where it gets it from."""
    return {
        f"{module}.{alias.asname or alias.name}": f"{origin_of(module, file, node)}.{alias.name}"
        for module, file in files.items()
        if file.name == "__init__.py"
        for node in ast.walk(tree_of(file))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


def source_of(name: str, reexports: dict[str, str]) -> str:
    while reexports.get(name, name) != name:
        name = reexports[name]
    return name


def _imports(module: str, file: Path) -> Iterator[str]:
    """Each name that the file imports when it runs, or reads from `aa`, in full."""
    pending: list[ast.AST] = [tree_of(file)]
    for node in pending:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{origin_of(module, file, node)}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "aa":
            yield f"{PACKAGE}.{node.attr}"
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            pending += node.orelse
        else:
            pending += ast.iter_child_nodes(node)


def boundary_faults(root: Path) -> Iterator[str]:
    """Imports of another distribution that is not declared, or of its private names."""
    owners: dict[str, str] = {}
    modules = modules_by_distribution(root)
    for name, files in modules.items():
        yield from (f"{m} is in both {owners[m]} and {name}" for m in files if m in owners)
        owners |= dict.fromkeys(files, name)
    reexports = reexports_in({m: file for files in modules.values() for m, file in files.items()})

    def owner_of(imported: str, default: str) -> str:
        parts = imported.split(".")
        prefixes = (".".join(parts[:size]) for size in range(len(parts), 0, -1))
        return next((owners[prefix] for prefix in prefixes if prefix in owners), default)

    for name, files in modules.items():
        allowed = {*with_siblings(name), *distributions()[name].optional_siblings}
        for module, file in files.items():
            for imported in _imports(module, file):
                parts = imported.split(".")
                if name == "core" and parts[0] not in _CORE_MAY_IMPORT:
                    yield f"{module} imports {imported}, and core needs only pydantic"
                owner = owner_of(imported, name)
                # A lazy name needs the distribution that really has it.
                if undeclared := {owner, owner_of(source_of(imported, reexports), name)} - allowed:
                    needed = min(undeclared)
                    yield f"{module} imports {imported}, but {name} does not declare {needed}"
                elif owner != name and any(map(_is_private, parts)):
                    yield f"{module} imports {imported}, which is private to {owner}"


def cycles(root: Path) -> Iterator[str]:
    """Circles of imports within a distribution; those for types and in functions count too."""
    for files in modules_by_distribution(root).values():
        graph = {module: _needed(module, files) for module in files}
        while True:
            try:
                TopologicalSorter(graph).prepare()
                break
            except CycleError as error:
                circle = error.args[1][::-1]
            yield f"import cycle: {' -> '.join(circle)}"
            graph[circle[-2]].remove(circle[-1])


def _needed(module: str, files: dict[str, Path]) -> set[str]:
    """The modules among `files` that `module` names in any import."""
    named: set[str] = set()
    for node in ast.walk(tree_of(files[module])):
        if isinstance(node, ast.Import):
            named |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = origin_of(module, files[module], node)
            inner = (f"{origin}.{alias.name}" for alias in node.names)
            named |= {name if name in files else origin for name in inner}
    return (named & files.keys()) - {module}


def private_imports(root: Path) -> Iterator[str]:
    """Imports of a private function, class or value. Ruff's SLF001 finds private attributes."""
    for files in modules_by_distribution(root).values():
        for module, file in files.items():
            for node in ast.walk(tree_of(file)):
                for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                    name = f"{origin_of(module, file, node)}.{alias.name}"
                    if _is_private(alias.name) and name not in files:
                        yield f"{module} imports {name}, which is private to its module"


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.startswith("__")


_CORE_MAY_IMPORT = {
    *sys.stdlib_module_names,
    *(PACKAGE, "pydantic", "pydantic_core", "annotated_types", "typing_extensions"),
    "annotationlib",  # in the standard library from 3.14
}


def layers_hold(root: Path) -> bool:
    with tempfile.TemporaryDirectory() as merged:
        merge_sources(root, Path(merged), "core")
        linter = "from importlinter.cli import lint_imports_command as main; main()"
        options = [str(ROOT / ".importlinter"), "--no-cache"]
        return not subprocess.run([sys.executable, "-c", linter, *options], cwd=merged).returncode


def main() -> int:
    root = Path(sys.argv[1]) if sys.argv[1:] else ROOT
    faults = [*boundary_faults(root), *cycles(root), *private_imports(root)]
    print(*faults, sep="\n", flush=True)
    return int(not layers_hold(root) or bool(faults))


if __name__ == "__main__":
    sys.exit(main())
