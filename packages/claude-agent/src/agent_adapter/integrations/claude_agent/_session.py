"""The hooks that admit and record each call that the CLI runs, of its built-in tools too."""

from __future__ import annotations

import logging
from dataclasses import fields, replace
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
)

from agent_adapter import ToolContext, ToolError
from agent_adapter.authoring import log_failure, to_text
from agent_adapter.integrations.base import Governor, Manner, Passage

from ._servers import own_tools
from ._tools import TARGET

_log = logging.getLogger("agent_adapter.integrations")
# The CLI runs the tool when a hook times out, and a reviewer may take long.
_TIMEOUT_S = 14 * 86400.0
_BROKEN = "The call could not be checked, so it was not run."
_NOT_RUN = "the call was not run as it was admitted"


def text_of(blocks: Any) -> str:
    return "\n".join(block.get("text", f"[{block.get('type')}]") for block in blocks)


def _is_blocks(response: Any) -> bool:
    return isinstance(response, list) and all(isinstance(b, dict) and "type" in b for b in response)


_MANNER = Manner(value=lambda response: text_of(response) if _is_blocks(response) else response)


class Session:
    def __init__(self, governor: Governor, options: ClaudeAgentOptions) -> None:
        self.governor, self._options = governor, options
        self._open: dict[tuple[str, str], list[Passage]] = {}
        self._events: dict[str, Any] = {}
        self._own_tools = own_tools(options)

    def install(self) -> None:
        options = self._options
        hooks = {event: list(matchers) for event, matchers in (options.hooks or {}).items()}
        hooks["PreToolUse"] = list(map(self._watched, hooks.get("PreToolUse", ())))
        ours: dict[Any, Any] = {
            "PreToolUse": self.before,
            "PostToolUse": self.after,
            "PostToolUseFailure": self.after,
            "Stop": self.close,
            "UserPromptSubmit": self.close,
        }
        for event, hook in ours.items():
            matcher = HookMatcher(hooks=[hook], timeout=_TIMEOUT_S)
            if event == "PreToolUse" and any(f.name == "on_failure" for f in fields(matcher)):
                matcher.on_failure = "block"
            hooks.setdefault(event, []).append(matcher)
        options.hooks = hooks
        if options.can_use_tool is not None:
            options.can_use_tool = self._permitting(options.can_use_tool)

    async def before(self, event: Any, call_id: str | None, context: object) -> Any:
        if self._is_covered(event["tool_name"]):
            return {}
        self._events[event["tool_use_id"]] = event
        passed = await self._admit(event, event["tool_input"])
        if isinstance(passed, str):
            del self._events[event["tool_use_id"]]
            return _before(permissionDecision="deny", permissionDecisionReason=passed)
        # With no decision, the CLI's own permissions apply as before.
        return {} if passed == event["tool_input"] else _before(updatedInput=passed)

    async def after(self, event: Any, call_id: str | None, context: object) -> Any:
        passages = self._take(event["session_id"], event["tool_use_id"])
        if not passages:
            return {}
        ran = next((p for p in passages if p.arguments == event["tool_input"]), passages[-1])
        for passage in passages:
            if passage is not ran:
                await passage.end(ToolError(_NOT_RUN))
        name = event["hook_event_name"]
        await ran.end(
            event["tool_response"] if name == "PostToolUse" else ToolError(event["error"])
        )
        if ran.is_intact:
            return {}
        said = {"hookEventName": name, "additionalContext": ran.result.edit_notice}
        if name == "PostToolUse" and not ran.is_as_given:
            said |= _in_place_of(event["tool_name"], ran)
        return {"hookSpecificOutput": said}

    async def close(self, event: Any, call_id: str | None, context: object) -> Any:
        """No hook tells of a call that the CLI's own permissions, or another hook, have denied."""
        for key in [key for key in self._open if key[0] == event["session_id"]]:
            # A sub-agent in the background may still be running its own.
            if not self._events.get(key[1], {}).get("agent_id"):
                for passage in self._take(*key):
                    await passage.end(ToolError(_NOT_RUN))
        return {}

    async def _admit(self, event: Any, arguments: dict[str, Any]) -> dict[str, Any] | str:
        """The arguments to run with, or why the call must not run."""
        try:
            session, call_id = event["session_id"], event["tool_use_id"]
            name = event["tool_name"]
            tool = self.governor.tool(name, "", None, _MANNER, alias=self._own_tool(name)[0])
            native = ToolContext(session, call_id, thread_id=session, extras={TARGET: event})
            passage = await tool.admit(arguments, native)
            if not passage.may_run:
                return passage.result.text
            self._open.setdefault((session, call_id), []).append(passage)
        except Exception as error:  # the CLI would go on to run the tool
            log_failure(_log, "admitting a call", error)
            return _BROKEN
        return passage.arguments

    def _take(self, session: str, call_id: str) -> list[Passage]:
        self._events.pop(call_id, None)
        return self._open.pop((session, call_id), [])

    def _is_covered(self, name: str) -> bool:
        return self.governor.covers(self._own_tool(name)[1])

    def _own_tool(self, name: str) -> tuple[str, object]:
        if name not in self._own_tools and name.startswith("mcp__"):  # a server that was added
            self._own_tools = {name: ("", None)} | self._own_tools | own_tools(self._options)
        return self._own_tools.get(name, ("", None))

    def _watched(self, matcher: HookMatcher) -> HookMatcher:
        """The host's own hooks. Arguments that one puts in a call's place are admitted too."""

        def watching(hook: Any) -> Any:
            async def watched(event: Any, call_id: str | None, context: object) -> Any:
                answer = await hook(event, call_id, context)
                changed = (said := answer.get("hookSpecificOutput", {})).get("updatedInput")
                if changed in (None, event["tool_input"]) or self._is_covered(event["tool_name"]):
                    return answer
                if isinstance(passed := await self._admit(event, changed), str):
                    return _before(permissionDecision="deny", permissionDecisionReason=passed)
                return {**answer, "hookSpecificOutput": {**said, "updatedInput": passed}}

            return watched

        return replace(matcher, hooks=list(map(watching, matcher.hooks)))

    def _permitting(self, own: Any) -> Any:
        async def can_use_tool(name: str, arguments: dict[str, Any], context: Any) -> Any:
            answer = await own(name, arguments, context)
            changed = answer.updated_input if isinstance(answer, PermissionResultAllow) else None
            if changed in (None, arguments) or self._is_covered(name):
                return answer
            passed = await self._admit(self._events.get(context.tool_use_id, {}), changed or {})
            if isinstance(passed, str):
                return PermissionResultDeny(message=passed)
            return replace(answer, updated_input=passed)

        return can_use_tool


def _before(**answer: Any) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **answer}}


def _in_place_of(tool: str, passage: Passage) -> dict[str, Any]:
    result = passage.result
    text = to_text(result.value) if result.ok else result.text
    if tool.startswith("mcp__"):
        return {"updatedMCPToolOutput": [{"type": "text", "text": text}]}
    # The CLI ignores a built-in tool's new output unless that has the shape of its own.
    is_same_shape = isinstance(result.value, dict) and result.value.keys() == passage.output.keys()
    return {"updatedToolOutput": result.value if is_same_shape else _blanked(passage.output, text)}


def _blanked(output: Any, text: str, key: str = "") -> Any:
    """`output` with its shape, and with `text` in place of all that it says."""
    if isinstance(output, dict):
        return {name: _blanked(part, text, name) for name, part in output.items()}
    if isinstance(output, list):
        return [_blanked(part, text) for part in output[:1]]
    return (
        text
        if isinstance(output, str) and output and key not in ("type", "mode", "status")
        else output
    )
