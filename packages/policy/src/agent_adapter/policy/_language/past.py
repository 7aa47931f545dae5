"""What one `calls(...)` in a condition asks for."""

from __future__ import annotations

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from agent_adapter.authoring import suggestion

from .parsing import Node
from .values import as_duration

SCOPES = ("run", "thread", "user", "principal", "team", "global")


@dataclass(slots=True, eq=False, repr=False)
class Use:
    """What one `calls(...)` asks for."""

    tools: tuple[str, ...]
    per: str
    within_s: float | None
    by: Node | None
    """Only the calls for which this had the value that it has now."""
    reads: set[tuple[str, ...]] = field(default_factory=set)
    """The paths in an earlier call that the condition reads."""

    def names(self, *names: str | None) -> bool:
        return any(fnmatchcase(name, glob) for name in names if name for glob in self.tools)


def use_in(node: Node) -> Use:
    """What the node asks for; a `ValueError` says what is wrong with it."""
    names = ("tool", "per", "within")
    given = dict(zip(names, node.positional, strict=False))
    known = (*names[len(given) :], "by")
    if odd := [name for name in node.keywords if name not in known]:
        raise ValueError(f"calls() takes no {odd[0]}= here{suggestion(odd[0], known)}")
    given |= node.keywords
    tool = given.get("tool")
    tools = () if tool is None else tool.parts if tool.kind == "list" else (tool,)
    fixed = [*tools, *(given[name] for name in names[1:] if name in given)]
    if not tools or len(node.positional) > len(names) or not all(map(_is_text, fixed)):
        raise ValueError(
            f"{node.text} needs quoted values, as in calls('refund', per='user', within='24h')"
        )
    per = given["per"].value if "per" in given else "run"
    if per not in SCOPES:
        raise ValueError(f"per={per!r} is not one of {', '.join(SCOPES)}{suggestion(per, SCOPES)}")
    span = as_duration(given["within"].value) if "within" in given else None
    if "within" in given and not span:
        raise ValueError(
            f"{given['within'].text} is no duration: write one like '15m', '24h' or '7d'"
        )
    by = given.get("by")
    if by is not None and any((part.kind, part.value) == ("call", "calls") for part in by.walk()):
        raise ValueError(f"in {node.text}, by= cannot read calls()")
    within_s = None if span is None else span.total_seconds()
    return Use(tuple(part.value for part in tools), per, within_s, by)


def _is_text(node: Node) -> bool:
    return node.kind == "constant" and isinstance(node.value, str)
