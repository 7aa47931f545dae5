"""The agents' own tools, described so that a policy can select them and check its rules."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Any, NamedTuple, NoReturn

from pydantic import BaseModel

from agent_adapter import ToolSpec
from agent_adapter.authoring import UNTRUSTED
from agent_adapter.errors import ToolUsageError
from agent_adapter.policy import Policy, PolicyError
from agent_adapter.schema import safe_name

SUBJECTS = {"shell": "command", "read": "path", "write": "path", "fetch": "url"}
"""A kind -> the argument that all its tools have."""
MCP = "mcp"
_EFFECTS: dict[str, Any] = dict.fromkeys(("shell", "write", MCP), "write")
_EFFECTS |= dict.fromkeys(("read", "fetch", "search"), "read")


class Tool(NamedTuple):
    kind: str
    source: str = ""
    """Its own argument that has the kind's."""
    others: str = ""
    """Its other arguments, against which a rule's spelling is checked."""
    glob: str | None = None
    """For a tool that searches a folder, its argument that picks the files there, if it has one."""


_GREP = "pattern output_mode type head_limit offset multiline"
_GEMINI_GREP = Tool("read", "dir_path", "pattern exclude_pattern names_only", "include_pattern")
TOOLS = {
    # Claude Code; Codex has a Bash too
    "Bash": Tool(
        "shell", "command", "description timeout run_in_background dangerouslyDisableSandbox"
    ),
    "PowerShell": Tool("shell", "command", "description timeout run_in_background"),
    "Monitor": Tool("shell", "command", "description timeout_ms persistent"),
    "Read": Tool("read", "file_path", "offset limit pages"),
    "Grep": Tool("read", "path", _GREP, "glob"),
    "Glob": Tool("read", "path", "", "pattern"),
    "Write": Tool("write", "file_path", "content"),
    "Edit": Tool("write", "file_path", "old_string new_string replace_all"),
    "MultiEdit": Tool("write", "file_path", "edits"),
    "NotebookEdit": Tool("write", "notebook_path", "cell_id cell_type edit_mode new_source"),
    "WebFetch": Tool("fetch", "url", "prompt"),
    "WebSearch": Tool("search", "query", "allowed_domains blocked_domains"),
    # Codex
    "apply_patch": Tool("write", "command"),
    "view_image": Tool("read", "path"),
    # Gemini CLI
    "run_shell_command": Tool("shell", "command", "description dir_path is_background"),
    "read_file": Tool("read", "file_path", "start_line end_line"),
    "read_many_files": Tool("read", "include", "exclude recursive"),
    "list_directory": Tool("read", "dir_path", "ignore", ""),
    "glob": Tool("read", "dir_path", "case_sensitive", "pattern"),
    "grep_search": _GEMINI_GREP,
    "search_file_content": _GEMINI_GREP,
    "write_file": Tool("write", "file_path", "content"),
    "replace": Tool("write", "file_path", "old_string new_string instruction allow_multiple"),
    "web_fetch": Tool("fetch", "prompt"),
    "google_web_search": Tool("search", "query"),
}
_KINDS = {kind: Tool(kind, name) for kind, name in (SUBJECTS | {"search": "query"}).items()}
_OTHERS = (
    "Agent AskUserQuestion EnterPlanMode ExitPlanMode Skill Task TodoWrite ToolSearch Workflow "
    "spawn_agent update_plan "
    "activate_skill ask_user enter_plan_mode exit_plan_mode invoke_agent update_topic write_todos"
)


def kind_of(name: str) -> str:
    return TOOLS[name].kind if name in TOOLS else MCP if name.startswith("mcp_") else "tool"


def spec_of(name: str, alias: str | None = None, *, is_closed: bool = False) -> ToolSpec:
    """The tool `name`. It also answers to its kind, so that `calls('shell')` fits every agent.

    Only a closed one refuses the arguments that are not listed here, as a new release may add any.
    """
    tool = TOOLS.get(name) or (_KINDS.get(name) if is_closed else None)
    kind, safe = tool.kind if tool else kind_of(name), safe_name(name)
    schema: dict[str, Any] = {"type": "object", "properties": {}, "additionalProperties": True}
    if tool is not None and is_closed:
        names = [tool.source, *tool.others.split(), *filter(None, [tool.glob])]
        subject = {SUBJECTS.get(kind, tool.source): {"type": "string"}}
        schema = {"type": "object", "properties": {name: {} for name in names} | subject}
    return ToolSpec(
        safe,
        "A tool of a coding agent.",
        BaseModel,
        _never_run,
        kind=kind,
        tags=frozenset([UNTRUSTED] * (kind in ("fetch", "search"))),
        effects=_EFFECTS.get(kind),
        input_schema=schema,
        original_name=kind if tool else alias or (None if safe == name else name),
    )


def check_against_the_tools(policy: Policy) -> None:
    """Raise `PolicyError` for a rule that fits no agent. An MCP tool is taken to exist."""
    spec = policy.spec
    conditions = (one for rule in spec.rules for one in (rule.when, rule.confirm))
    globs = {g for c in conditions for use in getattr(c, "uses", {}).values() for g in use.tools}
    globs |= {glob for rule in (*spec.rules, *spec.guards) for glob in rule.tools}
    mcp = sorted(glob for glob in {"mcp__*__*", *globs} if kind_of(glob) == MCP)
    served = [spec_of(glob.replace("*", "any").replace("?", "x")) for glob in mcp]
    names = (*TOOLS, *_OTHERS.split())
    named = [name for name in names if any(fnmatchcase(name, glob) for glob in globs - {"*"})]
    try:
        # This runs before every call, and what fits a kind's own argument fits each of its tools.
        policy.meet([*(spec_of(name, is_closed=True) for name in (*_KINDS, *named)), *served])
    except PolicyError:
        policy.meet([*(spec_of(name, is_closed=True) for name in names), *served])


def _never_run(**arguments: Any) -> NoReturn:
    raise ToolUsageError("only the coding agent can run its tools")
