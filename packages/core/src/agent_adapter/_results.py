"""The outcome of a tool call."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from agent_adapter._media import File, Image
    from agent_adapter.errors._info import ErrorInfo

ToolStatus = Literal["ok", "error", "denied", "pending", "cancelled"]


@dataclass(slots=True)
class ToolResult:
    """The outcome of one call."""

    call_id: str
    """The id of the call that this answers."""
    name: str
    """The tool's name."""
    status: ToolStatus
    """How the call ended. A "pending" call waits for approval."""
    value: Any = None
    """What the tool gave, if the status is "ok"."""
    error: ErrorInfo | None = None
    """What went wrong, in a form that is safe to show a model."""
    exception: BaseException | None = field(default=None, repr=False, compare=False)
    """The error itself, for the host."""
    attempts: int = 0
    """How many times the function was started."""
    cached: bool = False
    """Whether the value came from the cache."""
    latency_ms: float = 0.0
    """How long the call took."""
    replayed: bool = False
    """The call had already run, and this is its stored outcome."""
    edited: dict[str, Any] | None = None
    """The arguments that ran, with secrets masked, if a reviewer changed them."""
    untrusted: tuple[str, ...] = ()
    """The `untrusted` tools whose content the value may hold."""
    unfinished: Any = field(default=None, repr=False, compare=False)
    """The call's `ApprovalRequest`, if it is in doubt, or can still run once an outage is over."""

    @property
    def ok(self) -> bool:
        """Whether the call gave a value."""
        return self.status == "ok"

    @property
    def text(self) -> str:
        """What a model sees: the value or `{"error": {"kind", "message"}}`, and any edit."""
        value, error = self.value, self.error
        if error is None and self.edited is None and type(value) is str and value.isascii():
            return value
        # Imported on use, like the media types: a process that only wants values starts sooner.
        from agent_adapter._encoding import to_text

        text = to_text(
            {"error": {"kind": error.kind, "message": error.message}} if error else value
        )
        return text if self.edited is None else f"{text}\n\n{self.edit_notice}"

    @property
    def edit_notice(self) -> str:
        """The sentence that tells of a reviewer's edit, or an empty string."""
        from agent_adapter._encoding import to_text

        if self.edited is None:
            return ""
        return f"A reviewer changed this call. It ran with: {to_text(self.edited)}"

    @property
    def parts(self) -> tuple[Image | File, ...]:
        """The images and files in the value; `text` has a placeholder for each."""
        from agent_adapter._media import media_in

        return media_in(self.value)

    @property
    def approval_id(self) -> str:
        """The approval that a pending or denied call is about, else an empty string."""
        return str(self.error.details.get("approval_id", "")) if self.error else ""
