"""Finding tool definitions in a syntax tree, and what would keep each from being moved."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ._frameworks import BY_DECORATOR, PYDANTIC_AI, Framework

Function = ast.FunctionDef | ast.AsyncFunctionDef
_INJECTED = re.compile(
    r"\b(RunContext\w*|ToolContext|ToolRuntime|RunnableConfig|Injected\w+|FunctionInvocationContext"
    r"|Agent|Team|Command)\b"
)
_INJECTED_NAMES = {"agno": ("agent", "team", "session_state"), "strands": ("agent", "tool_context")}
_PLAIN_TYPES = {"str", "int", "float", "bool", "list", "List", "Optional", "Literal"}


@dataclass
class Definition:
    function: Function
    decorator: ast.expr
    framework: Framework
    agent: str = ""
    """For Pydantic AI: the agent that it is registered on."""
    options: dict[str, str] = field(default_factory=dict)
    obstacles: list[str] = field(default_factory=list)


def definitions_in(tree: ast.Module) -> Iterator[Definition]:
    imported = _imports(tree)
    agents = {
        ast.unparse(target)
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Call)
        if re.fullmatch(r"pydantic_ai(\.agent)?\.Agent(\[.*)?", _full_name(node.value, imported))
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
    }
    uses_pydantic_ai = any(name.startswith("pydantic_ai") for name in imported.values())
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            for decorator in node.decorator_list if isinstance(node, Function) else ():
                assert isinstance(node, Function)
                name = _full_name(decorator, imported)
                owner, _, method = _full_name(decorator, {}).rpartition(".")
                is_agents = owner in agents or (uses_pydantic_ai and _takes_context(node))
                if name in BY_DECORATOR:
                    found = Definition(node, decorator, BY_DECORATOR[name])
                elif owner and (method == "tool_plain" or (method == "tool" and is_agents)):
                    found = Definition(node, decorator, PYDANTIC_AI, owner)
                else:
                    continue
                _read_options(found)
                found.obstacles += _obstacles(found, parent is tree, method)
                yield found


def _imports(tree: ast.Module) -> dict[str, str]:
    imported: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
    return imported


def _full_name(node: ast.expr, imported: dict[str, str]) -> str:
    text = ast.unparse(node.func if isinstance(node, ast.Call) else node)
    return re.sub(r"^\w+", lambda first: imported.get(first[0], first[0]), text)


def _read_options(found: Definition) -> None:
    if isinstance(call := found.decorator, ast.Call):
        known = {"name": "name", "description": "description", **found.framework.options}
        for place, value in enumerate(call.args):
            if place == 0 and isinstance(value, ast.Constant) and isinstance(value.value, str):
                found.options["name"] = ast.unparse(value)
            else:
                found.obstacles.append("its decorator has a positional argument")
        for keyword in call.keywords:
            ours, text = known.get(keyword.arg or ""), ast.unparse(keyword.value)
            if ours is None or (ours == "confirm" and text not in ("True", "False")):
                found.obstacles.append(f"its option {keyword.arg or '**'} has no direct equivalent")
            elif ours:
                found.options[ours] = text
    if re.fullmatch(r"'.*[^\w-].*'", name := found.options.get("name", "")):
        found.options["name"] = repr(re.sub(r"[^\w-]+", "_", name[1:-1]).lower())
    if "args_model" in found.options or not all(map(_is_plain, _parameters(found.function))):
        found.options["portable"] = "False"


def _parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def _is_plain(parameter: ast.arg) -> bool:
    """Whether its schema is sure to be portable; only importing the code could tell for others."""
    if parameter.annotation is None or ast.unparse(parameter.annotation).lower() == "list":
        return False
    names = {node.id for node in ast.walk(parameter.annotation) if isinstance(node, ast.Name)}
    return bool(names) and names <= _PLAIN_TYPES


def _takes_context(function: Function) -> bool:
    return any(_INJECTED.search(ast.unparse(parameter)) for parameter in _parameters(function))


def _obstacles(found: Definition, is_top_level: bool, method: str) -> Iterator[str]:
    function, injected = found.function, _INJECTED_NAMES.get(found.framework.integration, ())
    by_name = any(parameter.arg in injected for parameter in _parameters(function))
    if not is_top_level:
        yield "it is not at the top of its module: register it with registry.wrap"
    if _takes_context(function) or by_name or (found.agent and method == "tool"):
        yield "it takes the framework's context: take a ToolContext, which has that in extras"
    if function.decorator_list[0] is not found.decorator:
        yield "another decorator wraps the tool"
    if not ast.get_docstring(function) and "description" not in found.options:
        yield "it needs a docstring"
    if function.args.vararg or function.args.kwarg:
        yield "it takes * or ** parameters"
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function)):
        yield "it is a generator"
