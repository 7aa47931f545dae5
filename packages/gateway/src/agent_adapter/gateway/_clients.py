"""Desktop clients' own ways of listing MCP servers, put in the gateway's."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from agent_adapter.authoring import suggestion
from agent_adapter.policy import PolicySpec

from ._narrowing import OBEYED, narrow
from ._settings import MCP_SECTIONS, Settings

_YAML = (".yaml", ".yml")
_SECTIONS = (*MCP_SECTIONS, "mcp_servers", "context_servers", "amp.mcpServers", "mcp")
_CLIENTS_FOLDERS = (
    ".vscode",
    ".cursor",
    ".gemini",
    ".roo",
    ".codex",
    ".zed",
    ".amazonq",
    ".kilocode",
    ".qwen",
    ".trae",
)
_RENAMED = {
    "environment": "env",
    "baseUrl": "url",
    "http_headers": "headers",
    "tool_timeout_sec": "timeout_s",
    "trust": "autoApprove",
}
_FOR_THE_CLIENT = re.compile(
    r"_.*|//.*|\$?comments?|notes?|name|displayName|title|id|icon|source|settings|watchPaths|"
    r"startup_timeout_(sec|ms)|initTimeout|required|lazy|autoStart|start_on_launch|alwaysLoad|"
    r"metadata|category|capabilities|homepage|documentation|instructions|priority|enabled|isActive|"
    r"supports_parallel_tool_calls|experimental_environment|longRunning|serverInstructions"
)
_NO_TYPO = re.compile(  # a client's keys that look like a slip for one of the gateway's
    r"approval_policy|approvals_reviewer|profiles?|web_search|apps|memories|privacy|admin|share|"
    r"server|statusLine|tabs"
)
_VARIABLE = re.compile(
    r"\$\$\{|\$\{(workspace\w+|pathSeparator|/|input:[^}]+|CLAUDE_PLUGIN_ROOT|CLAUDE_PROJECT_DIR)\}"
    r"|(?:(?<!\$)\{env:|\$\{process\.env\.)(\w+)\}"
)
_BARE_VARIABLE = re.compile(r"(Bearer )?\$([A-Z_][A-Z0-9_]*)")
_SYSTEM_VARIABLES = ("PATH", "HOME", "USER", "USERNAME", "SHELL", "PWD", "HOSTNAME", "LANG")


def in_our_form(data: Any, file: Path) -> tuple[Any, list[str]]:
    """The data, and the keys that were left out as only the client's. It raises `ValueError`."""
    if not isinstance(data, dict):
        return data, []
    options = data["mcp"] if isinstance(data.get("mcp"), dict) else {}
    if "servers" in options or "mcpServers" in data:  # VS Code's settings, and Gemini's
        data = {key: value for key, value in (options | data).items() if key != "mcp"}
    if file.suffix.lower() not in _YAML and _is_only_servers(data):  # a Claude Code plug-in's
        data = {MCP_SECTIONS[0]: data}
    sections = [name for name in _SECTIONS if data.get(name)]
    if len(sections) > 1:
        raise ValueError(f"{' and '.join(sections)} are the same section: keep one")
    if not sections or not isinstance(servers := _by_name(data[sections[0]]), dict):
        return data, []
    data, reader = dict(data), _Reader(file, data)
    only = [data.pop(key, None) for key in ("allowed", "allowMCPServers", "enabledMcpjsonServers")]
    allowed = {name for name in servers if all(name in names for names in only if names)}
    barred = [*data.pop("excluded", ()), *data.pop("excludeMCPServers", ())]
    barred += data.pop("disabledMcpjsonServers", ())
    barred += data.pop("disabledMcpServers", ())
    is_listed = isinstance(data.pop(sections[0]), list)  # no other client writes YAML
    is_ours = file.suffix.lower() in _YAML and not is_listed
    left_out = [] if is_ours else _clients_own(data)
    data[sections[0] if sections[0] in MCP_SECTIONS else MCP_SECTIONS[0]] = {
        name: reader.server(name, entry) if isinstance(entry, dict) else entry
        for name, entry in servers.items()
        if name in allowed and name not in barred and not _is_comment(name, entry)
    }
    kept = {key: value for key, value in data.items() if key not in left_out}
    return kept, [key for key in left_out if key not in OBEYED]


def _is_only_servers(data: dict[str, Any]) -> bool:
    is_foreign = data.keys().isdisjoint({*Settings.model_fields, *_SECTIONS})
    return is_foreign and all(
        isinstance(it, dict) and it.keys() & {"command", "url"} for it in data.values()
    )


def _by_name(servers: Any) -> Any:
    is_listed = isinstance(servers, list) and all(isinstance(it, dict) for it in servers)
    if is_listed and len({str(it.get("name", "")) for it in servers} - {""}) == len(servers):
        return {str(it["name"]): it for it in servers}
    return servers


def _is_comment(name: str, entry: Any) -> bool:
    return isinstance(entry, str | list) and name.startswith(("_", "//", "$comment", "comment"))


def _clients_own(data: dict[str, Any]) -> list[str]:
    """A file with none of the gateway's settings is a client's. In any other, a typo must show."""
    ours = Settings.model_fields.keys()
    if data.keys() & ours:
        return []
    foreign = [key for key in data if key not in ("inputs", "$schema", *MCP_SECTIONS)]
    policys = PolicySpec.model_fields.keys() - {"version"}

    def is_typo(key: str) -> bool:
        is_known = _NO_TYPO.fullmatch(key) or (key == "tools" and isinstance(data[key], dict))
        return not is_known and bool(suggestion(key, ours))

    return [key for key in foreign if key not in policys and not is_typo(key)]


