"""Check that each public callable describes its parameters and errors, and has typed keywords.

Arguments name the distributions to check; by default, all of them.

A parameter is described under `Args:` or `Attributes:`, or by a docstring under its field. A method
need not repeat what its base class or its port says, nor a function whose docstring opens with the
`name` of the one that it stands in for.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from check_imports import modules_by_distribution, origin_of, reexports_in, source_of, tree_of
from workspace import ROOT

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

# Their keywords are a user's data, or belong to a plug-in or a library that is chosen later.
OPEN_KEYWORDS = {
    *("acall", "call", "make_event", "Problem", "copy_with", "submit", "Image", "File"),
    *("attach", "load_model", "export", "compile_flow", "tools"),
    *("mcp_client", "streamable_http_app", "flow_worker", "start_flow"),
}
_SECTION = re.compile(r"^(\w+):\n((?:    .*\n|\n)+)", re.MULTILINE)
_NOT_FOREIGN = {"Protocol", "Generic", "ABC", "BaseModel", "NamedTuple", "TypedDict", "Exception"}


class Sources:
    def __init__(self, root: Path) -> None:
        self.by_distribution = modules_by_distribution(root)
        self.files = {m: f for modules in self.by_distribution.values() for m, f in modules.items()}
        self._reexports = reexports_in(self.files)
        classes = (cls for file in self.files.values() for cls in _classes(tree_of(file)))
        self._ports = [cls for cls in classes if "Protocol" in map(_name_of, cls.bases)]

    def port_methods(self, cls: ast.ClassDef, methods: list[Function]) -> Iterator[Function]:
        """Those of each protocol that `methods` implement, or that the class's docstring names."""
        names, text = {method.name for method in methods}, ast.get_docstring(cls) or ""
        for port in self._ports:
            wanted = [m for m in _functions(port) if "property" not in _decorators(m)]
            if f"`{port.name}`" in text or all(method.name in names for method in wanted):
                yield from wanted

    def find(self, module: str, name: str) -> tuple[str, Definition] | None:
        """The definition that `name` stands for in `module`, and the module that holds it."""
        if (file := self.files.get(module)) is None:
            return None
        for node in reversed(tree_of(file).body):
            if isinstance(node, Definition) and node.name == name:
                return module, node
        for node in ast.walk(tree_of(file)):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                if (alias.asname or alias.name) == name:
                    given = f"{origin_of(module, file, node)}.{alias.name}"
                    home, _, own = source_of(given, self._reexports).rpartition(".")
                    return None if home == module else self.find(home, own)
        return None

    def lineage(self, module: str, cls: ast.ClassDef) -> Iterator[tuple[str, ast.ClassDef]]:
        yield module, cls
        for base in cls.bases:
            found = self.find(module, _name_of(base))
            if found and found[1] is not cls and isinstance(found[1], ast.ClassDef):
                yield from self.lineage(found[0], found[1])

    def public(self) -> Iterator[tuple[str, Definition]]:
        for module, file in self.files.items():
            if file.name == "__init__.py" and "._" not in module:
                yield from filter(None, (self.find(module, name) for name in _exported(file)))


def _exported(file: Path) -> list[str]:
    for node in tree_of(file).body:
        if isinstance(node, ast.Assign) and _name_of(node.targets[0]) == "__all__":
            return list(ast.literal_eval(node.value))
    return []


def _name_of(node: ast.expr) -> str:
    if isinstance(node, ast.Subscript | ast.Call):
        return _name_of(node.value if isinstance(node, ast.Subscript) else node.func)
    return getattr(node, "id", None) or getattr(node, "attr", "")


def _classes(scope: ast.Module) -> list[ast.ClassDef]:
    return [node for node in scope.body if isinstance(node, ast.ClassDef)]


def _functions(scope: ast.Module | ast.ClassDef) -> list[Function]:
    found = (node for node in scope.body if isinstance(node, Function))
    return [node for node in found if not {"overload", "setter"} & _decorators(node)]


def _decorators(node: Definition) -> set[str]:
    return set(map(_name_of, node.decorator_list))


def _described(node: Definition, sections: tuple[str, ...] = ("Args", "Attributes")) -> set[str]:
    found = _SECTION.findall(f"{ast.get_docstring(node) or ''}\n")
    text = "".join(body for title, body in found if title in sections)
    return set(re.findall(r"^    \**(\w+): +\S", text, re.MULTILINE))


def _parameters(function: Function) -> list[str]:
    given = function.args
    every = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return [p.arg for p in every if p and p.arg not in ("self", "cls") and p.arg[0] != "_"]


