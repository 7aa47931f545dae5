"""Errors of defining and calling tools."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ._base import AdapterError, Forbidden


class ListsProblems(AdapterError):
    """An error that reports every fault at once, in `problems`.

    Args:
        message: What went wrong, and how to mend it.
        problems: Each fault, with its fix.
    """

    _details = ("problems",)

    def __init__(self, message: str = "", *, problems: Iterable[str] = ()) -> None:
        self.problems = list(problems)
        separator = " " if len(self.problems) == 1 else "\n  - "
        listed = "".join(separator + problem for problem in self.problems)
        super().__init__(f"{message}:{listed}" if listed else message)


class ToolDefinitionError(ListsProblems):
    """A function cannot be turned into a tool."""

    kind = "tool-definition-invalid"


class DuplicateTool(ToolDefinitionError):
    """A tool with this name is already registered."""

    kind = "duplicate-tool"


class SchemaNotPortable(ToolDefinitionError):
    """A schema uses features that some providers reject."""

    kind = "schema-not-portable"


class PlanInvalid(ListsProblems):
    """A plan cannot run: it has unknown tools, bad references or a cycle."""

    kind = "plan-invalid"


class AboutTool(AdapterError):
    """An error that concerns one tool, named in `tool`.

    Args:
        message: What went wrong, and how to mend it.
        tool: The tool's name.
    """

    tool: str = ""
    _details: ClassVar[tuple[str, ...]] = ("tool",)

    def __init__(self, message: str = "", *, tool: str = "") -> None:
        super().__init__(message)
        self.tool = tool


class ToolNotFound(AboutTool):
    """No tool is registered under the requested name."""

    kind = "tool-not-found"


class ToolArgsInvalid(AboutTool):
    """A call's arguments failed validation.

    Args:
        message: What went wrong; by default, a list of the errors.
        tool: The tool's name.
        errors: A `field` and a `message` for each fault.
    """

    kind = "tool-args-invalid"
    _details = ("tool", "errors")

    def __init__(
        self, message: str = "", *, tool: str = "", errors: Iterable[Mapping[str, Any]] = ()
    ) -> None:
        self.errors = [dict(error) for error in errors]
        listed = "; ".join(
            f"{e['field']}: {e['message']}" if e.get("field") else e["message"] for e in self.errors
        )
        super().__init__(message or f"invalid arguments for tool {tool!r}: {listed}", tool=tool)


class ToolUsageError(AboutTool):
    """The host's code, not the model, made a mistake."""

    kind = "tool-usage-error"


class CallerIncomplete(ToolUsageError, Forbidden):
    """The call does not say whose it is: a budget or a tool needs its user, team or thread."""

    kind = "forbidden"


class ToolError(AboutTool):
    """Raise it from a tool to show its message to the model.

    It is retried only when a subclass sets `retryable = True`.
    """

    kind = "tool-error"


class ToolTimeout(AboutTool):
    """A call ran past the tool's timeout."""

    kind = "tool-timeout"
    retryable = True


class ToolCancelled(AboutTool):
    """A call was cancelled before it had a result."""

    kind = "tool-cancelled"


class ToolFailed(AboutTool):
    """A tool raised a foreign exception, which is the `__cause__`; its text is withheld.

    Args:
        message: What went wrong, and how to mend it.
        tool: The tool's name.
        cause_type: The name of that exception's class.
    """

    kind = "tool-failed"
    _details = ("tool", "cause_type")

    def __init__(self, message: str = "", *, tool: str = "", cause_type: str = "") -> None:
        super().__init__(message, tool=tool)
        self.cause_type = cause_type


class RunLimitExceeded(AboutTool):
    """A limit of the run refused the call.

    Args:
        message: What went wrong, and how to mend it.
        tool: The tool's name.
        limit: The limit's name, such as "max_calls".
    """

    kind = "run-limit-exceeded"
    _details = ("tool", "limit")

    def __init__(self, message: str = "", *, tool: str = "", limit: str = "") -> None:
        super().__init__(message, tool=tool)
        self.limit = limit


class AgentDepthExceeded(RunLimitExceeded):
    """An agent tool was called deeper than its `max_depth`."""


class CircuitOpen(AboutTool):
    """A call was not run, because its tool has been failing."""

    kind = "circuit-open"


class RepeatedCall(AboutTool):
    """A call was not run, because it keeps giving the same result."""

    kind = "repeated-call"


class GuardrailBlocked(AdapterError):
    """A guard refused what a tool or a model was given or gave.

    Args:
        reason: Why. The model is told of it.
        stage: What was refused: "args", "result", "llm_request" or "llm_response".
        guard: The guard's name.
    """

    kind = "guardrail-blocked"
    _details = ("stage", "reason", "guard")

    def __init__(self, reason: str = "", *, stage: str = "args", guard: str = "") -> None:
        super().__init__(f"blocked by a guardrail ({stage})" + (f": {reason}" if reason else ""))
        self.reason = reason
        self.stage = stage
        self.guard = guard


class BudgetExceeded(AdapterError):
    """Spend reached a budget's limit.

    Args:
        message: What went wrong, and how to mend it.
        budget: The budget's name.
        scope: The budget's scope, such as "run" or "user".
        spent_usd: What has been spent.
        max_usd: The limit.
    """

    kind = "budget-exceeded"
    _details = ("budget", "scope", "spent_usd", "max_usd")

    def __init__(
        self,
        message: str = "",
        *,
        budget: str = "",
        scope: str = "",
        spent_usd: float | None = None,
        max_usd: float | None = None,
    ) -> None:
        super().__init__(message)
        self.budget = budget
        self.scope = scope
        self.spent_usd = spent_usd
        self.max_usd = max_usd