class _Reader:
    def __init__(self, file: Path, data: dict[str, Any]) -> None:
        self._data, inputs = data, data.get("inputs")
        self._folder = file.absolute().parent
        self._is_in_project = self._folder.name in _CLIENTS_FOLDERS
        self._workspace = self._folder.parent if self._is_in_project else self._folder
        listed = (it for it in inputs if isinstance(it, dict)) if isinstance(inputs, list) else ()
        self._defaults = {it.get("id"): it.get("default") for it in listed}

    def server(self, name: str, given: dict[str, Any]) -> dict[str, Any]:
        entry = {_RENAMED.get(key, key): self._filled(value) for key, value in given.items()}
        for nested in ("transport", "command"):
            if isinstance(inner := entry.get(nested), dict):
                del entry[nested]
                entry |= {"command" if key == "path" else key: it for key, it in inner.items()}
        is_off = "false" in (str(entry.get(key)).lower() for key in ("enabled", "isActive"))
        if is_off or entry.get("disabled") is True:
            return {"disabled": True}
        _split_command(entry)
        _gather_variables(entry)
        _check_login(name, entry)
        narrow(entry, name, self._data)
        if self._is_in_project and "command" in entry:
            entry.setdefault("cwd", str(self._workspace))
        if isinstance(path := entry.get("envFile"), str) and not path.startswith(("$", "~")):
            entry["envFile"] = str(self._workspace / path)
        return {key: it for key, it in entry.items() if not _FOR_THE_CLIENT.fullmatch(key)}

    def _filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._filled(item) for key, item in value.items() if item is not None}
        if isinstance(value, list):
            return list(map(self._filled, value))
        return _VARIABLE.sub(self._variable, value) if isinstance(value, str) else value

    def _variable(self, found: re.Match[str]) -> str:
        if found[2]:
            return f"${{{found[2]}}}"
        if (name := found[1] or "").startswith("input:"):
            return self._input(name.removeprefix("input:"))
        folder = self._workspace
        known = {"workspaceFolder": folder, "workspaceRoot": folder, "pathSeparator": os.sep}
        known |= {"workspaceFolderBasename": folder.name, "/": os.sep}
        if name.startswith("CLAUDE_") and not os.environ.get(name):
            return str(folder)
        return str(known.get(name, found[0]))

    def _input(self, id: str) -> str:
        name = re.sub(r"\W|(?<=[a-z0-9])(?=[A-Z])", "_", id).upper()
        if name in _SYSTEM_VARIABLES or name[0].isdigit() or f"INPUT_{name}" in os.environ:
            name = f"INPUT_{name}"
        elif name not in os.environ and id.isidentifier() and id in os.environ:
            name = id
        default = self._defaults.get(id)
        return f"${{{name}}}" if default is None else f"${{{name}:-{default}}}"


def _split_command(entry: dict[str, Any]) -> None:
    command = entry.get("command")
    is_line = isinstance(command, str) and " " in command and not entry.get("args")
    if is_line and shutil.which(str(command).split()[0]) and not shutil.which(str(command)):
        command = shlex.split(str(command))
    if isinstance(command, list) and command and isinstance(args := entry.get("args", []), list):
        entry |= {"command": command[0], "args": [*command[1:], *args]}
    if isinstance(program := entry.get("command"), str):
        entry["command"] = re.sub(r"^\$HOME/", "~/", program)


def _check_login(name: str, entry: dict[str, Any]) -> None:
    """A client's own login opens a browser on its user's desktop, or runs a program there."""
    oauth = entry.get("oauth", {})
    if (
        isinstance(oauth, bool)
        or oauth == {}
        or (isinstance(oauth, dict) and oauth.get("enabled") is False)
    ):
        entry.pop("oauth", None)
    elif isinstance(oauth, dict) and oauth.keys().isdisjoint({"as", "client_id"}):
        raise ValueError(
            f"{name}: this oauth is a desktop client's own login. Register a client for the "
            "gateway, and write oauth: {as: user, issuer: ..., client_id: ...}"
        )
    if "headersHelper" in entry:
        raise ValueError(
            f"{name}: the gateway runs no headersHelper: give headers with ${{NAME}}, or oauth"
        )


def _gather_variables(entry: dict[str, Any]) -> None:
    more = {
        "env": {name: f"${{{name}}}" for name in entry.pop("env_vars", ()) if os.environ.get(name)},
        "headers": {key: f"${{{it}}}" for key, it in entry.pop("env_http_headers", {}).items()},
    }
    if token := entry.pop("bearer_token_env_var", None):
        more["headers"]["Authorization"] = f"Bearer ${{{token}}}"
    for section, added in more.items():
        if isinstance(own := entry.get(section) or {}, dict) and (own or added):
            entry[section] = added | {key: _braced(value) for key, value in own.items()}
    if "command" not in entry:  # clients take these beside a URL, and do nothing with them
        for key in ("env", "envFile"):
            entry.pop(key, None)


def _braced(value: Any) -> Any:
    """`$NAME` as a whole value is a variable, if there is one: it may also be a password."""
    found = _BARE_VARIABLE.fullmatch(value) if isinstance(value, str) else None
    return f"{found[1] or ''}${{{found[2]}}}" if found and os.environ.get(found[2]) else value