def _caught(handler: ast.ExceptHandler) -> str:
    return "" if handler.type is None else _name_of(handler.type)


def _raised(function: Function) -> set[str]:
    """The classes that the function itself raises."""
    found, pending = set(), list[ast.AST](function.body)
    for node in pending:
        if isinstance(node, ast.Raise) and node.exc is not None:
            found.add(_name_of(node.exc))
        if isinstance(node, ast.Try) and "Exception" in [_caught(h) for h in node.handlers]:
            pending += node.handlers
        elif not isinstance(node, Definition):
            pending += ast.iter_child_nodes(node)
    return {name for name in found if name[:1].isupper()} - {"NotImplementedError"}


def _function_faults(
    function: Function, name: str, known: set[str], about: list[Definition]
) -> Iterator[str]:
    if "takes_arguments_of" in _decorators(function):
        return
    known = known.union(*map(_described, about))
    if missing := [each for each in _parameters(function) if each not in known]:
        yield f"does not describe {', '.join(missing)}"
    if errors := _raised(function).difference(*(_described(d, ("Raises",)) for d in about)):
        yield f"does not list {', '.join(sorted(errors))} under Raises"
    keywords = function.args.kwarg
    is_untyped = keywords and ast.unparse(keywords.annotation or ast.Name("Any")) == "Any"
    if is_untyped and name not in OPEN_KEYWORDS:
        yield f"hides its keywords behind **{keywords.arg}: Any"


def _with_its_original(function: Function, beside: list[Function]) -> list[Definition]:
    named = re.match(r"(?:Like )?`(\w+)`", ast.get_docstring(function) or "")
    return [function, *(other for other in beside if named and other.name == named[1])]


def _undescribed_fields(cls: ast.ClassDef, known: set[str]) -> Iterator[str]:
    for node, after in pairwise([*cls.body, None]):
        if isinstance(node, ast.AnnAssign) and _name_of(node.annotation) != "ClassVar":
            name = _name_of(node.target)
            has_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            has_text |= any(k.arg == "description" for k in getattr(node.value, "keywords", ()))
            if not (has_text or name in known or name.startswith("_")):
                yield name


def _class_faults(
    sources: Sources, module: str, cls: ast.ClassDef
) -> Iterator[tuple[str, Definition, str]]:
    lineage = list(sources.lineage(module, cls))
    classes = [each for _, each in lineage]
    methods = [method for each in classes for method in _functions(each)]
    bases = {_name_of(base) for each in classes for base in each.bases}
    is_a_plug_in = bool(bases - _NOT_FOREIGN - {each.name for each in classes})
    has_fields = bases & {"BaseModel", "NamedTuple", "TypedDict"}
    for index, (home, each) in enumerate(lineage):
        if has_fields or "dataclass" in _decorators(each):
            known = set[str]().union(*map(_described, classes))
            if missing := list(_undescribed_fields(each, known)):
                yield home, each, f"does not describe {', '.join(missing)}"
        for method in _functions(each):
            name, known, about = method.name, set(), _with_its_original(method, methods)
            if name == "__init__":
                name, about = each.name, [method, each]
            elif name.startswith(("_", "test_", "model_")):
                continue
            elif is_a_plug_in and ast.get_docstring(method) is None:
                continue  # it overrides a method that its own library describes
            else:
                above = (m for base in classes[index + 1 :] for m in _functions(base))
                about += [other for other in above if other.name == name]
                if "Protocol" not in map(_name_of, each.bases):
                    ported = (m for m in sources.port_methods(each, methods) if m.name == name)
                    known = set[str]().union(*map(_described, ported))
            for fault in _function_faults(method, name, known, about):
                yield home, method, fault


def faults(root: Path, names: list[str]) -> list[str]:
    sources, found = Sources(root), set[tuple[str, Definition, str]]()
    for module, node in sources.public():
        if ast.get_docstring(node) is None:
            found.add((module, node, "has no docstring"))
        if isinstance(node, ast.ClassDef):
            found.update(_class_faults(sources, module, node))
        else:
            about = _with_its_original(node, _functions(tree_of(sources.files[module])))
            found.update((module, node, f) for f in _function_faults(node, node.name, set(), about))
    chosen = {m for name in names or sources.by_distribution for m in sources.by_distribution[name]}
    placed = sorted((sources.files[m], n.lineno, n.name, f) for m, n, f in found if m in chosen)
    return [
        f"{file.relative_to(root)}:{line}: {name} {fault}" for file, line, name, fault in placed
    ]


if __name__ == "__main__":
    listed = faults(ROOT, sys.argv[1:])
    print(*listed, sep="\n", end="\n" * bool(listed))
    sys.exit(bool(listed))
