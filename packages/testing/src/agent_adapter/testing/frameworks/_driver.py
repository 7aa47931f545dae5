"""What a scenario knows of the framework that it runs through."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Literal


class Driver:
    """The settings of a `FrameworkContract`."""

    name: ClassVar[str]
    """The integration's name."""
    package: ClassVar[str]
    """The framework's distribution, whose version goes into the record."""
    has_gate: ClassVar[bool] = False
    """The framework has an approval gate, which the driver connects to `scene.gate`."""
    pauses: ClassVar[bool] = False
    """That gate ends the framework's run, which then goes on from a saved state."""
    answer_tool: ClassVar[tuple[str, Mapping[str, Any]] | None] = None
    """The call by which the model has to end a run, if text does not."""
    unsupported: ClassVar[Mapping[str, str]] = MappingProxyType({})
    """Scenario -> the framework's reason. The scenario still runs, to show that it fails closed."""

    governs: ClassVar[tuple[Literal["tools", "agent"], ...]] = ()
    """What `govern` takes of this framework. With any, define `own_tool` and `check_features`."""
    pauses_unseen: ClassVar[bool] = False
    """It pauses on a tool's own `confirm` before a governed agent's rules have seen the call."""
    runs_tools_apart: ClassVar[bool] = False
    """A governed agent admits a call in one place and runs it in another, so a tool of ours
    cannot know that its call has been counted."""
    features: ClassVar[str] = ""
    """The framework's own features that `check_features` shows intact, for the support matrix."""

    converse: Callable[..., Awaitable[object]] | None = None
    converse_sync: Callable[..., object] | None = None

    def own_tool(self, function: Callable[..., Any]) -> Any:
        """A plain function as the framework's users make a tool of it.

        Args:
            function: A typed function with a docstring.
        """
        raise NotImplementedError

    def check_features(self, play: Callable[..., Any]) -> None:
        """Assert that governed tools still have the framework's own features.

        `play(tools, *calls)` holds a conversation with the framework's own `tools`. It gives
        what `converse` returned, and the text that the model was last sent.

        Args:
            play: Holds one conversation.
        """
        raise NotImplementedError
