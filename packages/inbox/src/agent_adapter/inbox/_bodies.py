"""What a reviewer sends."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class GrantBody(_Body):
    """Later calls of this caller and tool that the approval covers too."""

    covers: Literal["run", "like"] = Field(
        description="All in this run, or those with the same arguments for `for_s` seconds."
    )
    for_s: int = Field(default=3600, ge=1, le=30 * 86400)
    """For how many seconds a grant that covers "like" lasts."""
    any_of: list[str] = Field(default=[], description="Arguments that may have any value.")
    up_to: list[str] = Field(default=[], description="Numbers that may also be lower.")


class DecisionBody(_Body):
    """A reviewer's answer."""

    approved: bool
    """Whether the call may run."""
    edited_args: dict[str, Any] | None = Field(
        default=None,
        description="Replaces all the arguments; a value left as *** keeps its original.",
    )
    reason: str = Field(default="", max_length=2000)
    """Why. The model is told the reason for a denial."""
    seen: int | None = Field(
        default=None, description="The `revision` that was shown; it is refused if that is stale."
    )
    answer: Any = Field(default=None, description="The answer to a `question`.")
    grant: GrantBody | None = None
    """Later calls that the approval covers too."""


class SettlementBody(_Body):
    """What became of a call in doubt: give exactly one of these."""

    value: Any = Field(default=None, description="It worked, and gave this.")
    error: str = Field(
        default="", max_length=2000, description="It failed, and its caller is told this."
    )
    rerun: bool = Field(default=False, description="It had no effect, and may run again.")
