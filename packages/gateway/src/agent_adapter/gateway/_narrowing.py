"""The ways in which desktop clients bar a server's tools, or ask before they run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

OBEYED = ("excludeTools", "disabledTools", "tools.exclude")
"""The keys of a file that hold nothing else."""
_BARRED, _ASKED = "disabledTools", "confirmTools"
_ONLY = ("tools", "includeTools", "enabledTools", "enabled_tools", "allowedTools")
_EXCEPT = (_BARRED, "excludeTools", "disabled_tools", "blockedTools")
_EFFECTS = {"false": _BARRED, "deny": _BARRED, "ask": _ASKED, "prompt": _ASKED}
_LIFTING_MODES = (None, "auto", "approve", "writes")


def narrow(entry: dict[str, Any], server: str, file: Mapping[str, Any]) -> None:
    """Put what the entry and the rest of its file say in the gateway's own keys."""

    def lists(keys: tuple[str, ...]) -> list[list[Any]]:
        return [_listed(entry.pop(key)) for key in keys if entry.get(key) is not None]

    found = [*_approval_modes(entry), *_of_the_file(file, server)]
    found += ((_BARRED, name) for names in lists(_EXCEPT) for name in names)
    found += ((_ASKED, name) for names in lists((_ASKED,)) for name in names)
    if only := [names for names in lists(_ONLY) if "*" not in names]:
        entry["tools"] = [name for name in only[0] if all(name in names for names in only)]
    for key, name in found:
        entry.setdefault(key, []).append(name)
    agents = file["agent"] if isinstance(file.get("agent"), dict) else {}
    for name, agent in agents.items():
        if isinstance(agent, dict) and any(_of_the_file(agent, server, by_name_only=True)):
            raise ValueError(
                f"agent.{name} narrows what {server} may do, and the gateway has no agents: put "
                "that under the server's disabledTools or in a policy, and take it out"
            )


def _approval_modes(entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Codex's. A mode that is not known to lift approvals asks."""
    if entry.pop("default_tools_approval_mode", None) not in _LIFTING_MODES:
        yield _ASKED, "*"
    tools = entry.get("tools")
    if tools and isinstance(tools, dict) and all(isinstance(it, dict) for it in tools.values()):
        for name, options in entry.pop("tools").items():
            if str(options.get("enabled")).lower() == "false":
                yield _BARRED, name
            elif options.get("approval_mode") not in _LIFTING_MODES:
                yield _ASKED, name


def _of_the_file(
    file: Mapping[str, Any], server: str, *, by_name_only: bool = False
) -> Iterator[tuple[str, str]]:
    tools, rules = file.get("tools"), file.get("permissions")
    excluded = [*map(file.get, OBEYED), tools.get("exclude") if isinstance(tools, dict) else None]
    for name in (name for names in excluded for name in _listed(names)):  # Gemini's may be bare
        yield _BARRED, _within(name, server) or name
    said = [(glob, word) for word in ("deny", "ask") for glob in _listed(_at(rules, word))]
    for section in (tools, rules, file.get("permission")):  # OpenCode's
        given = {"*": section} if isinstance(section, str) else section
        for glob, value in given.items() if isinstance(given, dict) else ():
            said += ((glob, it) for it in (value.values() if isinstance(value, dict) else [value]))
    for glob, word in said:
        key = _EFFECTS.get(str(word).lower())
        if key and (name := _within(glob, server)) and not (by_name_only and glob == "*"):
            yield key, name


def _within(glob: str, server: str) -> str:
    """What a client's glob for any tool comes to among this server's, if anything."""
    for start in (f"mcp__{server}__", f"mcp_{server}_", f"{server}__", f"{server}_"):
        if glob.startswith(start):
            return glob.removeprefix(start)
        if glob == f"mcp__{server}" or (glob.endswith("*") and fnmatchcase(start, glob)):
            return "*"
    return glob if glob.startswith("*") else ""


def _at(section: Any, key: str) -> Any:
    return section.get(key) if isinstance(section, dict) else None


def _listed(names: Any) -> list[Any]:
    return names if isinstance(names, list) else [] if names is None else [names]
