"""Which call this is, so that it is known again when it comes back."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agent_adapter._scope import Scope
from agent_adapter._tools._decode import decode_arguments

if TYPE_CHECKING:
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.approval import ApprovalRecord

    from .._setup import Setup

_SHORT_TEXT = 128


class Identity(Scope):
    """A tool call's id and digests. It is also the scope of the calls that its function makes."""

    gives_ids = is_tool_call = True
    owner = ""
    made: dict[str, Any] | None = None
    """The caller's arguments once they are valid, before a hook or a reviewer changes them."""
    has_id = False
    """It will have the same id when it comes back."""
    is_unique = True
    """No other conversation of the run uses that id."""
    is_announced = False
    rejoins = True
    """It may take over the request of an identical call."""
    twin = 0
    """How many identical calls come before it in its batch or its scope."""
    untrusted: frozenset[str] = frozenset()
    """The untrusted tools that its inner calls have read."""
    unsaved: list[ApprovalRecord] | None = None
    """The outcomes of its inner calls, which are stored only if it has to start over."""
    gates: dict[Any, Any] | None = None

    def __init__(self, id: str, run_id: str, setup: Setup, spec: ToolSpec, name: str, sent: Any):
        self.id = id
        self.run_id = run_id
        self.around = self.journal = None
        self.setup = setup
        self.spec = spec
        self.name = name
        self.sent = sent

    @property
    def parent(self) -> Identity | None:
        """The tool call whose function made this one."""
        return self.around and self.around.tool_call  # type: ignore[return-value]

    @property
    def hides_input(self) -> bool:
        is_handing_on = self.spec.inner is not None and self.spec.secret_names(self.made or {})
        return bool(is_handing_on) or super().hides_input

    @cached_property
    def digest(self) -> str:
        """The digest of the call as it was made, with the tool's defaults filled in."""
        from agent_adapter._digest import call_digest

        return call_digest(self.name, self.made)

    @cached_property
    def asked(self) -> str:
        """The digest of what the caller sent, which no deploy changes; "" if it is not JSON."""
        from agent_adapter._digest import call_digest

        try:
            return call_digest(self.name, self._sent_arguments())
        except (ValueError, TypeError, RecursionError):
            return ""

    @property
    def fingerprint(self) -> str:
        """Like `digest`. Short, flat arguments stand for themselves, which saves hashing."""
        text = repr(sorted((self.made or {}).items()))
        return self.name + text if len(text) <= _SHORT_TEXT and "{" not in text else self.digest

    @property
    def rejoin_key(self) -> str:
        """What an identical call of the run has too; empty for a call that its id finds again."""
        return f"{self.digest}:{self.twin}" if self.rejoins else ""

    @property
    def place(self) -> list[Any]:
        """Where it stands among the identical calls of its scope."""
        return ["" if self.around is None else self.around.id, self.twin]

    @property
    def waiting_keys(self) -> tuple[str, ...]:
        """By which a call with no id is known again, before a deploy or after one."""
        return tuple(f"{key}:{self.twin}" for key in (self.digest, self.asked) if key)

    def was_made_with(self, tool: str, arguments: Mapping[str, Any], asked: str | None) -> bool:
        """Whether an earlier call with another digest is this one, before its tool changed.

        Format 1 kept no `asked`, so there it is enough that all the caller's values are the same.
        """
        if asked is not None or tool != self.name or self.made is None:
            return bool(asked) and asked == self.asked
        sent = self._sent_arguments().keys() & self.made.keys()
        return bool(self.made.keys() - sent) and all(
            name in arguments and arguments[name] == self.made[name] for name in sent
        )

    def end(self) -> None:
        """Calls that its leftover threads or tasks make from now on are no longer inside it."""
        self.gives_ids = self.is_tool_call = False
        self.around = None

    def _sent_arguments(self) -> dict[str, Any]:
        return decode_arguments(self.sent) if isinstance(self.sent, str) else dict(self.sent or {})


def quick_hash(tool: str, arguments: Mapping[str, Any]) -> object:
    """Equal for equal calls in this process. It tells a reused id from a call made again."""
    try:
        return hash((tool, frozenset(arguments.items())))
    except TypeError:
        from agent_adapter._digest import call_digest

        return call_digest(tool, arguments)
